#include "muricea/nn/normalization.h"

#include <limits>

#include "muricea/graph/graph.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/statistics.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

// The composites that subtract a mean take x, a weight and a bias first.
class NormOperands {
 public:
  explicit NormOperands(std::span<const Expr> operands)
      : x_(operands[0]), weight_(operands[1]), bias_(operands[2]) {}

  int rank() const { return x_.shape().rank(); }
  TensorType result_type() const { return {promote(x_.dtype(), weight_.dtype()), x_.shape()}; }
  /// The dtype in which the statistics are computed.
  DType wide_dtype() const { return compute_dtype(result_type().dtype); }
  Expr wide() const { return cast(x_, wide_dtype()); }

  Axes all_but_channels() const {
    Axes axes = axis_range(1, rank());
    axes[0] = 0;
    return axes;
  }

  Expr affine(const Expr& unit) const { return cast(unit * weight_ + bias_, result_type().dtype); }
  Expr affine_by_channel(const Expr& unit) const {
    return cast(unit * along_channels(weight_, rank()) + along_channels(bias_, rank()),
                result_type().dtype);
  }

 private:
  Expr x_;
  Expr weight_;
  Expr bias_;
};

void require_eps(std::string_view layer, double eps) {
  if (!(eps >= 0)) fail<Error>("{}: eps is {}, and has to be 0 or more", layer, eps);
}

NormOperands checked_operands(const Signature& in, std::size_t count, double eps) {
  in.require_operands(count);
  for (const Expr& x : in.operands()) require_floats(in, x);
  for (const Expr& x : in.operands().subspan(2)) {
    if (in.broadcast(x.shape(), in[1].shape()) != in[1].shape())
      in.refuse<ShapeError>("{} does not broadcast to the weight", x.shape());
  }
  require_eps(in.name(), eps);
  return NormOperands(in.operands());
}

void require_channels(const Signature& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() < 2 || in[1].shape() != Shape{shape[1]})
    in.refuse<ShapeError>("axis 1 has to hold {} channels", in[1].shape().count());
}

void require_last_axes(const Signature& in) {
  const int rank = in[0].shape().rank();
  const int first = rank - in[1].shape().rank();
  if (first < 0 || sub_shape(in[0].shape(), first, rank) != in[1].shape())
    in.refuse<ShapeError>("the last axes have to be {}", in[1].shape());
}

Axes axes_of_weight(const Expr& x, const Expr& weight) {
  return axis_range(x.shape().rank() - weight.shape().rank(), x.shape().rank());
}

NormOptions checked(std::string_view layer, const NormOptions& options) {
  require_eps(layer, options.eps);
  if (!is_fraction(options.momentum)) {
    fail<Error>("{}: the momentum {} is not from 0 to 1", layer, options.momentum);
  }
  return options;
}

std::int64_t dividing_groups(std::int64_t groups, std::int64_t channels) {
  if (positive_size("GroupNorm", "channels", channels) %
          positive_size("GroupNorm", "groups", groups) !=
      0) {
    fail<ShapeError>("GroupNorm: {} channels do not divide into {} groups", channels, groups);
  }
  return groups;
}

Shape checked(std::string_view layer, const Shape& shape) {
  check_shape(layer, shape);
  return shape;
}

double values_per_channel(const Shape& shape) {
  return static_cast<double>(shape.count()) / static_cast<double>(shape[1]);
}

// The results are the value, and each channel's mean and variance.
struct BatchNormTraining {
  double eps;

  static constexpr std::string_view kName = "batch_norm_training";
  static constexpr Traits kTraits = {.form = Form::composite, .is_bounded = true};
  static constexpr std::tuple kFields = {Field{"eps", &BatchNormTraining::eps}};
  static std::string_view label() { return "BatchNorm"; }

  std::vector<TensorType> types(const Signature& in) const {
    const NormOperands x = checked_operands(in, 3, eps);
    require_channels(in);
    if (!(values_per_channel(in[0].shape()) >= 2))
      in.refuse<ShapeError>("training needs more than one value for each channel");
    const TensorType statistic = {x.wide_dtype(), in[1].shape()};
    return {x.result_type(), statistic, statistic};
  }

  Exprs expand(const Exprs& operands) const {
    const NormOperands x(operands);
    const Moments batch(x.wide(), x.all_but_channels(), eps);
    return {x.affine_by_channel(batch.standardised()), reshape(batch.mean(), -1),
            reshape(batch.variance(), -1)};
  }

  // The gradients of the weight and the bias are the two sums that x's needs, so this takes two
  // passes over the batch where the expansion's gradient takes four.
  static bool shortcuts(const Node& /*node*/, const NodeTest& /*varies*/) { return true; }

