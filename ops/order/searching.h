// Ops that find elements: by binary search, or by keeping those that pass a test.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// For each value, the i64 number of elements of the vector `sorted` that are less than it. That is
/// the leftmost place at which it could be inserted. `sorted` is in the order that `sort` gives.
Expr searchsorted(const Expr& sorted, const Expr& values);

/// The piecewise linear function through the points (xp, fp), at each element of x. Both are
/// vectors, and xp ascends. Outside its range the result is the first or the last of fp.
Expr interp(const Expr& x, const Expr& xp, const Expr& fp);

/// A list whose length depends on the data. Shapes are fixed, so the caller chooses its size.
struct Found {
  Expr values;  ///< the list, cut to that size or padded with 0
  Expr count;   ///< its true length, an i64 of rank 0
};

/// The i64 row-major positions of the elements that are not zero, in ascending order.
Found nonzero(const Expr& x, std::int64_t size);

/// The distinct elements in ascending order. All NaNs count as one.
Found unique(const Expr& x, std::int64_t size);

}  // namespace muricea
#pragma GCC visibility pop
