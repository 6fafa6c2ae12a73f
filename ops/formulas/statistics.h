// Means, variances and norms that are exact on constant rows, and overflow or underflow only if
// their results do. All take f32 or f64 and valid axes, and keep those axes with size 1.
#pragma once

#include "muricea/graph/expr.h"

namespace muricea {

/// `row_mean` and `row_norm` also accept complex values.
Expr row_mean(const Expr& x, const Axes& axes);
Expr row_norm(const Expr& x, const Axes& axes);

Expr row_mean_square(const Expr& x, const Axes& axes);
/// x / √(mean(x²) + eps), in x's shape. It is right even where the mean square overflows.
Expr rms_normalised(const Expr& x, const Axes& axes, double eps);

/// The mean and variance of each row, from the sums of its deviations from a centre. For f32 rows
/// that a second pass would read from memory again, that is their first value. Otherwise a first
/// pass finds it.
class Moments {
 public:
  /// `eps` is added to the variance in `standardised`.
  Moments(const Expr& x, const Axes& axes, double eps = 0);

  const Expr& mean() const { return mean_; }
  /// The biased variance, which divides by n and not by n - 1.
  const Expr& variance() const { return variance_; }
  /// √variance, which is right even where the variance overflows or underflows.
  const Expr& deviation() const { return deviation_; }
  /// (x - mean) / √(variance + eps), which is right even where the variance overflows.
  const Expr& standardised() const { return standardised_; }
  /// y / √(variance + eps), which is right there too.
  Expr over_deviation(const Expr& y) const;

 private:
  Expr mean_;
  Expr variance_;
  Expr deviation_;
  Expr standardised_;
  /// The product of these is 1 / √(variance + eps). The second is a power of two.
  Expr inverse_ = 1;
  Expr scale_ = 1;
};

}  // namespace muricea
