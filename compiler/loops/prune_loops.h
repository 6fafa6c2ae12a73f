#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Removes dead code from loops: the states and collected values that no used result depends on,
/// and the operands that only they read.
///
///     loop((u, v) → (f(u), g(u, v)), collect h(v))[0]   →   loop(u → f(u))[0]
std::vector<Expr> prune_loops(std::span<const Expr> roots);

}  // namespace muricea
