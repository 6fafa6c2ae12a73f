#include "muricea/compiler/scheduling/merge_undo_reads.h"

#include <algorithm>
#include <unordered_set>

#include "muricea/compiler/scheduling/pieces.h"
#include "muricea/vm/ir/overwrite.h"

namespace muricea {

void merge_undo_reads(Lowered& lowered) {
  Program& program = *lowered.program;
  std::vector<Instruction>& all = program.instructions;
  std::unordered_set<ValueId> saved;
  for (const Instruction& each : all) {
    if (each.in_place && each.inputs.size() > kUndoInput) saved.insert(each.inputs[kUndoInput]);
  }
  InstructionSet set;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto* fused = std::get_if<Fused>(&all[i].operation);
    const auto is_ready = [&](ValueId id) {
      return set.empty() || program.is_given(id) || std::ranges::count(all[set[0]].inputs, id) > 0;
    };
    if (fused != nullptr && fused->scatter() == nullptr &&
        std::ranges::all_of(all[i].outputs, [&](ValueId id) { return saved.contains(id); }) &&
        std::ranges::all_of(all[i].inputs, is_ready)) {
      set.push_back(i);
    }
  }
  if (set.size() < 2) return;
  merge_into_pieces(lowered, {set}, ProgramEnd::first);
  // It goes where the first of them stood, since the positions are known there.
  const auto place = static_cast<std::ptrdiff_t>(set[0]);
  std::rotate(all.begin(), all.begin() + 1, all.begin() + place + 1);
  std::rotate(lowered.nodes.begin(), lowered.nodes.begin() + 1, lowered.nodes.begin() + place + 1);
}

}  // namespace muricea
