// Merges independent fused instructions into one of several pieces. A GPU runs the pieces that do
// the same work as a single kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "muricea/compiler/lowering/lower.h"

namespace muricea {

/// The numbers of some fused instructions, in ascending order.
using InstructionSet = std::vector<std::size_t>;

/// Divides the instructions into sets that apply the same steps, and drops the sets of one.
std::vector<InstructionSet> sets_of_the_same_work(const Program& program,
                                                  const InstructionSet& all);

enum class ProgramEnd : std::uint8_t { first, last };

/// Replaces each set by one instruction, and puts those at one end of the program, in order.
void merge_into_pieces(Lowered& lowered, const std::vector<InstructionSet>& sets, ProgramEnd end);

}  // namespace muricea
