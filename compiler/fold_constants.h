#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/vm/backend.h"

namespace muricea {

/// Computes values that depend only on constants, now and on the host. The program then holds only
/// the results, and a single number becomes an argument of its kernel.
///
///     x * sqrt(Expr(2.0) / 3)     →   x * 0.8164966
///     matmul(x, w / norm(w, 0))   →   matmul(x, constant)
///
/// A large value stays if it has more bytes than the constants that it comes from: a range, a
/// broadcast or a dequantisation is cheaper to compute than to load. Without `of_any_size` all
/// large values stay, for `precompute` to leave to a GPU.
std::vector<Expr> fold_constants(std::span<const Expr> roots, bool of_any_size,
                                 const Backends& backends);

}  // namespace muricea
