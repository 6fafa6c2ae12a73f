// Scatters, built on `op::Scatter`, which says how the axes of the operands and the result relate.
// Here the indices have the values' rank, and need only broadcast to their shape.
#pragma once

#include <cstdint>

#include "muricea/graph/node.h"

namespace muricea {

/// Combines the values by index, in their compute type. The result has the elements of `shape` in
/// order, but perhaps other axes. Elementwise work on it fuses best if it is done before reshaping.
Expr combined_by_index(const op::Scatter& op, const Expr& indices, const Expr& values,
                       const Shape& shape);

/// x with the values written at the indices. Of equal indices the last wins.
Expr overwritten_by_index(const op::Scatter& op, const Expr& x, const Expr& indices,
                          const Expr& values);

/// For each index, the element of `x` that the scatter leads it to, or 0 if the index is ignored.
Expr at_destinations(const op::Scatter& op, const Expr& x, const Expr& indices);

/// The scatter that reads indices as `gather` does.
op::Scatter scatter_like(const op::Gather& gather, Reducer reducer);

/// The adjoint of `gather`: its axis gets `size` elements, each the sum of the values whose index
/// leads there.
Expr gather_adjoint(const op::Gather& gather, const Expr& indices, const Expr& values,
                    std::int64_t size);

}  // namespace muricea
