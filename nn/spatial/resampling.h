// Resampling of [batch, channels, spatial…], with PyTorch's results. Sizes and factors have a
// number for each spatial axis, or one for all.
#pragma once

#include <cstdint>

#include "muricea/core/base/by_name.h"
#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// How a value between the elements is found. `linear` and `cubic` work along every spatial axis,
/// and so stand for PyTorch's bilinear, trilinear and bicubic too.
enum class Interpolation : std::uint8_t {
  nearest,        ///< in `interpolate`, the element that holds the new one's first edge
  nearest_exact,  ///< the element that holds the new one's centre
  linear,
  cubic,
};

/// Options of `interpolate`. New fields are only ever added at the end.
struct InterpolateOptions {
  detail::NameTheFields _ = {};
  /// Only the nearest modes take other dtypes than floats, and they take neither option below.
  Interpolation mode = Interpolation::nearest;
  /// Whether the centres of the corner elements stay in place, rather than their outer edges.
  bool align_corners = false;
  /// Whether the filter widens when an axis shrinks, as in Pillow, so that every element counts.
  bool antialias = false;
};

/// Resizes the spatial axes to `size`.
Expr interpolate(const Expr& x, const Shape& size, const InterpolateOptions& options = {});

/// Upsamples by repeating each element.
Expr upsample_nearest(const Expr& x, const Shape& factor);
/// Interpolates between the elements' centres, as PyTorch does without `align_corners`.
Expr upsample_linear(const Expr& x, const Shape& factor);

/// What `grid_sample` finds outside x: zeros, the nearest edge, or a mirror image.
enum class GridPadding : std::uint8_t { zeros, border, reflection };

/// Options of `grid_sample`. New fields are only ever added at the end.
struct GridSampleOptions {
  detail::NameTheFields _ = {};
  /// Both nearest modes take the nearest centre, and the even one in a tie.
  Interpolation mode = Interpolation::linear;
  /// What lies outside x.
  GridPadding padding_mode = GridPadding::zeros;
  /// Whether ±1 are the centres of the corner elements, rather than their outer edges.
  bool align_corners = false;
};

/// Samples x at the points of a grid [batch, places…, coordinates], which gives [batch, channels,
/// places…]. A point has a coordinate from -1 to 1 for each of x's one to three spatial axes, with
/// that of the last axis first.
Expr grid_sample(const Expr& x, const Expr& grid, const GridSampleOptions& options = {});

}  // namespace muricea::nn
#pragma GCC visibility pop
