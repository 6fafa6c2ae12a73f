#include "muricea/ops/formulas/softmax.h"

#include <limits>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/float_range.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The row maximum. Subtracting it does not change any result, so it needs no gradient.
Expr peak_of(const Expr& x, const Axes& axes) { return stop_gradient(max(x, axes, true)); }

// Computes x - peak, but gives 0 instead of NaN where both are +∞.
Expr below(const Expr& x, const Expr& peak) {
  const Expr shifted = x - peak;
  return refined(shifted, where(equal(x, kInfinity), 0, shifted));
}

// Computes Σ exp(shifted) - 1. The maxima are counted separately, since adding their 1 to the sum
// would round small terms away.
Expr beyond_one(const Expr& shifted, const Axes& axes) {
  const Expr is_peak = equal(shifted, 0);
  return sum(where(is_peak, 0, exp(shifted)), axes, true) +
         (sum(cast(is_peak, shifted.dtype()), axes, true) - 1);
}

// The derivatives of log-softmax. It takes the logits, and Σ exp(logits - peak) - 1 for each row.
struct LogSoftmaxVjp {
  static constexpr std::string_view kName = "log_softmax_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static std::string_view label() { return "log_softmax"; }

  static TensorType types(const Signature& in) {
    in.require_operands(3);
    const Shape& shape = in[0].shape();
    if (in.type(1) != in.type(0) || in[2].shape().rank() != shape.rank() ||
        in.broadcast(in[2].shape(), shape) != shape) {
      in.refuse<ShapeError>("it takes logits of the value's type, and a number for each row");
    }
    return in.type(0);
  }

  // The derivatives cancel for a class whose probability p is near 1, so for that class they are
  // rewritten in terms of the other classes. A row has at most one such class.
  struct Classes {
    Axes axes;
    Expr p;
    Expr is_likely;
    Expr one_minus_likely;

    Classes(const Expr& y, const Expr& rest)
        : axes(stretched_axes(rest.shape(), y.shape())),
          p(exp(y)),
          is_likely(y > -0.5),
          one_minus_likely(refined(of_others(p), rest / (1 + rest))) {}

    Expr of_others(const Expr& each) const { return sum(where(is_likely, 0, each), axes, true); }
  };

  // This is g - p · Σg.
  static Exprs vjp(const Pullback& pullback) {
    const Classes classes(pullback.result, pullback.operand(1));
    const Expr& g = pullback.gradient();
    const Expr total = sum(g, classes.axes, true);
    return {
        where(classes.is_likely, g * classes.one_minus_likely - classes.p * classes.of_others(g),
              g - unless_zero(total, classes.p * total)),
        {}};
  }

  // This is t - Σ p · t.
  static Exprs jvp(const Pushforward& pushforward) {
    const Classes classes(pushforward.result, pushforward.operand(1));
    const Expr t = pushforward.tangent();
    const Expr weighted = unless_zero(classes.p, classes.p * t);
    return {where(classes.is_likely, t * classes.one_minus_likely - classes.of_others(weighted),
                  t - sum(weighted, classes.axes, true))};
  }
};

// A row's exponentials, with those of the other classes summed apart from the target's. The loss
// and its slope are small when the target is likely, and this sum has them without cancellation.
struct TargetOdds {
  Expr shifted;
  Expr weights;
  Expr shifted_target;
  Expr others;
  /// Σ weights - 1.
  Expr rest;

  TargetOdds(const Expr& x, const Expr& is_target, const Axes& axes)
      : shifted(below(x, peak_of(x, axes))),
        weights(exp(shifted)),
        shifted_target(sum(by_cases(is_target, shifted, 0), axes, true)),
        others(sum(by_cases(is_target, 0, weights), axes, true)),
        rest(others + expm1(shifted_target)) {}
};

double length_of_rows(const Expr& x, const Expr& one_for_each_row) {
  return static_cast<double>(x.shape().count()) /
         static_cast<double>(one_for_each_row.shape().count());
}

