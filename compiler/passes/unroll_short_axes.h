#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Writes out reductions and matmuls along short axes as elementwise ops, which fuse with anything.
/// A kernel reduces along one set of axes only, so without this the n × n × 3 differences of an
/// N-body sum would have to be stored between its two sums.
///
///     sum(d * d, 2)        →  (d * d)[.., 0] + (d * d)[.., 1] + (d * d)[.., 2]
///     sum(d * w, 1)        →  concat of sum((d * w)[.., k], 1) for each k
///     matmul(a, b), k = 2  →  a[.., 0] * b[0, ..] + a[.., 1] * b[1, ..]
///     matmul(exp(-d), v)   →  sum(exp(-d) * v, 1)
///
/// The slices cost nothing, since fusion computes only the elements that they pick.
std::vector<Expr> unroll_short_axes(std::span<const Expr> roots);

/// Whether the node is a reduction or a matmul of so few terms that `unroll_few_terms` takes it.
bool has_few_terms(const Node& node);

/// Writes out all such nodes, whatever their size and their users.
std::vector<Expr> unroll_few_terms(std::span<const Expr> roots);

}  // namespace muricea
