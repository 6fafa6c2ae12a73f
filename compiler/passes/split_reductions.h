#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Splits a reduction over a short last axis and some earlier ones in two. Done at once, each
/// result would read a few elements here and a few there, and use only a part of each cache line.
/// The first of the two reads memory in order, and leaves little for the second.
///
///     sum(f32[9000, 40, 5], {0, 2})  →  sum(sum(x, 0), 2)
std::vector<Expr> split_reductions(std::span<const Expr> roots);

}  // namespace muricea
