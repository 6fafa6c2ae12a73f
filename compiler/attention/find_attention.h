#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Turns attention that is written out into the one op, unless its probabilities are needed anyway.
///
///     matmul(softmax(matmul(q, kᵀ) * scale), v)   →   attention(q, k, v)
std::vector<Expr> find_attention(std::span<const Expr> roots);

}  // namespace muricea