// The derivatives of each row's cross-entropy. It takes the logits and the mask of the targets.
struct CrossEntropyVjp {
  double smoothing;

  static constexpr std::string_view kName = "cross_entropy_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static constexpr std::tuple kFields = {Field{"smoothing", &CrossEntropyVjp::smoothing}};
  static std::string_view label() { return "cross_entropy"; }

  static TensorType types(const Signature& in) {
    in.require_operands(3);
    const Shape& shape = in[1].shape();
    if (in.type(2) != TensorType{boolean, shape} || in[0].shape().rank() != shape.rank() ||
        in.broadcast(in[0].shape(), shape) != shape) {
      in.refuse<ShapeError>("it takes a number for each row, the logits, and a mask of them");
    }
    return in.type(0);
  }

  // This is softmax(x) minus the target's distribution.
  Expr slopes(const Expr& losses, const Expr& x, const Expr& is_target) const {
    const TargetOdds odds(x, is_target, stretched_axes(losses.shape(), x.shape()));
    Expr sharp = by_cases(is_target, -odds.others, odds.weights) * reciprocal(1 + odds.rest);
    if (smoothing == 0) return sharp;
    return sharp + smoothing * (cast(is_target, x.dtype()) - 1 / length_of_rows(x, losses));
  }

  Exprs vjp(const Pullback& pullback) const {
    const Expr& g = pullback.gradient();
    return {unless_zero(g, g * slopes(pullback.result, pullback.operand(), pullback.operand(1)),
                        pullback.gradients[0].masked),
            {}};
  }

  Exprs jvp(const Pushforward& pushforward) const {
    const Expr slope = slopes(pushforward.result, pushforward.operand(), pushforward.operand(1));
    return {sum_to(unless_zero(slope, slope * pushforward.tangent()), pushforward.result.shape())};
  }
};

}  // namespace

// Clamping +∞ to the largest float is enough here, and is cheaper than `below`.
Expr exp_below(const Expr& x, const Expr& peak) {
  const double most = float_range(x.dtype()).largest;
  return exp(refined(x, minimum(x, most)) - minimum(peak, most));
}

Expr row_softmax(const Expr& x, const Axes& axes) {
  if (x.shape().count() == 0) return exp(x);
  const Expr weights = exp_below(x, peak_of(x, axes));
  return weights / sum(weights, axes, true);
}

Expr row_log_softmax(const Expr& x, const Axes& axes) {
  if (x.shape().count() == 0) return exp(x);
  const Expr shifted = below(x, peak_of(x, axes));
  const Expr rest = beyond_one(shifted, axes);
  return apply_op(LogSoftmaxVjp{}, {shifted - log1p(rest), x, stop_gradient(rest)});
}

// A row of nothing but -∞ gives -∞, and gradients of 0.
Expr row_logsumexp(const Expr& x, const Axes& axes) {
  const Expr peak = peak_of(x, axes);
  const Expr is_void = equal(peak, -kInfinity);
  const Expr shift = where(is_void, 0, peak);
  const Expr shifted = below(x, shift);
  const Expr rest = beyond_one(shifted, axes);
  const Expr total = refined(sum(exp(shifted), axes, true), where(is_void, 1, 1 + rest));
  return refined(log(total), log1p(rest) + shift);
}

Expr row_cross_entropy(const Expr& x, const Expr& is_target, const Axes& axes, double smoothing) {
  if (x.shape().count() == 0) return sum(x, axes, true);
  const TargetOdds odds(x, is_target, axes);
  Expr expected = odds.shifted_target;
  if (smoothing != 0) {
    const Expr spread = sum(odds.shifted, axes, true) * (smoothing / length_of_rows(x, expected));
    expected = smoothing == 1 ? spread : (1 - smoothing) * expected + spread;
  }
  return apply_op(CrossEntropyVjp{smoothing}, {log1p(odds.rest) - expected, x, is_target});
}

}  // namespace muricea