  Exprs vjp(const Pullback& pullback) const {
    const Exprs& operands = pullback.node().operands;
    const NormOperands x(operands);
    const Moments batch(x.wide(), x.all_but_channels(), eps);
    const double count = values_per_channel(operands[0].shape());
    const auto by_channel = [&x](const Expr& each) { return along_channels(each, x.rank()); };
    const auto is_given = [&](int i) { return !Node::is_absent(pullback.gradients[i].value); };
    const auto guarded = [&](int i, const Expr& factor, const Expr& product) {
      const Gradient& received = pullback.gradients[i];
      return received.hides ? unless_zero(factor, product, received.masked) : product;
    };

    Exprs passed(operands.size());
    if (is_given(0)) {
      const Expr g = cast(pullback.gradient(), x.wide_dtype());
      const Expr& unit = batch.standardised();
      const Expr of_weight = sum(guarded(0, g, g * unit), x.all_but_channels());
      const Expr of_bias = sum(g, x.all_but_channels());
      const Expr slope = by_channel(of_weight / count);
      const Expr rest = g - by_channel(of_bias / count) - guarded(0, slope, slope * unit);
      passed = {guarded(0, rest, batch.over_deviation(rest * by_channel(operands[1]))), of_weight,
                sum_to(of_bias, operands[2].shape())};
    }
    for (const int i : {1, 2}) {
      if (!is_given(i)) continue;
      const Expr g = by_channel(pullback.gradients[i].value / count);
      const Expr term = i == 1 ? g : guarded(i, g, 2 * g * (x.wide() - batch.mean()));
      passed[0] = sum_of_terms(passed[0], broadcast_to(term, operands[0].shape()));
    }
    for (std::size_t i = 0; i < passed.size(); ++i) {
      if (!Node::is_absent(passed[i]))
        passed[i] = convert(passed[i], compute_dtype(operands[i].dtype()));
    }
    return passed;
  }
};

// The operands are x, the weight, the bias, and each channel's running mean and variance.
struct BatchNormEvaluation {
  double eps;

  static constexpr std::string_view kName = "batch_norm_evaluation";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"eps", &BatchNormEvaluation::eps}};
  static std::string_view label() { return "BatchNorm"; }

  TensorType types(const Signature& in) const {
    const NormOperands x = checked_operands(in, 5, eps);
    require_channels(in);
    return x.result_type();
  }

  Exprs expand(const Exprs& operands) const {
    const NormOperands x(operands);
    const Expr scale = along_channels(rsqrt(operands[4] + eps), x.rank());
    return {x.affine_by_channel((x.wide() - along_channels(operands[3], x.rank())) * scale)};
  }

  Exprs vmap(const Batching& batching) const { return batching.through_joined_rows(*this); }
};

// It normalises over the axes that the weight has.
struct LayerNormalization {
  double eps;

  static constexpr std::string_view kName = "layer_norm";
  static constexpr Traits kTraits = {.form = Form::composite, .is_bounded = true};
  static constexpr std::tuple kFields = {Field{"eps", &LayerNormalization::eps}};
  static std::string_view label() { return "LayerNorm"; }

  TensorType types(const Signature& in) const {
    const NormOperands x = checked_operands(in, 3, eps);
    require_last_axes(in);
    return x.result_type();
  }

  Exprs expand(const Exprs& operands) const {
    const NormOperands x(operands);
    const Axes axes = axes_of_weight(operands[0], operands[1]);
    return {x.affine(Moments(x.wide(), axes, eps).standardised())};
  }

  Exprs vmap(const Batching& batching) const {
    if (!batching.maps_only_the_first()) return {};
    return {apply_op(*this, batching.operands)};
  }
};

// The operands are x and the weight. It too normalises over the axes that the weight has.
struct RmsNormalization {
  double eps;

  static constexpr std::string_view kName = "rms_norm";
  static constexpr Traits kTraits = {.form = Form::composite, .is_bounded = true};
  static constexpr std::tuple kFields = {Field{"eps", &RmsNormalization::eps}};
  static std::string_view label() { return "RMSNorm"; }

  TensorType types(const Signature& in) const {
    in.require_operands(2);
    for (const Expr& x : in.operands()) require_floats(in, x);
    require_eps(in.name(), eps);
    require_last_axes(in);
    return {promote(in[0].dtype(), in[1].dtype()), in[0].shape()};
  }

  Exprs expand(const Exprs& operands) const {
    const Expr& x = operands[0];
    const Expr& weight = operands[1];
    const DType dtype = promote(x.dtype(), weight.dtype());
    const Expr unit = rms_normalised(cast(x, compute_dtype(dtype)), axes_of_weight(x, weight), eps);
    return {cast(unit * weight, dtype)};
  }

  Exprs vmap(const Batching& batching) const {
    if (!batching.maps_only_the_first()) return {};
    return {apply_op(*this, batching.operands)};
  }
};

struct GroupNormalization {
  std::int64_t groups;
  double eps;

