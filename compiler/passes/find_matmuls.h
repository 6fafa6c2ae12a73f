#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Turns a sum of products into a matmul, if each factor is broadcast along axes of the other. A
/// matmul keeps its operands in registers, where a reduction would load both for every term.
///
///     sum(a[:, :, None] * b[None, :, :], 1)   →   matmul(a, b)
std::vector<Expr> find_matmuls(std::span<const Expr> roots);

}  // namespace muricea
