#include "muricea/compiler/scheduling/merge_conversions.h"

#include <algorithm>
#include <vector>

#include "muricea/compiler/scheduling/pieces.h"
#include "muricea/vm/ir/lifetimes.h"

namespace muricea {
namespace {

constexpr double kMostBytesHeldLonger = 64 << 10;

bool converts_variables(const Program& program, const Instruction& instruction) {
  const auto* fused = std::get_if<Fused>(&instruction.operation);
  const auto is_variable = [&](ValueId id) { return program.values[id].variable.has_value(); };
  return fused != nullptr && !fused->reduces() && !fused->shifts() && fused->scatter() == nullptr &&
         !instruction.checks_indices && instruction.outputs.size() == 1 &&
         !instruction.inputs.empty() && std::ranges::all_of(instruction.inputs, is_variable);
}

}  // namespace

void merge_conversions(Lowered& lowered) {
  const Program& program = *lowered.program;
  const std::vector<Lifetime> lifetimes = lifetimes_in(program);
  const std::vector<double> live = live_bytes(program, lifetimes);
  if (live.empty()) return;
  const double peak = std::ranges::max(live);
  // The most that is in memory before the current instruction, with what has been moved there.
  double most_before = 0;
  InstructionSet movable;
  for (std::size_t i = 0; i < live.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (converts_variables(program, instruction) &&
        lifetimes[instruction.outputs[0]].is_intermediate) {
      const auto bytes = static_cast<double>(program.values[instruction.outputs[0]].bytes());
      if (bytes <= kMostBytesHeldLonger || most_before + bytes <= peak) {
        movable.push_back(i);
        most_before += bytes;
      }
    }
    most_before = std::max(most_before, live[i]);
  }
  merge_into_pieces(lowered, sets_of_the_same_work(program, movable), ProgramEnd::first);
}

}  // namespace muricea
