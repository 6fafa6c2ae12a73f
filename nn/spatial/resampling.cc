#include "muricea/nn/spatial/resampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "muricea/graph/precise.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/window_axes.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"

namespace muricea::nn {
namespace {

bool is_nearest(Interpolation mode) {
  return mode == Interpolation::nearest || mode == Interpolation::nearest_exact;
}

// The two pieces of Keys's cubic filter, for distances up to 1 and from 1 to 2.
Expr near_cubic(const Expr& d, double a) { return ((a + 2) * d - (a + 3)) * d * d + 1; }
Expr far_cubic(const Expr& d, double a) { return (((d - 5) * d + 8) * d - 4) * a; }

// An element that counts towards a point. Its position is a whole number in a float, and may lie
// outside the axis.
struct Tap {
  Expr position;
  Expr weight;
};

std::vector<Tap> taps_around(const Expr& points, Interpolation mode) {
  constexpr double kSharpness = -0.75;
  if (is_nearest(mode)) return {{round(points), 1}};
  const Expr left = floor(stop_gradient(points));
  const Expr t = points - left;
  if (mode == Interpolation::linear) return {{left, 1 - t}, {left + 1, t}};
  return {{left - 1, far_cubic(t + 1, kSharpness)},
          {left, near_cubic(t, kSharpness)},
          {left + 1, near_cubic(1 - t, kSharpness)},
          {left + 2, far_cubic(2 - t, kSharpness)}};
}

Expr clamped_indices(const Expr& positions, std::int64_t length) {
  return clip(cast(positions, i64), 0, length - 1);
}

// The functions below resize axis 1 of lines [outer, length, inner].

// A whole factor needs no lookups, so its gradient is a sum and no scatter.
Expr upsample_lines(const Expr& x, std::int64_t factor, Interpolation mode) {
  const Expr lines = expand_dims(x, 2);
  if (is_nearest(mode)) return tile(lines, {factor, 1});
  const std::int64_t length = lines.shape()[1];
  const Expr before = concat({slice(lines, 1, 0, 1), slice(lines, 1, 0, -1)}, 1);
  const Expr after = concat({slice(lines, 1, 1, length), slice(lines, 1, -1, length)}, 1);
  // How far each new centre is from the old one.
  const Expr offset = reshape((arange(factor) + 0.5) / factor - 0.5, {factor, 1});
  return (1 - abs(offset)) * lines + abs(offset) * by_cases(offset < 0, before, after);
}

Expr nearest_lines(const Expr& x, std::int64_t size, Interpolation mode) {
  // PyTorch finds these positions in f32, whose rounding decides the ties.
  constexpr std::int64_t kLongestInF32 = 1 << 24;
  const std::int64_t length = x.shape()[1];
  const DType dtype = std::max(length, size) <= kLongestInF32 ? f32 : f64;
  const Expr scale = full({}, length, dtype) / size;
  const Expr points = arange(size, dtype) + (mode == Interpolation::nearest ? 0 : 0.5);
  return take(x, clamped_indices(floor(points * scale), length), 1);
}

// The distance between the new elements, in old ones.
double step_between(std::int64_t length, std::int64_t size, bool align_corners) {
  if (!align_corners) return static_cast<double>(length) / static_cast<double>(size);
  return size > 1 ? static_cast<double>(length - 1) / static_cast<double>(size - 1) : 0;
}

Expr blended_lines(const Expr& x, std::int64_t size, const InterpolateOptions& options) {
  const std::int64_t length = x.shape()[1];
  const double step = step_between(length, size, options.align_corners);
  const Expr numbers = arange(size, f64);
  Expr points = options.align_corners ? numbers * step : (numbers + 0.5) * step - 0.5;
  if (options.mode == Interpolation::linear) points = maximum(points, 0);
  Expr total;
  for (const auto& [position, weight] : taps_around(points, options.mode)) {
    const Expr term =
        take(x, clamped_indices(position, length), 1) * expand_dims(cast(weight, x.dtype()), 1);
    total = sum_of_terms(total, term);
  }
  return total;
}

// The filter is cut off at the edges, and its weights are scaled to sum to 1.
Expr antialiased_lines(const Expr& x, std::int64_t size, const InterpolateOptions& options) {
  constexpr double kSharpness = -0.5;
  const std::int64_t length = x.shape()[1];
  const bool is_linear = options.mode == Interpolation::linear;
  const double step = step_between(length, size, options.align_corners);
  const double stretch = std::max(step, 1.0);
  const double reach = (is_linear ? 1 : 2) * stretch;
  const Expr centres = expand_dims((arange(size, f64) + 0.5) * step, 1);
  const auto taps = std::min(static_cast<std::int64_t>(std::ceil(2 * reach)), length);
  const Expr positions = maximum(floor(centres - reach + 0.5), 0) + arange(taps, f64);
  const Expr is_inside = positions < minimum(floor(centres + reach + 0.5), length);
  const Expr d = abs(positions + 0.5 - centres) / stretch;
  const Expr filter = where(
      is_inside,
      is_linear ? 1 - d : where(d < 1, near_cubic(d, kSharpness), far_cubic(d, kSharpness)), 0);
  const Expr weights = cast(filter / sum(filter, 1, true), x.dtype());
  const Expr terms = take(x, clamped_indices(positions, length), 1) * expand_dims(weights, 2);
  return sum(by_cases(expand_dims(is_inside, 2), terms, 0), 2);
}

Expr resized_lines(const Expr& x, std::int64_t size, const InterpolateOptions& options) {
  const std::int64_t length = x.shape()[1];
  if (size % length == 0 && options.mode != Interpolation::cubic && !options.align_corners)
    return upsample_lines(x, size / length, options.mode);
  if (is_nearest(options.mode)) return nearest_lines(x, size, options.mode);
  return options.antialias ? antialiased_lines(x, size, options) : blended_lines(x, size, options);
}

// Resizes one axis after another, from the last to the first.
Expr resized(const Call& call, const Expr& x, const Shape& sizes,
             const InterpolateOptions& options) {
  Shape whole = x.shape();
  for (int i = -1; i >= -sizes.rank(); --i) {
    if (whole[i] == 0 && sizes[i] > 0) call.refuse<ShapeError>("a spatial axis is empty");
    whole[i] = sizes[i];
    call.require_shape(whole);
  }
  return in_both_precisions(x, [&](const Expr& each) {
    Expr y = is_nearest(options.mode) ? alias(each) : widened(call, alias(each));
    Shape shape = x.shape();
    for (int axis = shape.rank() - 1; axis >= 2; --axis) {
      if (shape[axis] == whole[axis]) continue;
      const Expr lines = reshape(y, around(shape, axis));
      shape[axis] = whole[axis];
      y = reshape(resized_lines(lines, shape[axis], options), shape);
    }
    return convert(y, each.dtype());
  });
}

Expr upsample(const Call& call, const Expr& x, const Shape& factor, Interpolation mode) {
  Shape sizes = window_size(call.name(), factor, spatial_axes(call, x));
  for (int i = 0; i < sizes.rank(); ++i) {
    call.require_shape({x.shape()[2 + i], sizes[i]});
    sizes[i] *= x.shape()[2 + i];
  }
  return resized(call, x, sizes, {.mode = mode});
}

// Brings positions into the axis as the padding says. At an edge their gradient is 0.
Expr padded_positions(Expr positions, std::int64_t length, const GridSampleOptions& options) {
  if (options.padding_mode == GridPadding::zeros) return positions;
  if (options.padding_mode == GridPadding::reflection && length > 1) {
    const double first = options.align_corners ? 0 : -0.5;
    const std::int64_t span = options.align_corners ? length - 1 : length;
    const Expr phases = mod(abs(positions - first), 2 * span);
    positions = by_cases(phases < span, phases, 2 * span - phases) + first;
  }
  return by_cases(positions <= 0, 0, by_cases(positions >= length - 1, length - 1, positions));
}

// One of the elements that count towards each point of a grid.
struct Corner {
  Expr index;
  Expr weight;
  Expr is_inside;
};

// Each of the corners so far, with each of the taps along one more axis.
std::vector<Corner> with_axis(const std::vector<Corner>& corners, const Expr& coordinates,
                              std::int64_t length, const GridSampleOptions& options) {
  const bool is_cubic = options.mode == Interpolation::cubic;
  const Expr points = options.align_corners ? (coordinates + 1) / 2 * (length - 1)
                                            : ((coordinates + 1) * length - 1) / 2;
  // A cubic filter pads each of its taps, and the others the point itself.
  const std::vector<Tap> taps =
      taps_around(is_cubic ? points : padded_positions(points, length, options), options.mode);
  std::vector<Corner> all;
  all.reserve(taps.size() * corners.size());
  for (const auto& [near, weight] : taps) {
    const Expr position = is_cubic ? padded_positions(near, length, options) : near;
    const Expr index = clamped_indices(position, length);
    const Expr is_inside = logical_and(position >= 0, position < length);
    for (const Corner& corner : corners) {
      all.push_back({corner.index * length + index, corner.weight * weight,
                     logical_and(corner.is_inside, is_inside)});
    }
  }
  return all;
}

}  // namespace

Expr interpolate(const Expr& x, const Shape& size, const InterpolateOptions& options) {
  const Call call("interpolate", x);
  if (is_nearest(options.mode) && (options.align_corners || options.antialias))
    call.refuse<Error>("align_corners and antialias are only for the modes linear and cubic");
  return resized(call, x, window_size(call.name(), size, spatial_axes(call, x)), options);
}

Expr upsample_nearest(const Expr& x, const Shape& factor) {
  return upsample(Call("upsample_nearest", x), x, factor, Interpolation::nearest);
}

Expr upsample_linear(const Expr& x, const Shape& factor) {
  return upsample(Call("upsample_linear", x), x, factor, Interpolation::linear);
}

Expr grid_sample(const Expr& x, const Expr& grid, const GridSampleOptions& options) {
  const std::array operands = {x, grid};
  const Call call("grid_sample", operands);
  const int spatial = spatial_axes(call, x);
  const Shape& points = grid.shape();
  if (spatial > kMostWindowAxes) call.refuse<ShapeError>("it has more than three spatial axes");
  if (points.rank() < 2 || points[0] != x.shape()[0] || points[-1] != spatial)
    call.refuse<ShapeError>("the grid is not [{}, places…, {}]", x.shape()[0], spatial);
  const std::int64_t area = sub_shape(x.shape(), 2, 2 + spatial).count();
  if (area == 0) call.refuse<ShapeError>("a spatial axis is empty");

  const Exprs met = as_they_meet(call, {x, grid});
  const DType dtype = common_dtype(met);
  const Shape places = sub_shape(points, 1, points.rank() - 1);
  const Expr planes = reshape(widened(call, met[0]), {points[0], x.shape()[1], area});
  const Expr coordinates = reshape(convert(widened(call, met[1]), compute_dtype(dtype)),
                                   {points[0], 1, places.count(), spatial});
  std::vector<Corner> corners = {{0, 1, true}};
  for (int i = 0; i < spatial; ++i) {
    const Expr along = squeeze(slice(coordinates, 3, spatial - 1 - i, spatial - i), 3);
    corners = with_axis(corners, along, x.shape()[2 + i], options);
  }
  Expr total;
  for (const auto& [index, weight, is_inside] : corners) {
    const Expr term = by_cases(is_inside, take_along_axis(planes, index, 2) * weight, 0);
    total = sum_of_terms(total, term);
  }
  Shape shape = sub_shape(x.shape(), 0, 2);
  for (const std::int64_t size : places) shape.push_back(size);
  return reshape(convert(total, dtype), shape);
}

}  // namespace muricea::nn
