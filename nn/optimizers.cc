#include "muricea/nn/optimizers.h"

#include <cmath>
#include <set>

#include "muricea/graph/describe.h"
#include "muricea/nn/optimizer_rule.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"

namespace muricea::nn {
namespace {

Tensor rate_tensor(std::string_view kind, double rate) {
  return tensor<double>({}, {not_negative(kind, "the learning rate", rate)});
}

void check_parameters(std::string_view kind, const std::vector<Variable>& parameters) {
  if (parameters.empty()) {
    fail<Error>("{}: there are no parameters; make the layers before the optimiser", kind);
  }
  std::set<const Node*> seen;
  for (const Expr parameter : parameters) {
    const Call call(kind, parameter);
    require_floats(call, parameter);
    if (!seen.insert(&Node::of(parameter)).second) call.refuse<Error>("it is listed twice");
  }
}

}  // namespace

double not_negative(std::string_view caller, std::string_view setting, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail<Error>("{}: {} is {}, and has to be finite and 0 or more", caller, setting, value);
  }
  return value;
}

Expr Move::scalar(const Expr& x) const { return cast(x, parameter.dtype()); }

struct Optimizer::Parts {
  Rule rule;
  std::vector<Variable> parameters;
  Variable rate;
  Variable steps;
  /// For each parameter.
  std::vector<std::vector<Variable>> moments = {};
};

Optimizer::Optimizer(const std::vector<Variable>& parameters, const Rule& rule) {
  check_parameters(rule.kind, parameters);
  Parts parts{rule, parameters,
              Variable(rate_tensor(rule.kind, rule.learning_rate), rule.name + ".learning_rate"),
              Variable(tensor(i64, {}), rule.name + ".step")};
  for (const Variable& parameter : parameters) {
    const std::string owner =
        parameter.name().empty() ? std::to_string(parts.moments.size()) : parameter.name();
    std::vector<Variable>& own = parts.moments.emplace_back();
    for (const std::string& moment : rule.moment_names) {
      own.emplace_back(tensor(compute_dtype(parameter.dtype()), parameter.shape()),
                       format("{}.{}.{}", rule.name, owner, moment));
    }
  }
  parts_ = std::make_shared<Parts>(std::move(parts));
}

const Optimizer::Parts& Optimizer::parts() const {
  if (!parts_) throw Error("an Optimizer is used that was moved from");
  return *parts_;
}

std::vector<Update> Optimizer::step(const std::vector<Expr>& gradients) const {
  const auto& [rule, parameters, rate, steps, moments] = parts();
  if (gradients.size() != parameters.size()) {
    fail<ShapeError>("{}: the parameters number {}, and the gradients {}", rule.kind,
                     parameters.size(), gradients.size());
  }
  const Expr number = steps + 1;
  std::vector<Update> updates = {{steps, number}};
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Variable& parameter = parameters[i];
    if (gradients[i].shape() != parameter.shape()) {
      fail<ShapeError>("{}: the gradient of {} has the shape {}", rule.kind, describe(parameter),
                       gradients[i].shape());
    }
    const DType wide = compute_dtype(parameter.dtype());
    Move move{cast(parameter, wide),
              cast(gradients[i], wide),
              {moments[i].begin(), moments[i].end()},
              rate,
              cast(number, f64)};
    rule.apply(move);
    for (std::size_t m = 0; m < moments[i].size(); ++m) {
      updates.push_back({moments[i][m], move.moments[m]});
    }
    updates.push_back({parameter, cast(move.parameter, parameter.dtype())});
  }
  return updates;
}

std::vector<Update> Optimizer::minimize(const Expr& loss) const {
  return step(grad(loss, parameters()));
}

const std::vector<Variable>& Optimizer::parameters() const { return parts().parameters; }

std::vector<Variable> Optimizer::state() const {
  std::vector<Variable> all = {parts().rate, parts().steps};
  for (const auto& own : parts().moments) all.insert(all.end(), own.begin(), own.end());
  return all;
}

const Variable& Optimizer::learning_rate() const { return parts().rate; }

void Optimizer::set_learning_rate(double rate) const {
  parts().rate.assign(rate_tensor(parts().rule.kind, rate));
}

std::vector<Expr> clip_grad_norm(const std::vector<Expr>& gradients, double limit) {
  not_negative("clip_grad_norm", "the limit", limit);
  // In f64 the squares of a gradient that has exploded do not overflow.
  Expr squares = 0.0;
  for (const Expr& g : gradients) {
    require_floats(Call("clip_grad_norm", g), g);
    squares += sum(square(cast(g, f64)));
  }
  const Expr factor = minimum(limit / (sqrt(squares) + 1e-6), 1);
  std::vector<Expr> clipped;
  clipped.reserve(gradients.size());
  for (const Expr& g : gradients) {
    clipped.push_back(cast(g * cast(factor, compute_dtype(g.dtype())), g.dtype()));
  }
  return clipped;
}

std::vector<Expr> clip_grad_value(const std::vector<Expr>& gradients, double limit) {
  not_negative("clip_grad_value", "the limit", limit);
  std::vector<Expr> clipped;
  clipped.reserve(gradients.size());
  for (const Expr& g : gradients) clipped.push_back(clip(g, -limit, limit));
  return clipped;
}

}  // namespace muricea::nn
