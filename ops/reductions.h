// Ops over whole axes. Without axes they reduce everything; `{}` reduces nothing. `keepdims` leaves
// the reduced axes in place, with size 1.
#pragma once

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The sum: u64 for u64, and i64 for other integers and booleans.
Expr sum(const Expr& x);
Expr sum(const Expr& x, const Axes& axes, bool keepdims = false);

/// The product: u64 for u64, and i64 for other integers and booleans.
Expr prod(const Expr& x);
Expr prod(const Expr& x, const Axes& axes, bool keepdims = false);

/// The mean: f32 for integers and booleans.
Expr mean(const Expr& x);
Expr mean(const Expr& x, const Axes& axes, bool keepdims = false);

/// The variance, over n rather than n - 1: f32 for integers and booleans.
Expr var(const Expr& x);
Expr var(const Expr& x, const Axes& axes, bool keepdims = false);
/// This overload rejects an integer in place of `keepdims`, since NumPy's `ddof` is not supported.
template <Integer T>
Expr var(const Expr& x, const Axes& axes, T keepdims) = delete;

/// The standard deviation, √var. It overflows or underflows only if its result does.
Expr stddev(const Expr& x);
Expr stddev(const Expr& x, const Axes& axes, bool keepdims = false);
template <Integer T>
Expr stddev(const Expr& x, const Axes& axes, T keepdims) = delete;

/// The largest element, or NaN if any element is NaN. An empty axis is a ShapeError.
Expr max(const Expr& x);
Expr max(const Expr& x, const Axes& axes, bool keepdims = false);

/// The smallest element, or NaN if any element is NaN. An empty axis is a ShapeError.
Expr min(const Expr& x);
Expr min(const Expr& x, const Axes& axes, bool keepdims = false);

/// The i64 index of the first largest element or first NaN; over several axes, in row-major order.
Expr argmax(const Expr& x);
Expr argmax(const Expr& x, const Axes& axes, bool keepdims = false);

/// The i64 index of the first smallest element or first NaN; over several axes, in row-major order.
Expr argmin(const Expr& x);
Expr argmin(const Expr& x, const Axes& axes, bool keepdims = false);

/// Whether some element is not zero.
Expr any(const Expr& x);
Expr any(const Expr& x, const Axes& axes, bool keepdims = false);

/// Whether no element is zero.
Expr all(const Expr& x);
Expr all(const Expr& x, const Axes& axes, bool keepdims = false);

/// The Euclidean norm.
Expr norm(const Expr& x);
Expr norm(const Expr& x, const Axes& axes, bool keepdims = false);
/// This overload rejects an integer in place of `keepdims`, since NumPy's `ord` is not supported.
template <Integer T>
Expr norm(const Expr& x, const Axes& axes, T keepdims) = delete;

/// `log(sum(exp(x)))`, without overflow.
Expr logsumexp(const Expr& x);
Expr logsumexp(const Expr& x, const Axes& axes, bool keepdims = false);

/// `exp(x) / sum(exp(x))`, without overflow.
Expr softmax(const Expr& x, const Axes& axes = -1);

/// `log(softmax(x))`, without overflow or underflow.
Expr log_softmax(const Expr& x, const Axes& axes = -1);

}  // namespace muricea
#pragma GCC visibility pop
