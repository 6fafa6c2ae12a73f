#include "muricea/api/deferred_draws.h"

#include <algorithm>
#include <vector>

#include "muricea/api/machine_state.h"
#include "muricea/compiler/passes/draws.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/graph/unwrap.h"

namespace muricea {
namespace {

// Whether nobody could tell when x is evaluated: it cannot fail, has no effect, and reads nothing
// that could change, apart from the generators.
bool is_arithmetic_on_draws(const Expr& x) {
  const std::vector<Expr> nodes = topological_order({&x, 1});
  NodeSet generators;
  for (const Expr& each : nodes) {
    if (Node::of(each).is<op::Draw>()) generators.insert(Node::of(each).operand(0));
  }
  return std::ranges::all_of(nodes, [&generators](const Expr& each) {
    const Node& node = Node::of(each);
    return node.is_view() || node.is<op::Elementwise>() || node.is<op::Cast>() ||
           node.is<op::Literal>() || node.is<op::Range>() || node.is<op::Philox>() ||
           node.is<op::Draw>() || node.is(Form::annotation) || generators.contains(node);
  });
}

}  // namespace

std::optional<Expr> reserve_draws(const Expr& x) {
  // Fewer values take less time to draw than the reservation does.
  constexpr std::int64_t kLeastElements = 1 << 14;
  const Node& node = Node::of(x);
  if (node.shape.count() < kLeastElements || !node.is_or_depends_on<op::Draw>() ||
      node.updates_beneath || !is_arithmetic_on_draws(x)) {
    return std::nullopt;
  }
  std::vector<Expr> roots = without_derivatives({&x, 1});
  std::vector<Expr> generators;
  number_draws(roots, generators);

  // One run reads the states and advances them, so no other thread can draw in between.
  std::vector<Update> advances;
  for (const Variable& state : Graph({}, generators).variables()) {
    const auto place = std::ranges::find(generators, state_of(state), state_of);
    advances.push_back({state, roots[1 + (place - generators.begin())]});
  }
  std::vector<Expr> states;
  for (const Tensor& state :
       MachineState::make(Graph({}, generators, advances), {}, {.expected_runs = 1}).run()) {
    states.emplace_back(host_copy(state));
  }
  return substitute({roots.data(), 1}, generators, states)[0];
}

}  // namespace muricea
