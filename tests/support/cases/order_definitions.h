// What the cumulative ops and those built on sorting should give, in the reference's terms.
#pragma once

#include <cstdint>

#include "muricea/tests/support/cases/definitions.h"

namespace muricea::test {

Array running_products(const Array& x, int axis);
Array running_extremes(const Array& x, int axis, bool largest);

/// `sort`, or `argsort`.
Array in_order(const Array& x, int axis, bool positions);
/// The axis stays, with size 1.
Array quantiles(const Array& x, double q, int axis);

/// `searchsorted` in all of `elements`, once they are sorted.
Array counts_below(const Array& elements, const Array& values);
Array interpolated(const Array& x, const Array& xp, const Array& fp);

/// The whole lists that `nonzero` and `unique` find.
Array nonzero_positions(const Array& x);
Array distinct_values(const Array& x);
/// The two parts of a `Found` of such a list.
Array cut_or_padded(Array list, std::int64_t size);
Array length_of(const Array& list);

}  // namespace muricea::test
