#include "muricea/ops/transforms/backward.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "muricea/graph/composite.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/stable_forms.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/transforms/gradient_sum.h"

namespace muricea {
namespace {

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops and composites
class Backward {
 public:
  Backward(std::string_view caller, std::span<const Expr> outputs, std::span<const Expr> xs,
           std::span<const Expr> boundary)
      : caller_(caller), is_boundary_(one_of(boundary)) {
    std::uint64_t oldest = Node::next_serial();
    for (const Expr& x : xs) {
      chosen_.try_emplace(&Node::of(x));
      oldest = std::min(oldest, Node::of(x).serial);
    }
    // Older nodes cannot depend on `xs`, so a gradient for a recent value needs only a short walk.
    const auto is_end = [&](const Node& node) {
      return node.serial <= oldest || is_boundary_(node);
    };
    for_each_node(outputs, is_end, [this](const Expr& x) { visit(x); });
  }

  void receive(const Expr& x, Gradient gradient) {
    if (Node::is_absent(gradient.value) || !needs_gradient(x)) return;
    if (gradient.value.dtype() == f16) gradient.value = cast(gradient.value, gradient_dtype(f16));
    pending_for(x).add(gradient);
  }

  void sweep() {
    for (const Expr& x : std::views::reverse(order_)) {
      const Node& node = Node::of(x);
      if (const auto results = of_results_.extract(&node))
        pass_through_results(x, results.mapped());
      auto received = pending_.extract(&node);
      if (received.empty()) continue;
      const Gradient gradient = std::move(received.mapped()).total(node.type());
      for (GradientSum* total : as_chosen(node)) total->add(gradient);
      if (passes_on(node)) pass_on(x, gradient);
    }
  }

  Expr gradient_of(const Expr& x) const {
    GradientSum sum = chosen_.at(&Node::of(x));
    if (sum.empty()) return {};
    return convert(std::move(sum).total(Node::of(x).type()).value, gradient_dtype(x.dtype()));
  }

 private:
  void visit(const Expr& x) {
    const Node& node = Node::of(x);
    if (carries_gradient(node) && passes_on(node)) {
      if (node.is(Form::composite) && !node.op->has_vjp()) use_expansion(node);
      use_stable_form(node);
    }
    const bool is_weight = node.is<op::Variable>() && chosen_.contains(&node);
    if (is_weight || is_bounded_by(node, is_bounded_)) bounded_.insert(node);
    enlist(x);
  }

  void enlist(const Expr& x) {
    const Node& node = Node::of(x);
    const bool is_chosen = !as_chosen(node).empty();
    if (!carries_gradient(node) || (!is_chosen && !passes_on(node))) return;
    order_.push_back(x);
    varying_.insert(node);
    // Each `take` and each x[i][j] creates its own views. Equal views share one gradient sum, so
    // that their partial gradients can be joined. Broadcasts are excluded, since it is cheaper for
    // each user to reduce its gradient immediately.
    if (node.is_view() && !node.is<op::Broadcast>() && !is_chosen && !is_boundary_(node))
      views_.add(x);
  }

  void use_expansion(const Node& composite) {
    const NodeTest is_old = older_than(Node::next_serial());
    const Exprs& results = detours_[composite] = inlined(composite);
    for_each_node(results, is_old, [&](const Expr& x) {
      if (!is_old(Node::of(x))) visit(x);
    });
  }

  // Routes the gradient through the node's stable form, unless the caller asked for the gradient of
  // a node that the stable form bypasses.
  void use_stable_form(const Node& node) {
    const NodeTest is_old = older_than(Node::next_serial());
    std::optional<StableForm> form = stable_logarithm(node);
    if (!form) form = squared_root(node);
    const auto is_wanted = [this](const Node* each) { return !as_chosen(*each).empty(); };
    if (!form || std::ranges::any_of(form->bypassed, is_wanted)) return;
    for_each_node({&form->value, 1}, is_old, [&](const Expr& x) {
      if (!is_old(Node::of(x))) enlist(x);
    });
    detours_[node] = {form->value};
  }

