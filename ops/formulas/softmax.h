// Sums of exponentials that neither overflow nor lose a small term beside a large one. All take f32
// or f64 and valid axes, and keep those axes. Logits of +∞ share all the weight.
#pragma once

#include "muricea/graph/expr.h"

namespace muricea {

/// exp(x - peak), for a peak that is no smaller than x, and may be +∞.
Expr exp_below(const Expr& x, const Expr& peak);

Expr row_softmax(const Expr& x, const Axes& axes);
Expr row_log_softmax(const Expr& x, const Axes& axes);
/// The reduced axes must not be empty.
Expr row_logsumexp(const Expr& x, const Axes& axes);

/// Minus the log-softmax of each row's target, where `is_target` has x's shape and is true at most
/// once in a row. A share `smoothing` of the target's weight is spread over the whole row. The
/// value takes two passes over a row, and the gradient one more.
Expr row_cross_entropy(const Expr& x, const Expr& is_target, const Axes& axes, double smoothing);

}  // namespace muricea