  static constexpr std::string_view kName = "group_norm";
  static constexpr Traits kTraits = {.form = Form::composite, .is_bounded = true};
  static constexpr std::tuple kFields = {Field{"groups", &GroupNormalization::groups},
                                         Field{"eps", &GroupNormalization::eps}};
  static std::string_view label() { return "GroupNorm"; }

  TensorType types(const Signature& in) const {
    const NormOperands x = checked_operands(in, 3, eps);
    require_channels(in);
    dividing_groups(groups, in[0].shape()[1]);
    return x.result_type();
  }

  Exprs expand(const Exprs& operands) const {
    const NormOperands x(operands);
    const Shape& shape = operands[0].shape();
    const Shape grouped = {shape[0], groups, sub_shape(shape, 1, shape.rank()).count() / groups};
    const Moments moments(reshape(x.wide(), grouped), -1, eps);
    return {x.affine_by_channel(reshape(moments.standardised(), shape))};
  }

  Exprs vmap(const Batching& batching) const { return batching.through_joined_rows(*this); }
};

Expr normalize(const Op& op, const Exprs& operands) {
  const std::string layer = op->label();
  const Call call(layer, operands[0]);
  require_floats(call, operands[0]);
  return apply_op(op, as_they_meet(call, operands));
}

}  // namespace

BatchNorm::BatchNorm(const Module& module, std::int64_t channels, const NormOptions& options)
    : weight(module.parameter(
          "weight", ones(positive_size("BatchNorm", "channels", channels), module.dtype()))),
      bias(module.parameter("bias", zeros(channels, module.dtype()))),
      running_mean(module.buffer("running_mean", zeros(channels, compute_dtype(module.dtype())))),
      running_var(module.buffer("running_var", ones(channels, compute_dtype(module.dtype())))),
      num_batches_tracked(module.buffer("num_batches_tracked", zeros({}, i64))),
      options(checked("BatchNorm", options)) {
  // Many published checkpoints lack this counter, so it is optional when loading.
  state_of(num_batches_tracked)->set_stand_in({});
}

Expr BatchNorm::operator()(const Expr& x, Context& context) const {
  if (context.mode() == Mode::evaluation) {
    return normalize(BatchNormEvaluation{options.eps},
                     {x, weight, bias, running_mean, running_var});
  }

  const Exprs results = results_of(normalize(BatchNormTraining{options.eps}, {x, weight, bias}));
  const double count = values_per_channel(x.shape());
  const auto updates_from = [&](const auto& value_of) {
    const auto blended = [&](const Variable& running, const Expr& value) {
      const Expr blend = (1 - options.momentum) * value_of(running) + options.momentum * value;
      return Update{running, cast(blend, running.dtype())};
    };
    return std::vector<Update>{blended(running_mean, results[1]),
                               blended(running_var, results[2] * (count / (count - 1))),
                               {num_batches_tracked, value_of(num_batches_tracked) + 1}};
  };
  // The updates given to the Context build on its earlier ones. The updates attached to the result
  // read the Variables directly, because a Graph chains attached updates itself.
  context.update(updates_from([&context](const Variable& each) { return context.latest(each); }));
  return with_updates(results[0], updates_from([](const Variable& each) { return Expr(each); }));
}

LayerNorm::LayerNorm(const Module& module, const Shape& shape, const NormOptions& options)
    : weight(module.parameter("weight", ones(checked("LayerNorm", shape), module.dtype()))),
      bias(module.parameter("bias", zeros(shape, module.dtype()))),
      options(checked("LayerNorm", options)) {}

Expr LayerNorm::operator()(const Expr& x) const {
  return normalize(LayerNormalization{options.eps}, {x, weight, bias});
}

RMSNorm::RMSNorm(const Module& module, const Shape& shape, const RMSNormOptions& options)
    : weight(module.parameter("weight", ones(checked("RMSNorm", shape), module.dtype()))),
      options(options) {
  require_eps("RMSNorm", options.eps.value_or(0));
}

Expr RMSNorm::operator()(const Expr& x) const {
  require_floats(Call("RMSNorm", x), x);
  const double epsilon = common_dtype(Exprs{x, weight}) == f64
                             ? std::numeric_limits<double>::epsilon()
                             : std::numeric_limits<float>::epsilon();
  return normalize(RmsNormalization{options.eps.value_or(epsilon)}, {x, weight});
}

GroupNorm::GroupNorm(const Module& module, std::int64_t groups, std::int64_t channels,
                     const NormOptions& options)
    : groups(dividing_groups(groups, channels)),
      weight(module.parameter("weight", ones(channels, module.dtype()))),
      bias(module.parameter("bias", zeros(channels, module.dtype()))),
      options(checked("GroupNorm", options)) {}

Expr GroupNorm::operator()(const Expr& x) const {
  return normalize(GroupNormalization{groups, options.eps}, {x, weight, bias});
}

}  // namespace muricea::nn
