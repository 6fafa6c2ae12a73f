// Ops that rearrange elements. Most are views, which fuse at no cost.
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

/// Exchanges two axes.
Expr swapaxes(const Expr& x, int first, int second);
/// Moves each axis in `from` to its place in `to`. The other axes keep their order.
Expr moveaxis(const Expr& x, const Axes& from, const Axes& to);

/// Reverses the order of the elements along every axis, or along these.
Expr flip(const Expr& x);
Expr flip(const Expr& x, const Axes& axes);

/// Moves each element `shift` places on along the axis. Those that leave at one end come back in at
/// the other.
Expr roll(const Expr& x, std::int64_t shift, int axis);
/// Rolls the elements in row-major order, and keeps the shape.
Expr roll(const Expr& x, std::int64_t shift);

/// Repeats the whole of x so many times along each axis. If the ranks differ, the shorter of the
/// two gains leading ones.
Expr tile(const Expr& x, const Shape& repeats);

/// Repeats x along new leading axes and along its axes of size 1.
Expr broadcast_to(const Expr& x, const Shape& shape);

/// Python's `start:stop:step` along one axis: negative bounds count from the end, and bounds past
/// either end are clamped. For `start:`, stop at INT64_MAX.
Expr slice(const Expr& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Cuts x into slices of equal length, so `parts` has to divide the axis.
std::vector<Expr> split(const Expr& x, std::int64_t parts, int axis = 0);

/// The `length` elements along the axis from `start` on. That is an integer of rank 0, which may be
/// known only at run time, and counts from the end if it is negative. Reaching outside the axis is
/// an IndexError by the time that the result is read.
Expr dynamic_slice(const Expr& x, int axis, const Expr& start, std::int64_t length);
/// x with `values` in place of such a slice. They have x's rank, and broadcast along the other
/// axes. They are converted to x's dtype, and may not be of a higher kind.
Expr dynamic_update_slice(const Expr& x, int axis, const Expr& start, const Expr& values);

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

// The following functions work on the last two axes. Diagonal k has the elements [i, i + k].

/// x with zeros above diagonal k.
Expr tril(const Expr& x, std::int64_t k = 0);
/// x with zeros below diagonal k.
Expr triu(const Expr& x, std::int64_t k = 0);
/// Diagonal k, as the last axis.
Expr diagonal(const Expr& x, std::int64_t k = 0);
/// The square matrix with a vector on diagonal k and zeros elsewhere, or that diagonal of a matrix.
Expr diag(const Expr& x, std::int64_t k = 0);
/// The sum of diagonal k.
Expr trace(const Expr& x, std::int64_t k = 0);

}  // namespace muricea
#pragma GCC visibility pop
