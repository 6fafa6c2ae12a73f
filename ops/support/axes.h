// Small helpers for axes that several families of ops share.
#pragma once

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

/// The axes before the last two.
inline Shape batch_of(const Expr& x) { return sub_shape(x.shape(), 0, x.shape().rank() - 2); }

}  // namespace muricea
