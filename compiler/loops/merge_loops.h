#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Merges loops that take the same steps from the same operands, and differ only in what they
/// collect or count. A gradient makes such a copy of the forward loop, to store its states.
///
///     y = loop(u → f(u)); us = loop(u → f(u), collect u)   →   y, us = loop(u → f(u), collect u)
std::vector<Expr> merge_loops(std::span<const Expr> roots);

}  // namespace muricea
