// `eval`, and the other functions that build a Machine for a single run.
#include <string_view>
#include <utility>

#include "muricea/api/deferred_draws.h"
#include "muricea/api/machine_state.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

std::vector<Tensor> eval_for(std::string_view caller, const std::vector<Expr>& xs,
                             const Options& options) {
  for (const Expr& x : topological_order(xs)) {
    require_no_parameter(caller, Node::of(x));
    if (Node::of(x).is_input()) {
      fail<Error>("{}: the input {} has no value; put it in a Graph, and run that", caller,
                  describe(x));
    }
  }
  return MachineState::make(Graph({}, xs), options, {.expected_runs = 1}).run();
}

std::shared_ptr<VariableState> state_starting_as(const Expr& value, std::string name) {
  const std::optional<Expr> reserved = reserve_draws(value);
  const auto compute = [x = reserved.value_or(value)] {
    return host_copy(eval_for("Variable", {x}, {})[0]);
  };
  if (!reserved) return std::make_shared<VariableState>(compute(), std::move(name));
  return std::make_shared<VariableState>(Node::of(value).type(), compute, std::move(name));
}

}  // namespace

Tensor eval(const Expr& x, const Options& options) { return eval(std::vector{x}, options)[0]; }

std::vector<Tensor> eval(const std::vector<Expr>& xs, const Options& options) {
  return eval_for("eval", xs, options);
}

std::vector<Tensor> eval(std::initializer_list<Expr> xs, const Options& options) {
  return eval_for("eval", xs, options);
}

// These two members of Variable are defined here because they run a graph, which graph/ cannot do.
Variable::Variable(const Expr& value, std::string name)
    : node_(variable_node(state_starting_as(value, std::move(name)))) {}

void Variable::assign(const Expr& value) const {
  assign(eval_for("assign", {yielding_to(value, dtype())}, {})[0]);
}

}  // namespace muricea
