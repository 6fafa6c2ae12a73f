#pragma once

#include <span>

#include "muricea/graph/node_map.h"

namespace muricea {

/// The f32 sums of a 16-bit convolution stay out of memory only if the kernel that follows can be
/// its epilogue, which a reduction or a transpose cannot. This finds the values that therefore get
/// a kernel to themselves: the last 16-bit one in each chain of elementwise ops that starts at such
/// sums. `order` lists the nodes after their operands.
NodeSet epilogue_ends(std::span<const Expr> order);

}  // namespace muricea
