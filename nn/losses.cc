#include "muricea/nn/losses.h"

#include <array>
#include <utility>

#include "muricea/graph/precise.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/softmax.h"
#include "muricea/ops/formulas/stable_forms.h"
#include "muricea/ops/formulas/statistics.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

// A class with target probability 0 adds nothing to the loss, even if its log-probability is -∞.
Expr weighted(const Expr& probability, const Expr& surprise) {
  return unless_zero(probability, probability * surprise);
}

// Converts both operands to the dtype in which the loss is computed. Their shapes must be equal,
// since broadcasting [n,1] with [n] would silently train on the wrong loss.
std::pair<Expr, Expr> paired(std::string_view name, const Expr& x, const Expr& targets) {
  const std::array operands = {x, targets};
  const Call call(name, operands);
  call.require_arithmetic(Domain::real);
  if (x.shape() != targets.shape()) call.refuse<ShapeError>("the shapes differ");
  const Expr wide = convert(widened(call, x), compute_dtype(x.dtype()));
  return {wide, convert(targets, wide.dtype())};
}

// Builds a one-hot mask in the logits' shape that is true at each item's target class.
Expr is_target(const Call& call, const Shape& logits, const Expr& targets, int class_axis) {
  Shape wanted;
  Axes order;
  for (int axis = 0; axis < logits.rank(); ++axis) {
    order.push_back(axis == class_axis ? logits.rank() - 1 : wanted.rank());
    if (axis != class_axis) wanted.push_back(logits[axis]);
  }
  if (targets.shape() != wanted) {
    call.refuse<ShapeError>("the classes lie along axis {}, so the targets have to be {}",
                            class_axis, wanted);
  }
  return transpose(class_masks(call, targets, logits[class_axis]), order);
}

Expr against_classes(const Call& call, const Expr& logits, const Expr& targets, int axis,
                     const CrossEntropyOptions& options) {
  if (targets.dtype() == boolean) call.refuse<TypeError>("classes are integers, not booleans");
  const Expr classes = cast(as_indices(targets), i64);
  const Expr counts = not_equal(classes, options.ignore_index);
  const Expr chosen = is_target(call, logits.shape(), where(counts, classes, 0), axis);
  const Expr of_all = row_cross_entropy(logits, chosen, axis, options.label_smoothing);
  const Expr losses = by_cases(counts, squeeze(of_all, axis), 0);
  if (options.reduction != Reduction::mean) return reduced(losses, options.reduction);
  // Unlike a sum of the losses, their mean cannot overflow.
  return mean(losses) * (classes.shape().count() / cast(sum(counts), losses.dtype()));
}

Expr against_probabilities(const Call& call, const Expr& logits, const Expr& targets, int axis,
                           const CrossEntropyOptions& options) {
  if (targets.shape() != logits.shape()) {
    call.refuse<ShapeError>(
        "float targets are probabilities, and need the logits' shape; cast "
        "classes to an integer type");
  }
  if (options.ignore_index >= 0) call.refuse<Error>("only integer targets can be ignored");
  Expr wanted = convert(targets, logits.dtype());
  if (const double share = options.label_smoothing; share != 0)
    wanted = (1 - share) * wanted + share / static_cast<double>(logits.shape()[axis]);
  return reduced(sum(weighted(wanted, -log_softmax(logits, axis)), axis), options.reduction);
}

Expr log_of_yes(const Expr& p) { return maximum(log(p), -100); }
Expr log_of_no(const Expr& p) { return maximum(log1p(-p), -100); }

// The derivatives of the binary cross-entropy of probabilities and targets. Differentiating the
// clamped logarithms instead would lose the gradient at probabilities 0 and 1.
struct BinaryCrossEntropyVjp {
  static constexpr std::string_view kName = "binary_cross_entropy_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static std::string_view label() { return "binary_cross_entropy"; }

  static TensorType types(const Signature& in) {
    in.require_operands(3);
    if (in.type(1) != in.type(0) || in.type(2) != in.type(0))
      in.refuse<ShapeError>("the types differ");
    return in.type(0);
  }

  static Expr by_probability(const Expr& d, const Expr& p, const Expr& target) {
    return d * (p - target) / maximum(p * (1 - p), 1e-12);
  }
  static Expr by_target(const Expr& d, const Expr& p) { return d * (log_of_no(p) - log_of_yes(p)); }

  static Exprs vjp(const Pullback& pullback) {
    const Expr& p = pullback.operand(0);
    const Expr& g = pullback.gradient();
    return {by_probability(g, p, pullback.operand(1)), by_target(g, p)};
  }

  static Exprs jvp(const Pushforward& pushforward) {
    const Expr& p = pushforward.operand(0);
    const Expr term = by_probability(pushforward.tangent(0), p, pushforward.operand(1));
    return {pushforward.has_tangent(1) ? term + by_target(pushforward.tangent(1), p) : term};
  }
};

}  // namespace

Expr cross_entropy(const Expr& logits, const Expr& targets, const CrossEntropyOptions& options) {
  const std::array operands = {logits, targets};
  const Call call("cross_entropy", operands);
  if (logits.shape().empty()) call.refuse<ShapeError>("the logits have no axis of classes");
  if (!is_fraction(options.label_smoothing))
    call.refuse<Error>("the label smoothing {} is not from 0 to 1", options.label_smoothing);
  const Expr wide = widened(call, logits);
  const int axis = logits.shape().rank() == 1 ? 0 : 1;
  return is_exact(targets.dtype()) ? against_classes(call, wide, targets, axis, options)
                                   : against_probabilities(call, wide, targets, axis, options);
}

Expr cross_entropy(const Expr& logits, const Expr& targets, Reduction reduction) {
  return cross_entropy(logits, targets, CrossEntropyOptions{.reduction = reduction});
}

Expr binary_cross_entropy(const Expr& probabilities, const Expr& targets, Reduction reduction) {
  const auto [p, t] = paired("binary_cross_entropy", probabilities, targets);
  const Expr losses = (t - 1) * log_of_no(p) - t * log_of_yes(p);
  // If p is a sigmoid, its logarithms and their gradients are computed stably from the logits, so
  // the special VJP is not needed.
  if (stable_logarithm(Node::of(log1p(-p)))) return reduced(losses, reduction);
  return reduced(apply_op(BinaryCrossEntropyVjp{}, {losses, p, t}), reduction);
}

Expr binary_cross_entropy_with_logits(const Expr& logits, const Expr& targets,
                                      Reduction reduction) {
  const auto [x, t] = paired("binary_cross_entropy_with_logits", logits, targets);
  return reduced(weighted(t, softplus(-x)) + weighted(1 - t, softplus(x)), reduction);
}

Expr mse_loss(const Expr& predictions, const Expr& targets, Reduction reduction) {
  const auto [x, t] = paired("mse_loss", predictions, targets);
  if (reduction != Reduction::mean) return reduced(square(x - t), reduction);
  return in_both_precisions(x - t, [](const Expr& errors) {
    return reshape(row_mean_square(errors, axis_range(0, errors.shape().rank())), {});
  });
}

}  // namespace muricea::nn
