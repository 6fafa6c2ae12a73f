// Where the range of f32 and f64 ends, for formulas that have to stay inside it.
#pragma once

#include <limits>

#include "muricea/ops/elementwise.h"

namespace muricea {

struct FloatRange {
  double least_normal;
  double largest;
};

inline FloatRange float_range(DType dtype) {
  if (dtype == f64) return {std::numeric_limits<double>::min(), std::numeric_limits<double>::max()};
  return {std::numeric_limits<float>::min(), std::numeric_limits<float>::max()};
}

/// Whether x is a normal float: not zero, subnormal, infinite or NaN.
inline Expr is_normal(const Expr& x) {
  return logical_and(abs(x) >= float_range(x.dtype()).least_normal, isfinite(x));
}

}  // namespace muricea
