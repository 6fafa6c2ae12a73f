// What all optimisers share: their state, and a step over the parameters.
#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/nn/optimizers/optimizer_rule.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/named_by_caller.h"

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

Slots make_slots(const Rule& rule, const Variable& parameter, const std::string& owner) {
  const auto make = [&](DType dtype, const Shape& shape, std::string_view slot) {
    return Variable(tensor(dtype, shape), format("{}.{}.{}", rule.name, owner, slot));
  };
  Slots slots;
  for (const std::string& moment : rule.moment_names) {
    slots.moments.push_back(make(compute_dtype(parameter.dtype()), parameter.shape(), moment));
  }
  // These fallbacks load checkpoints that have one step count for all parameters, or no master
  // copies.
  if (rule.counts_steps) {
    state_of(slots.steps.emplace(make(i64, {}, "step")))->set_stand_in({rule.name + ".step"});
  }
  if (is_half(parameter.dtype())) {
    state_of(slots.master.emplace(make(f32, parameter.shape(), "master")))->set_stand_in({});
  }
  return slots;
}

// Returns the f32 master copy wherever it still rounds to the parameter. Elsewhere the parameter
// was changed from outside, or this is the first step, so the parameter is used instead.
Expr exact_value(const Variable& parameter, const std::optional<Variable>& master) {
  if (!master) return parameter;
  return where(equal(cast(*master, parameter.dtype()), parameter), *master, parameter);
}

}  // namespace

struct Optimizer::Parts {
  Rule rule;
  std::vector<Variable> parameters;
  Variable rate;
  Variable steps;
  /// The optimiser's state for each parameter.
  std::vector<Slots> slots = {};
};

Optimizer::Optimizer(const std::vector<Variable>& parameters, const Rule& rule) {
  check_parameters(rule.kind, parameters);
  Parts parts{rule, parameters,
              Variable(rate_tensor(rule.kind, rule.learning_rate), rule.name + ".learning_rate"),
              Variable(tensor(i64, {}), rule.name + ".step")};
  for (const Variable& parameter : parameters) {
    const std::string owner =
        parameter.name().empty() ? std::to_string(parts.slots.size()) : parameter.name();
    parts.slots.push_back(make_slots(rule, parameter, owner));
  }
  parts_ = std::make_shared<Parts>(std::move(parts));
}

const Optimizer::Parts& Optimizer::parts() const {
  if (!parts_) throw Error("an Optimizer is used that was moved from");
  return *parts_;
}

std::vector<Update> Optimizer::step(const std::vector<Expr>& gradients) const {
  const auto& [rule, parameters, rate, steps, slots] = parts();
  if (gradients.size() != parameters.size()) {
    fail<ShapeError>("{}: the parameters number {}, and the gradients {}", rule.kind,
                     parameters.size(), gradients.size());
  }
  std::vector<Update> updates = {{steps, steps + 1}};
  std::vector<std::size_t> moving;
  std::vector<Expr> counts;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (Node::is_absent(gradients[i])) continue;
    if (gradients[i].shape() != parameters[i].shape()) {
      fail<ShapeError>("{}: the gradient of {} has the shape {}, not its own", rule.kind,
                       describe(parameters[i]), gradients[i].shape());
    }
    moving.push_back(i);
    if (const std::optional<Variable>& count = slots[i].steps) {
      counts.push_back(*count);
      updates.push_back({*count, *count + 1});
    }
  }
  const Expr numbers = counts.empty() ? Expr() : cast(stack(counts) + 1, f64);

  std::vector<Move> moves;
  moves.reserve(moving.size());
  for (const std::size_t i : moving) {
    const auto& [moments, count, master] = slots[i];
    const Expr value = exact_value(parameters[i], master);
    moves.push_back({value,
                     cast(gradients[i], value.dtype()),
                     {moments.begin(), moments.end()},
                     rate,
                     numbers,
                     std::ssize(moves)});
  }
  const Expr step_rate = rule.joint_rate && !moves.empty() ? rule.joint_rate(moves) : Expr(rate);

  for (Move& move : moves) {
    const std::size_t i = moving[move.place];
    const auto& [moments, count, master] = slots[i];
    move.rate = step_rate;
    rule.apply(move);
    for (std::size_t m = 0; m < moments.size(); ++m)
      updates.push_back({moments[m], move.moments[m]});
    if (master) updates.push_back({*master, move.parameter});
    updates.push_back({parameters[i], cast(move.parameter, parameters[i].dtype())});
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
  for (const Slots& own : parts().slots)
    all.insert(all.end(), own.moments.begin(), own.moments.end());
  for (const Slots& own : parts().slots) {
    if (own.steps) all.push_back(*own.steps);
    if (own.master) all.push_back(*own.master);
  }
  return all;
}

const Variable& Optimizer::learning_rate() const& { return parts().rate; }

void Optimizer::set_learning_rate(double rate) const {
  parts().rate.assign(rate_tensor(parts().rule.kind, rate));
}

}  // namespace muricea::nn
