// The two sorting primitives. Both work along the last axis, are stable, and count NaN as larger
// than any number.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

namespace muricea {

/// The i64 positions of the first `count` elements in sorted order.
Expr sorted_positions(const Expr& x, std::int64_t count, bool descending);

/// The elements in ascending order. That moves less memory than finding their positions does.
Expr sorted_values(const Expr& x);

}  // namespace muricea
