#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/vm/backend.h"

namespace muricea {

/// Computes small values that depend on no input once, on the host.
///
///     x * sqrt(Expr(2.0) / 3)   →   x * 0.8164966
///
/// Large ones stay: a range or a broadcast is cheaper to generate than to load.
std::vector<Expr> fold_constants(std::span<const Expr> roots, const Backends& backends);

}  // namespace muricea
