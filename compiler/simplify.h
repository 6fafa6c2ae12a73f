#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Replaces formulas with ones that are at least as accurate, and often far more.
///
///     log(1 + x)        →  log1p(x)           log(1 + exp(x))  →  softplus(x)
///     exp(x) - 1        →  expm1(x)           log(sigmoid(x))  →  -softplus(-x)
///     log(softmax(x))   →  log_softmax(x)     pow(x, 2)        →  square(x)
///     x * 1             →  x
std::vector<Expr> simplify(std::span<const Expr> roots);

}  // namespace muricea
