// Builds the call of a chain: a running value that each further float op combines with one more
// operand. kernels/cpu/chains.cc runs it.
#pragma once

#include <optional>

#include "muricea/backends/cpu/interpreter/block_program.h"

namespace muricea::cpu {

/// Returns the number of ops in a Map call if a chain can begin with them, and otherwise 0.
int ops_as_chain(const BlockCall& call);

/// Returns one call that computes `start` and then `op`, whose argument number `side` is the result
/// of `start`. If `product` is given, it is the multiplication that gives the other argument, and
/// is taken in as well. Returns nothing if a chain has no such link, or no room.
std::optional<BlockCall> chained(const BlockCall& start, const BlockCall& op, int side,
                                 const BlockCall* product, const KernelSet& kernels);

}  // namespace muricea::cpu
