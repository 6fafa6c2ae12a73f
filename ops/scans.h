// Ops that go along an axis in order.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The running sums along an axis: i64 for integers and booleans.
Expr cumsum(const Expr& x, int axis);
/// The running sums of all elements, in row-major order.
Expr cumsum(const Expr& x);

}  // namespace muricea
#pragma GCC visibility pop
