// Padding, and the sliding windows that convolution and pooling are made of. Both fuse.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "muricea/core/base/by_name.h"
#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// Pads x with `value`. A width is how many elements go before and after one axis: give one for
/// each axis, or one for all. neighbours.h has the other borders.
Expr pad(const Expr& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
         Number value = 0);

/// How a window slides. Each list has a number for each of the window's axes, or one for all. New
/// fields are only ever added at the end.
struct Sliding {
  detail::NameTheFields _ = {};
  /// The step between adjacent windows.
  AxisList stride = 1;
  /// How many elements of `fill` lie on either side.
  AxisList padding = 0;
  /// The distance between adjacent elements of a window.
  AxisList dilation = 1;
  /// The value of the padding.
  Number fill = 0;
};

/// The windows of shape `size` along the last one to three axes: […, h, w] gives
/// […, rows, columns, size[0], size[1]].
Expr windows(const Expr& x, const Shape& size, const Sliding& sliding = {});

}  // namespace muricea
#pragma GCC visibility pop
