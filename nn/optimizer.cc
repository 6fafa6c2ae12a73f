// What all optimisers share: their state, and a step over the parameters.
#include <algorithm>
#include <set>

#include "muricea/graph/describe.h"
#include "muricea/nn/optimizer_rule.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/named_by_caller.h"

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
    if (Node::is_absent(gradients[i])) continue;
    const Variable& parameter = parameters[i];
    if (gradients[i].shape() != parameter.shape()) {
      fail<ShapeError>("{}: the gradient of {} has the shape {}, not its own", rule.kind,
                       describe(parameter), gradients[i].shape());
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
  const std::vector<Expr> xs(parameters().begin(), parameters().end());
  const std::vector<Expr> gradients = grad_or_absent("minimize", loss, xs);
  if (std::ranges::all_of(gradients, Node::is_absent)) {
    Call("minimize", loss).refuse<Error>("no gradient passes from the loss to any parameter");
  }
  return step(gradients);
}

const std::vector<Variable>& Optimizer::parameters() const& { return parts().parameters; }

std::vector<Variable> Optimizer::state() const {
  std::vector<Variable> all = {parts().rate, parts().steps};
  for (const auto& own : parts().moments) all.insert(all.end(), own.begin(), own.end());
  return all;
}

const Variable& Optimizer::learning_rate() const& { return parts().rate; }

void Optimizer::set_learning_rate(double rate) const {
  parts().rate.assign(rate_tensor(parts().rule.kind, rate));
}

}  // namespace muricea::nn
