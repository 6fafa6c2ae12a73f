#include "muricea/ops/backward.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "muricea/graph/loop.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/derivatives.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/loop_adjoint.h"

namespace muricea {
namespace {

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
class Backward {
 public:
  Backward(std::string_view caller, std::span<const Expr> outputs, std::span<const Expr> xs,
           std::span<const Expr> boundary)
      : caller_(caller), is_boundary_(one_of(boundary)) {
    order_ = topological_order(outputs, is_boundary_);
    for (const Expr& x : xs) chosen_.try_emplace(&Node::of(x));
    for (const Expr& x : order_) {
      const Node& node = Node::of(x);
      if (carries_gradient(node) && (!as_chosen(node).empty() || passes_on(node))) {
        varying_.insert(node);
      }
    }
  }

  void receive(const Expr& x, const Expr& gradient) {
    if (Node::is_absent(gradient) || !is_varying(x) || x.shape().count() == 0) return;
    accumulate(pending_[&Node::of(x)], gradient);
  }

  void sweep() {
    for (const Expr& x : std::views::reverse(order_)) {
      const Node& node = Node::of(x);
      if (const auto loop = of_loops_.extract(&node)) pass_through_loop(node, loop.mapped());
      const auto received = pending_.extract(&node);
      if (received.empty()) continue;
      for (Expr* total : as_chosen(node)) accumulate(*total, received.mapped());
      if (passes_on(node)) pass_on(x, received.mapped());
    }
  }

  const Expr& gradient_of(const Expr& x) const { return chosen_.at(&Node::of(x)); }

 private:
  static void accumulate(Expr& total, const Expr& more) {
    total = Node::is_absent(total) ? more : total + more;
  }

  bool is_varying(const Expr& x) const { return varying_.contains(Node::of(x)); }

  bool passes_on(const Node& node) const {
    const auto varies = [this](const Expr& operand) { return is_varying(operand); };
    return !is_boundary_(node) && std::ranges::any_of(differentiated_operands(node), varies);
  }

  // The totals that the node's gradient counts towards: its own, and its originals'. At the
  // boundary, those are left to the sweep outside.
  std::vector<Expr*> as_chosen(const Node& node) {
    std::vector<Expr*> totals;
    for (const Node* each = &node;; each = &Node::of(each->original)) {
      if (const auto found = chosen_.find(each); found != chosen_.end()) {
        totals.push_back(&found->second);
      }
      if (Node::is_absent(each->original) || is_boundary_(node)) return totals;
    }
  }

  void pass_on(const Expr& x, const Expr& gradient) {
    const Node& node = Node::of(x);
    if (const auto* result = node.as<op::LoopResult>()) {
      std::vector<Expr>& gradients = of_loops_[&node.operand(0)];
      gradients.resize(node.operand(0).as<op::Loop>()->body->results().size());
      accumulate(gradients[result->number], gradient);
      return;
    }
    const std::span<const Expr> operands = differentiated_operands(node);
    const std::vector<Expr> gradients = operand_gradients(caller_, x, gradient);
    for (std::size_t i = 0; i < operands.size(); ++i) receive(operands[i], gradients[i]);
  }

  void pass_through_loop(const Node& loop, std::span<const Expr> result_gradients) {
    std::vector<bool> wanted;
    wanted.reserve(loop.operands.size());
    for (const Expr& operand : loop.operands) wanted.push_back(is_varying(operand));
    const std::vector<Expr> gradients = loop_gradients(caller_, loop, result_gradients, wanted);
    for (std::size_t i = 0; i < gradients.size(); ++i) receive(loop.operands[i], gradients[i]);
  }

  std::string_view caller_;
  NodeTest is_boundary_;
  std::vector<Expr> order_;
  std::unordered_map<const Node*, Expr> chosen_;
  NodeSet varying_;
  std::unordered_map<const Node*, Expr> pending_;
  /// The gradients of each loop's results.
  std::unordered_map<const Node*, std::vector<Expr>> of_loops_;
};

}  // namespace

std::vector<Expr> sweep_back(std::string_view caller, std::span<const Expr> outputs,
                             std::span<const Expr> output_gradients, std::span<const Expr> xs,
                             std::span<const Expr> boundary) {
  Backward pass(caller, outputs, xs, boundary);
  for (std::size_t i = 0; i < outputs.size(); ++i) pass.receive(outputs[i], output_gradients[i]);
  pass.sweep();
  std::vector<Expr> gradients;
  gradients.reserve(xs.size());
  for (const Expr& x : xs) gradients.push_back(pass.gradient_of(x));
  return gradients;
}
// NOLINTEND(misc-no-recursion)

}  // namespace muricea
