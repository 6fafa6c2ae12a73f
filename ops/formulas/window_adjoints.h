// Linear maps between a tensor and its overlapping, padded or strided views. The adjoint of each is
// another of these maps or a slice, so they can be differentiated to any order. They do not
// validate their arguments.
#pragma once

#include <cstdint>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Reads x at affine coordinates, one for each of its axes. Out-of-bounds reads give `fill`.
Expr window_at(const Expr& x, std::vector<IndexMap> coordinates, const Scalar& fill,
               const Shape& shape);

/// Pads x with `fill` to `shape`, placing its first element at `corner`.
Expr embed(const Expr& x, const Shape& shape, const AxisList& corner, const Scalar& fill);

/// The first `length` elements along the axis. If x only adds padding to them, that is skipped.
Expr without_padding(const Expr& x, int axis, std::int64_t length);

/// The adjoint of a slice with a positive step: `size` zeros along the axis, with x at the slice.
Expr unslice(const Expr& x, int axis, std::int64_t start, std::int64_t step, std::int64_t size);

/// The largest window size, stride or padding. Sums and products of a few still fit in 64 bits.
inline constexpr std::int64_t kLargestWindowSetting = INT32_MAX;

/// Element j of window i is at i · stride + j · dilation - before.
struct WindowAxis {
  std::int64_t length;  ///< of the axis that it slides along
  std::int64_t count;   ///< of windows
  std::int64_t size;    ///< of each
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t before;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// The length with its padding at both ends.
  std::int64_t room() const { return length + 2 * before; }
  std::int64_t most_windows() const { return (room() - span()) / stride + 1; }
};

/// Extracts sliding windows, mapping […, lengths] to […, counts, sizes].
Expr unfold(const Expr& x, const std::vector<WindowAxis>& axes, const Scalar& fill);

/// […, counts, sizes] to […, lengths]: each element is the sum over the windows that hold it.
Expr fold(const Expr& x, const std::vector<WindowAxis>& axes);

}  // namespace muricea
