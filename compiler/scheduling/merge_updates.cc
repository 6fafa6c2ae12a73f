#include "muricea/compiler/scheduling/merge_updates.h"

#include <algorithm>
#include <unordered_set>

#include "muricea/compiler/scheduling/overwritable.h"
#include "muricea/compiler/scheduling/pieces.h"

namespace muricea {
namespace {

// A larger update fills a GPU by itself, and its operands should not be kept waiting in memory.
constexpr std::int64_t kLargestMergedSpace = std::int64_t{1} << 20;

// Finds the fused instructions that can be moved to the end.
InstructionSet movable_updates(const Program& program) {
  const auto updates = std::span(program.outputs).subspan(program.result_count());
  std::unordered_set<ValueId> unread_updates(updates.begin(), updates.end());
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId input : instruction.inputs) unread_updates.erase(input);
  }
  InstructionSet movable;
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const auto* fused = std::get_if<Fused>(&instruction.operation);
    // A scatter cannot be merged, because it writes its instruction's only output without a
    // store.
    if (fused != nullptr && fused->scatter() == nullptr &&
        std::ranges::all_of(instruction.outputs,
                            [&](ValueId id) { return unread_updates.contains(id); })) {
      movable.push_back(i);
    }
  }
  return movable;
}

}  // namespace

void merge_updates(Lowered& lowered, bool in_place) {
  Program& program = *lowered.program;
  InstructionSet movable = movable_updates(program);
  const InstructionSet last = in_place ? allow_overwriting(program, movable) : InstructionSet();
  std::erase_if(movable, [&](std::size_t i) {
    return std::ranges::binary_search(last, i) ||
           std::get<Fused>(program.instructions[i].operation).space.count() > kLargestMergedSpace;
  });
  std::vector<InstructionSet> sets = sets_of_the_same_work(program, movable);
  if (!last.empty()) sets.push_back(last);
  merge_into_pieces(lowered, sets, ProgramEnd::last);
}

}  // namespace muricea
