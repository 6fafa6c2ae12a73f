#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Gives each matmul of few rows its own formula for weights that are unpacked from integers, with
/// only views between the two. The matmul can then compute them, and they are never stored.
///
///     matmul(x, cast(slice(q * scales)ᵀ))   →   matmul(x, cast(slice(q) * slice(scales))ᵀ)
std::vector<Expr> separate_weights(std::span<const Expr> roots);

}  // namespace muricea
