// Ops driven by a tensor of integer indices. An index out of range accesses no memory, and raises
// an IndexError by the time that the result is read.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The slices of x at `indices` along `axis`, which the indices' axes replace. Negative indices
/// count from the end.
Expr take(const Expr& x, const Expr& indices, int axis);
/// Takes the elements at `indices` of x, which is flattened in row-major order.
Expr take(const Expr& x, const Expr& indices);
/// A braced list is a vector of indices, even if it holds only one.
template <Integer T>
Expr take(const Expr& x, std::initializer_list<T> indices, int axis) {
  return take(x, tensor<T>({indices.size()}, indices), axis);
}
template <Integer T>
Expr take(const Expr& x, std::initializer_list<T> indices) {
  return take(x, tensor<T>({indices.size()}, indices));
}

/// One element of x for each index. The indices have x's rank, and broadcast with it along the
/// other axes. Negative indices count from the end.
Expr take_along_axis(const Expr& x, const Expr& indices, int axis);

/// x with `updates` added at `indices` along `axis`; where indices repeat, all are added. Indices
/// name whole slices, as for `take`. But those of x's rank name single elements, as for
/// `take_along_axis`, unless the updates have more axes than x. The updates broadcast to the shape
/// that those ops would give. The result has the dtype of `x + updates`.
Expr scatter_add(const Expr& x, const Expr& indices, const Expr& updates, int axis = 0);
/// The same, but each element becomes the largest or the least of itself and its updates. NaN wins.
/// The updates are converted to x's dtype, and may not be of a higher kind.
Expr scatter_max(const Expr& x, const Expr& indices, const Expr& updates, int axis = 0);
Expr scatter_min(const Expr& x, const Expr& indices, const Expr& updates, int axis = 0);
/// As `scatter_max`, but the updates replace the elements. Of equal indices the last wins.
Expr scatter(const Expr& x, const Expr& indices, const Expr& updates, int axis = 0);

/// Adds a last axis of size `classes`, which is 1 at each index (0 to classes - 1) and 0 elsewhere.
Expr one_hot(const Expr& indices, std::int64_t classes, std::optional<DType> dtype = {});

}  // namespace muricea
#pragma GCC visibility pop
