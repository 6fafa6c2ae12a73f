// Small helpers for axes that several families of ops share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "muricea/core/layout.h"
#include "muricea/ops/shapes.h"

namespace muricea {

/// From `first` up to, but not including, `last`.
inline Axes axis_range(int first, int last) {
  Axes axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

/// The axes along which `small` has to be broadcast to become `large`, which has its rank.
inline Axes stretched_axes(const Shape& small, const Shape& large) {
  Axes axes;
  for (int axis = 0; axis < small.rank(); ++axis) {
    if (small[axis] != large[axis]) axes.push_back(axis);
  }
  return axes;
}

/// `moveaxis` for axes that are not negative. It is a reshape if no element changes its place.
inline Expr with_axis_moved(const Expr& x, int from, int to) {
  const Expr moved = moveaxis(x, from, to);
  const std::int64_t size = x.shape()[from];
  const Shape crossed = sub_shape(x.shape(), std::min(from, to), std::max(from, to) + 1);
  return size == 1 || crossed.count() == size ? reshape(x, moved.shape()) : moved;
}

/// The axes before the last two.
inline Shape batch_of(const Expr& x) { return sub_shape(x.shape(), 0, x.shape().rank() - 2); }

}  // namespace muricea