  bool is_varying(const Expr& x) const { return varying_.contains(Node::of(x)); }
  bool needs_gradient(const Expr& x) const { return is_varying(x) && x.shape().count() > 0; }
  GradientSum& pending_for(const Expr& x) { return pending_[&views_.first(Node::of(x))]; }

  bool passes_on(const Node& node) const {
    const auto varies = [this](const Expr& operand) { return is_varying(operand); };
    return !is_boundary_(node) && std::ranges::any_of(differentiated_operands(node), varies);
  }

  // Returns the requested totals that the node's gradient adds to: its own, and those of the nodes
  // that it is a named copy of. At the boundary, the enclosing sweep handles the latter.
  std::vector<GradientSum*> as_chosen(const Node& node) {
    std::vector<GradientSum*> totals;
    for (const Node* each = &node;; each = &Node::of(each->original)) {
      if (const auto found = chosen_.find(each); found != chosen_.end()) {
        totals.push_back(&found->second);
      }
      if (Node::is_absent(each->original) || is_boundary_(node)) return totals;
    }
  }

  void pass_on(const Expr& x, const Gradient& gradient) {
    const Node& node = Node::of(x);
    if (const Exprs* detour = detours_.find(node)) return receive(detour->front(), gradient);
    if (node.is<op::Slice>() || node.is<op::Gather>()) {
      return pending_for(node.operands[0]).add_part(x, gradient);
    }
    if (const auto* result = node.as<op::Result>()) {
      std::vector<GradientSum>& sums = of_results_[&node.operand(0)];
      sums.resize(node.operand(0).results.size());
      return sums[result->number].add(gradient);
    }
    Gradient own = gradient;
    // The VJPs of padding and windows copy the gradient, so it is narrowed as far as is safe.
    if (node.is(Form::annotation)) own.value = convert(own.value, gradient_dtype(node.dtype));
    apply_rule(x, {&own, 1});
  }

  void pass_through_results(const Expr& x, std::vector<GradientSum>& sums) {
    const Node& node = Node::of(x);
    std::vector<Gradient> gradients(sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      if (!sums[i].empty()) gradients[i] = std::move(sums[i]).total(node.results[i]);
    }
    const Exprs* detour = detours_.find(node);
    if (detour == nullptr) return apply_rule(x, gradients);
    for (std::size_t i = 0; i < gradients.size(); ++i) receive((*detour)[i], gradients[i]);
  }

  void apply_rule(const Expr& x, std::span<const Gradient> gradients) {
    const Node& node = Node::of(x);
    const std::span<const Expr> operands = differentiated_operands(node);
    const NodeTest varies = [this](const Node& each) { return varying_.contains(each); };
    const Exprs passed = node.op->vjp({caller_, x, gradients, varies, is_bounded_});
    Gradient below =
        node.has_several_results() ? below_several_results(node, gradients) : Gradient();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!needs_gradient(operands[i]) || Node::is_absent(passed.at(i))) continue;
      if (passed[i].shape() != operands[i].shape()) {
        fail<InternalError>("the derivative of {} gives {} for {}", formula(node),
                            describe(passed[i]), describe(operands[i]));
      }
      below.value = passed[i];
      receive(operands[i],
              node.has_several_results() ? below : guarded(node, i, gradients[0], passed[i]));
    }
  }

  std::string_view caller_;
  NodeTest is_boundary_;
  /// The requested nodes and the nodes that depend on them, in topological order.
  std::vector<Expr> order_;
  NodeSet varying_;
  NodeSet bounded_;
  NodeTest is_bounded_ = [this](const Node& node) { return bounded_.contains(node); };
  std::unordered_map<const Node*, GradientSum> chosen_;
  EqualNodes views_;
  /// The values that receive a node's gradients in its place: its expansion, or its stable form.
  NodeMap<Exprs> detours_;
  std::unordered_map<const Node*, GradientSum> pending_;
  /// For each node that has several results, what they have received.
  std::unordered_map<const Node*, std::vector<GradientSum>> of_results_;
};

}  // namespace

std::vector<Expr> sweep_back(std::string_view caller, std::span<const Expr> outputs,
                             std::span<const Gradient> output_gradients, std::span<const Expr> xs,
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
