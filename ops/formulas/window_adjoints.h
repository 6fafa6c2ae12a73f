// Linear maps between a tensor and its overlapping, padded or strided views. The adjoint of each is
// another of these maps or a slice, so they can be differentiated to any order. They do not
// validate their arguments.
#pragma once

#include <cstdint>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/ops/formulas/window_axes.h"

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

/// Extracts sliding windows, mapping […, lengths] to […, counts, sizes].
Expr unfold(const Expr& x, const std::vector<WindowAxis>& axes, const Scalar& fill);

/// […, counts, sizes] to […, lengths]: each element is the sum over the windows that hold it.
Expr fold(const Expr& x, const std::vector<WindowAxis>& axes);

}  // namespace muricea
