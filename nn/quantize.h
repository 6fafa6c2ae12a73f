#pragma once

#include <cstdint>

#include "muricea/core/base/by_name.h"
#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Options of `quantize`. New fields are only ever added at the end.
struct QuantizeOptions {
  detail::NameTheFields _ = {};
  /// The bits of each integer: 8 or 4.
  int bits = 8;
  /// How many neighbours along the last axis share a scale. It has to divide that axis, and at 4
  /// bits to be even.
  std::int64_t group = 32;
};

/// Rounds a finite float weight to small integers, with a 16-bit scale for each group (for f64, an
/// f64 one). The result has the weight's dtype and shape, and is the elementwise expression that
/// multiplies them out. It does not refer to `weight`.
Expr quantize(const Tensor& weight, const QuantizeOptions& options = {});

}  // namespace muricea::nn
#pragma GCC visibility pop
