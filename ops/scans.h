// Cumulative ops. Without an axis, they run over all elements in row-major order.
#pragma once

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The running sums along an axis: i64 for booleans and for integers other than u64. Those of
/// values that are not negative never fall.
Expr cumsum(const Expr& x, int axis);
Expr cumsum(const Expr& x);

/// The running products along an axis, in the dtype that `cumsum` gives.
Expr cumprod(const Expr& x, int axis);
Expr cumprod(const Expr& x);

/// The largest element so far along an axis, which is NaN from the first NaN on.
Expr cummax(const Expr& x, int axis);
Expr cummax(const Expr& x);

/// The smallest element so far along an axis, which is NaN from the first NaN on.
Expr cummin(const Expr& x, int axis);
Expr cummin(const Expr& x);

}  // namespace muricea
#pragma GCC visibility pop
