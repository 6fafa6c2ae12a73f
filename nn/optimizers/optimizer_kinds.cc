// The rule of each optimiser.
#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/nn/optimizers/optimizer_rule.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"

namespace muricea::nn {
namespace {

void require_fraction(std::string_view kind, std::string_view setting, double value) {
  if (!is_fraction(value) || value == 1) {
    fail<Error>("{}: {} is {}, and has to be 0 or more and below 1", kind, setting, value);
  }
}

// Validates the options that optimisers share, and builds the rule.
template <class Options>
Rule make_rule(std::string_view kind, const Options& options, std::vector<std::string> moment_names,
               std::function<void(Move&)> apply) {
  not_negative(kind, "weight_decay", options.weight_decay);
  if constexpr (requires { options.eps; }) not_negative(kind, "eps", options.eps);
  if constexpr (requires { options.momentum; }) {
    if (not_negative(kind, "momentum", options.momentum) > 0) {
      moment_names.emplace_back("momentum_buffer");
    }
  }
  return {kind, options.name, options.learning_rate, std::move(moment_names), std::move(apply)};
}

Expr decayed_gradient(const Move& move, double decay) {
  return decay == 0 ? move.gradient : move.gradient + decay * move.parameter;
}

Expr with_momentum(Move& move, const Expr& direction, double momentum) {
  if (momentum == 0) return direction;
  return move.moments.back() = momentum * move.moments.back() + direction;
}

Expr moving_average(Expr& average, const Expr& x, double kept) {
  return average = kept * average + (1 - kept) * x;
}

void descend(Move& move, const Expr& direction) {
  move.parameter -= move.scalar(move.rate) * direction;
}

Rule sgd_rule(const SGDOptions& o) {
  if (o.nesterov && o.momentum == 0) throw Error("SGD: nesterov needs a momentum");
  return make_rule("SGD", o, {}, [o](Move& move) {
    const Expr g = decayed_gradient(move, o.weight_decay);
    const Expr velocity = with_momentum(move, g, o.momentum);
    descend(move, o.nesterov ? g + o.momentum * velocity : velocity);
  });
}

Rule adagrad_rule(const AdaGradOptions& o) {
  return make_rule("AdaGrad", o, {"sum"}, [o](Move& move) {
    const Expr g = decayed_gradient(move, o.weight_decay);
    move.moments[0] += square(g);
    descend(move, g / (sqrt(move.moments[0]) + o.eps));
  });
}

Rule rmsprop_rule(const RMSPropOptions& o) {
  require_fraction("RMSProp", "alpha", o.alpha);
  return make_rule("RMSProp", o, {"square_avg"}, [o](Move& move) {
    const Expr g = decayed_gradient(move, o.weight_decay);
    const Expr size = sqrt(moving_average(move.moments[0], square(g), o.alpha));
    descend(move, with_momentum(move, g / (size + o.eps), o.momentum));
  });
}

template <class Options>
Rule adam_rule(std::string_view kind, const Options& o, bool decoupled) {
  require_fraction(kind, "beta1", o.beta1);
  require_fraction(kind, "beta2", o.beta2);
  Rule rule = make_rule(kind, o, {"exp_avg", "exp_avg_sq"}, [o, decoupled](Move& move) {
    const Expr g = decayed_gradient(move, decoupled ? 0 : o.weight_decay);
    if (decoupled) move.parameter *= move.scalar(1 - move.rate * o.weight_decay);
    const Expr first = moving_average(move.moments[0], g, o.beta1);
    const Expr second = moving_average(move.moments[1], square(g), o.beta2);
    // Bias correction: these factors compensate for the averages starting at 0.
    move.rate /= 1 - pow(o.beta1, move.numbers);
    const Expr unbias = move.scalar(rsqrt(1 - pow(o.beta2, move.numbers)));
    descend(move, first / (sqrt(second) * unbias + o.eps));
  });
  rule.counts_steps = true;
  return rule;
}

// Both moments start as zeros, so the first step finds no curvature.
Rule barzilai_borwein_rule(const BarzilaiBorweinOptions& o) {
  Rule rule = make_rule("BarzilaiBorwein", o, {"last_step", "last_gradient"}, [o](Move& move) {
    const Expr before = move.parameter;
    move.moments[1] = decayed_gradient(move, o.weight_decay);
    descend(move, move.moments[1]);
    move.moments[0] = move.parameter - before;
  });
  rule.joint_rate = [o](std::span<const Move> moves) {
    // Near a minimum the squares would underflow in f32.
    Expr curvature = 0.0;
    Expr squares = 0.0;
    for (const Move& move : moves) {
      const Expr s = cast(move.moments[0], f64);
      const Expr y = cast(decayed_gradient(move, o.weight_decay) - move.moments[1], f64);
      curvature += sum(s * y);
      squares += sum(square(o.short_step ? y : s));
    }
    const Expr size = o.short_step ? curvature / squares : squares / curvature;
    return where((size > 0) & isfinite(size), size, moves[0].rate);
  };
  return rule;
}

}  // namespace

SGD::SGD(const std::vector<Variable>& parameters, const SGDOptions& options)
    : Optimizer(parameters, sgd_rule(options)) {}

AdaGrad::AdaGrad(const std::vector<Variable>& parameters, const AdaGradOptions& options)
    : Optimizer(parameters, adagrad_rule(options)) {}

RMSProp::RMSProp(const std::vector<Variable>& parameters, const RMSPropOptions& options)
    : Optimizer(parameters, rmsprop_rule(options)) {}

Adam::Adam(const std::vector<Variable>& parameters, const AdamOptions& options)
    : Optimizer(parameters, adam_rule("Adam", options, false)) {}

AdamW::AdamW(const std::vector<Variable>& parameters, const AdamWOptions& options)
    : Optimizer(parameters, adam_rule("AdamW", options, true)) {}

BarzilaiBorwein::BarzilaiBorwein(const std::vector<Variable>& parameters,
                                 const BarzilaiBorweinOptions& options)
    : Optimizer(parameters, barzilai_borwein_rule(options)) {}

}  // namespace muricea::nn
