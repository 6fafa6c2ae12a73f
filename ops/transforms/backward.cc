#include "muricea/ops/transforms/backward.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/transforms/gradient_sum.h"
#include "muricea/ops/transforms/recomputation.h"
#include "muricea/ops/transforms/varying_nodes.h"

namespace muricea {
namespace {

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops and composites
class Backward {
 public:
  Backward(std::string_view caller, std::span<const Expr> outputs, std::span<const Expr> xs,
           std::span<const Expr> boundary, const RowSink* rows)
      : caller_(caller),
        rows_(rows),
        is_chosen_(one_of(xs)),
        varying_(DerivativeMode::reverse, outputs, xs, boundary,
                 [this](const Node& node) { note_if_bounded(node); }) {
    // Each `take` and each x[i][j] creates its own views. Equal views share one gradient sum, so
    // that their partial gradients can be joined. Broadcasts are excluded, since it is cheaper for
    // each user to reduce its gradient immediately.
    for (const Expr& x : varying_.order()) {
      const Node& node = Node::of(x);
      meets_recompute_ = meets_recompute_ || node.is<Recompute>();
      if (node.is_view() && !node.is<op::Broadcast>() && varying_.chosen_as(node).empty() &&
          !varying_.is_boundary()(node))
        views_.add(x);
    }
  }

  void receive(const Expr& x, Gradient gradient) {
    if (Node::is_absent(gradient.value) || !needs_gradient(x)) return;
    if (gradient.value.dtype() == f16) gradient.value = cast(gradient.value, gradient_dtype(f16));
    pending_for(x).add(gradient);
    if (meets_recompute_) recent_.emplace_back(&views_.first(Node::of(x)), gradient.value);
  }

  void sweep() {
    for (const Expr& x : std::views::reverse(varying_.order())) {
      const Node& node = Node::of(x);
      if (const auto results = of_results_.extract(&node))
        pass_through_results(x, results.mapped());
      auto received = pending_.extract(&node);
      if (received.empty()) continue;
      const Gradient gradient = std::move(received.mapped()).total(node.type());
      for (const Node* chosen : varying_.chosen_as(node)) totals_[chosen].add(gradient);
      if (varying_.passes_on(node)) pass_on(x, gradient);
    }
  }

  Exprs gradients_of(std::span<const Expr> xs) {
    Exprs gradients;
    gradients.reserve(xs.size());
    for (const Expr& x : xs) {
      GradientSum sum = totals_[&Node::of(x)];
      gradients.push_back(sum.empty() ? Expr()
                                      : convert(std::move(sum).total(Node::of(x).type()).value,
                                                gradient_dtype(x.dtype())));
    }
    return with_recomputed_values(gradients, recomputed_, since_, varying_.is_boundary());
  }

 private:
  void note_if_bounded(const Node& node) {
    const bool is_weight = node.is<op::Variable>() && is_chosen_(node);
    if (is_weight || is_bounded_by(node, is_bounded_)) bounded_.insert(node);
  }

  bool needs_gradient(const Expr& x) const {
    return varying_.contains(Node::of(x)) && x.shape().count() > 0;
  }
  GradientSum& pending_for(const Expr& x) { return pending_[&views_.first(Node::of(x))]; }

  void pass_on(const Expr& x, const Gradient& gradient) {
    const Node& node = Node::of(x);
    if (const Exprs* detour = varying_.detour(node)) return receive(detour->front(), gradient);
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
    if (node.is<Recompute>()) note_recomputed(x, gradients);
    const Exprs* detour = varying_.detour(node);
    if (detour == nullptr) return apply_rule(x, gradients);
    for (std::size_t i = 0; i < gradients.size(); ++i) receive((*detour)[i], gradients[i]);
  }

  // The call also waits for the gradients of later weights. Otherwise those could be computed last,
  // and keep all that they read alive until then.
  void note_recomputed(const Expr& call, std::span<const Gradient> incoming) {
    Exprs earlier;
    for (const Gradient& gradient : incoming) {
      if (!Node::is_absent(gradient.value)) earlier.push_back(gradient.value);
    }
    for (const auto& [target, gradient] : std::exchange(recent_, {})) {
      if (pending_.contains(target) || is_chosen_(*target)) earlier.push_back(gradient);
    }
    recomputed_.push_back({call, std::move(earlier)});
  }

  void apply_rule(const Expr& x, std::span<const Gradient> gradients) {
    const Node& node = Node::of(x);
    const std::span<const Expr> operands = differentiated_operands(node);
    const NodeTest varies = [this](const Node& each) { return varying_.contains(each); };
    const Exprs passed = node.op->vjp({caller_, x, gradients, varies, is_bounded_, rows_});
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
  const RowSink* rows_;
  std::uint64_t since_ = Node::next_serial();
  NodeTest is_chosen_;
  NodeSet bounded_;
  NodeTest is_bounded_ = [this](const Node& node) { return bounded_.contains(node); };
  VaryingNodes varying_;
  EqualNodes views_;
  /// The gradients of the chosen nodes.
  std::unordered_map<const Node*, GradientSum> totals_;
  std::unordered_map<const Node*, GradientSum> pending_;
  /// For each node that has several results, what they have received.
  std::unordered_map<const Node*, std::vector<GradientSum>> of_results_;
  bool meets_recompute_ = false;
  std::vector<RecomputedCall> recomputed_;
  /// What each node has received since the last of those calls.
  std::vector<std::pair<const Node*, Expr>> recent_;
};

}  // namespace

std::vector<Expr> sweep_back(std::string_view caller, std::span<const Expr> outputs,
                             std::span<const Gradient> output_gradients, std::span<const Expr> xs,
                             std::span<const Expr> boundary, const RowSink* rows) {
  Backward pass(caller, outputs, xs, boundary, rows);
  for (std::size_t i = 0; i < outputs.size(); ++i) pass.receive(outputs[i], output_gradients[i]);
  pass.sweep();
  return pass.gradients_of(xs);
}
// NOLINTEND(misc-no-recursion)

}  // namespace muricea
