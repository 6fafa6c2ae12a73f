#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// The CPU's kernel for a convolution's input gradient first transposes its weight. Where that is
/// an invariant, this pass moves the transpose into the graph, and adds it to `requested`, so that
/// it is precomputed.
///
///     conv_transpose(y, w)   →   conv_transpose(y, wᵀ), with transposed filters
std::vector<Expr> transpose_filters(std::span<const Expr> roots, std::span<const Expr> updated,
                                    std::vector<Expr>& requested);

}  // namespace muricea
