// Pooling of [batch, channels, spatial…]. Sizes have a number for each spatial axis, or one for
// all.
#pragma once

#include "muricea/core/base/by_name.h"
#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Options of pooling. New fields are only ever added at the end.
struct PoolOptions {
  detail::NameTheFields _ = {};
  /// The step between windows. The default is the window's size, so that they do not overlap.
  AxisList stride = {};
  /// The padding on each side, which may be at most half a window.
  AxisList padding = 0;
  /// The distance between adjacent elements of a window. It is only for maxima.
  AxisList dilation = 1;
  /// Whether a last window may reach past the padding, if it starts before that padding.
  bool ceil_mode = false;
  /// Whether padding counts in a mean, as zeros. What lies past the padding never does.
  bool count_include_pad = true;
};

/// The maximum of each 1-D window. In a tie, the gradient goes to the first element.
Expr max_pool1d(const Expr& x, const Shape& size, const PoolOptions& options = {});
/// The same for 2-D windows.
Expr max_pool2d(const Expr& x, const Shape& size, const PoolOptions& options = {});
/// The same for 3-D windows.
Expr max_pool3d(const Expr& x, const Shape& size, const PoolOptions& options = {});

/// The mean of each 1-D window.
Expr avg_pool1d(const Expr& x, const Shape& size, const PoolOptions& options = {});
/// The same for 2-D windows.
Expr avg_pool2d(const Expr& x, const Shape& size, const PoolOptions& options = {});
/// The same for 3-D windows.
Expr avg_pool3d(const Expr& x, const Shape& size, const PoolOptions& options = {});

/// The maxima of `size` windows that cover the last axis. Of n elements, window i has those from
/// ⌊i · n / size⌋ up to ⌈(i + 1) · n / size⌉.
Expr adaptive_max_pool1d(const Expr& x, const Shape& size);
/// The same over the last two axes.
Expr adaptive_max_pool2d(const Expr& x, const Shape& size);
/// The same over the last three axes.
Expr adaptive_max_pool3d(const Expr& x, const Shape& size);

/// The means of those windows.
Expr adaptive_avg_pool1d(const Expr& x, const Shape& size);
/// The same over the last two axes.
Expr adaptive_avg_pool2d(const Expr& x, const Shape& size);
/// The same over the last three axes.
Expr adaptive_avg_pool3d(const Expr& x, const Shape& size);

/// The maximum over all spatial axes, with shape [batch, channels].
Expr global_max_pool(const Expr& x);
/// The mean over all spatial axes, with shape [batch, channels].
Expr global_avg_pool(const Expr& x);

}  // namespace muricea::nn
#pragma GCC visibility pop
