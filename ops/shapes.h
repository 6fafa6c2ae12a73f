// Ops that rearrange elements. All but concat and stack are views, which fuse at no cost.
#pragma once

#include <cstdint>
#include <vector>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The same elements in row-major order. One size may be -1, for whatever is left.
Expr reshape(const Expr& x, const Shape& shape);

/// Reverses the axes.
Expr transpose(const Expr& x);
/// Axis i of the result is axis `order[i]` of x.
Expr transpose(const Expr& x, const Axes& order);

/// Repeats x along new leading axes and along its axes of size 1.
Expr broadcast_to(const Expr& x, const Shape& shape);

/// Python's `start:stop:step` along one axis: negative bounds count from the end, and bounds past
/// either end are clamped. For `start:`, stop at INT64_MAX.
Expr slice(const Expr& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Drops every axis of size 1.
Expr squeeze(const Expr& x);
/// Drops these axes, which have size 1.
Expr squeeze(const Expr& x, const Axes& axes);

/// Inserts axes of size 1, at these places of the result.
Expr expand_dims(const Expr& x, const Axes& axes);

/// Joins tensors along an axis that they have.
Expr concat(const std::vector<Expr>& parts, int axis = 0);
/// Joins tensors of one shape along a new axis.
Expr stack(const std::vector<Expr>& parts, int axis = 0);

}  // namespace muricea
#pragma GCC visibility pop
