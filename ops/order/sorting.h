// Ops that put elements in order. They take any real dtype, count NaN as larger than any number,
// and are stable: equal elements, such as -0 and 0, keep their order.
#pragma once

#include <concepts>
#include <cstdint>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The elements in ascending order along an axis.
Expr sort(const Expr& x, int axis = -1);

/// The i64 positions along an axis from which `sort` takes its elements.
Expr argsort(const Expr& x, int axis = -1);

/// What `top_k` gives: the elements, and their places along the axis.
struct TopK {
  Expr values;   ///< of x's dtype
  Expr indices;  ///< i64
};

/// The k largest elements along an axis, largest first, or the k smallest, smallest first.
TopK top_k(const Expr& x, std::int64_t k, int axis = -1, bool largest = true);
/// This overload rejects `largest` passed in place of the axis.
template <std::same_as<bool> T>
TopK top_k(const Expr& x, std::int64_t k, T axis, bool largest = true) = delete;

/// The value that a fraction q of the elements lie below, interpolated linearly between the two
/// nearest. It is NaN if any element is NaN or there is none, and f32 for integers and booleans.
Expr quantile(const Expr& x, double q);
Expr quantile(const Expr& x, double q, const Axes& axes, bool keepdims = false);

/// The quantile 0.5: the middle element, or the mean of the two in the middle.
Expr median(const Expr& x);
Expr median(const Expr& x, const Axes& axes, bool keepdims = false);

}  // namespace muricea
#pragma GCC visibility pop
