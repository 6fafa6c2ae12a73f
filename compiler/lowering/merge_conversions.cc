#include "muricea/compiler/lowering/merge_conversions.h"

#include <algorithm>
#include <vector>

#include "muricea/compiler/lowering/pieces.h"

namespace muricea {
namespace {

constexpr std::size_t kMostBytesHeldLonger = 64 << 10;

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
  // For each value, the number of its last reader, or 0 if it has none.
  std::vector<std::size_t> last_readers(program.values.size());
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    for (const ValueId input : program.instructions[i].inputs) last_readers[input] = i;
  }
  const auto result_of = [&program](std::size_t i) { return program.instructions[i].outputs[0]; };
  InstructionSet conversions;
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    if (converts_variables(program, program.instructions[i]) && last_readers[result_of(i)] > 0)
      conversions.push_back(i);
  }
  std::vector<InstructionSet> sets = sets_of_the_same_work(program, conversions);
  for (InstructionSet& set : sets) {
    const auto is_large = [&](std::size_t i) {
      return program.values[result_of(i)].bytes() > kMostBytesHeldLonger;
    };
    const auto dies_early = [&, last = set.back()](std::size_t i) {
      return is_large(i) && last_readers[result_of(i)] < last;
    };
    std::erase_if(set, dies_early);
    if (std::ranges::count_if(set, is_large) == 1) std::erase_if(set, is_large);
  }
  std::erase_if(sets, [](const InstructionSet& set) { return set.size() < 2; });
  merge_into_pieces(lowered, sets, ProgramEnd::first);
}

}  // namespace muricea
