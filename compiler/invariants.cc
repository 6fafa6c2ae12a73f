#include "muricea/compiler/invariants.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Gathers and scatters are excluded, because each run has to throw their IndexError.
bool can_leave_the_run(const Node& node) {
  if (node.is_given()) return !node.is_input();
  return !node.is<op::Gather>() && !node.is<op::Scatter>() && !node.has_several_results() &&
         !node.is(Form::composite) && !node.op.traits().is_unique;
}

NodeTest is_none_of(std::span<const Expr> variables) {
  std::unordered_set<const VariableState*> states;
  for (const Expr& variable : variables) states.insert(state_of(variable).get());
  return [states = std::move(states)](const Node& node) {
    const auto* variable = node.as<op::Variable>();
    return variable == nullptr || !states.contains(variable->state.get());
  };
}

}  // namespace

Invariants::Invariants(std::span<const Expr> roots, std::span<const Expr> updated)
    : Invariants(roots, is_none_of(updated)) {}

Invariants::Invariants(std::span<const Expr> roots, const NodeTest& admits) {
  const std::vector<Expr> nodes = topological_order(roots);
  NodeMap<int> users;
  for (const Expr& root : roots) ++users[Node::of(root)];
  for (const Expr& x : nodes) {
    for (const Expr& operand : Node::of(x).operands) ++users[Node::of(operand)];
  }
  const auto is_invariant = [this](const Expr& x) { return contains(Node::of(x)); };
  for (const Expr& x : nodes) {
    const Node& node = Node::of(x);
    if (!std::ranges::all_of(node.operands, is_invariant) || !can_leave_the_run(node) ||
        !admits(node))
      continue;
    auto bytes = static_cast<double>(node.is_given() ? byte_size(node.dtype, node.shape) : 0);
    for (const Expr& operand : node.operands)
      bytes += source_bytes_[Node::of(operand)] / users[Node::of(operand)];
    source_bytes_[node] = bytes;
  }
}

bool Invariants::is_compact(const Node& node, double growth) const {
  const double* bytes = source_bytes_.find(node);
  if (bytes == nullptr || node.is_view() || node.operands.empty()) return false;
  return node.shape.count() <= kFewElements ||
         static_cast<double>(byte_size(node.dtype, node.shape)) <= growth * *bytes + 0.5;
}

std::vector<Expr> outermost(std::span<const Expr> roots, const NodeTest& is_chosen) {
  NodeSet seen;
  std::vector<Expr> found;
  std::vector<Expr> waiting(roots.begin(), roots.end());
  while (!waiting.empty()) {
    const Expr x = std::move(waiting.back());
    waiting.pop_back();
    const Node& node = Node::of(x);
    if (!seen.insert(node)) continue;
    if (is_chosen(node)) {
      found.push_back(x);
    } else {
      waiting.insert(waiting.end(), node.operands.begin(), node.operands.end());
    }
  }
  return found;
}

}  // namespace muricea
