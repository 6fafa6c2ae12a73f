#include "muricea/ops/transforms/varying_nodes.h"

#include <algorithm>
#include <utility>

#include "muricea/graph/composite.h"
#include "muricea/ops/attention/written_out.h"
#include "muricea/ops/formulas/stable_forms.h"
#include "muricea/ops/support/pullback.h"

namespace muricea {

VaryingNodes::VaryingNodes(DerivativeMode mode, std::span<const Expr> outputs,
                           std::span<const Expr> xs, std::span<const Expr> boundary,
                           std::function<void(const Node&)> on_visit)
    : mode_(mode),
      is_chosen_(one_of(xs)),
      is_boundary_(one_of(boundary)),
      on_visit_(std::move(on_visit)) {
  std::uint64_t oldest = Node::next_serial();
  for (const Expr& x : xs) oldest = std::min(oldest, Node::of(x).serial);
  // Older nodes cannot depend on `xs`, so a derivative by a recent value needs only a short walk.
  const auto is_end = [&](const Node& node) { return node.serial <= oldest || is_boundary_(node); };
  for_each_node(outputs, is_end, [this](const Expr& x) { visit(x); });
}

bool VaryingNodes::passes_on(const Node& node) const {
  const auto varies = [this](const Expr& operand) { return contains(Node::of(operand)); };
  return !is_boundary_(node) && std::ranges::any_of(differentiated_operands(node), varies);
}

std::vector<const Node*> VaryingNodes::chosen_as(const Node& node) const {
  std::vector<const Node*> chosen;
  for (const Node* each = &node;; each = &Node::of(each->original)) {
    if (is_chosen_(*each)) chosen.push_back(each);
    if (Node::is_absent(each->original) || is_boundary_(node)) return chosen;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested composites
void VaryingNodes::visit(const Expr& x) {
  const Node& node = Node::of(x);
  if (carries_gradient(node) && passes_on(node)) {
    if (node.is(Form::composite) && !has_rule(node)) use_expansion(node);
    if (mode_ == DerivativeMode::reverse && node.is<op::Matmul>()) use_attention(node);
    use_stable_form(node);
  }
  if (on_visit_) on_visit_(node);
  enlist(x);
}

void VaryingNodes::enlist(const Expr& x) {
  const Node& node = Node::of(x);
  if (!carries_gradient(node) || (chosen_as(node).empty() && !passes_on(node))) return;
  order_.push_back(x);
  varying_.insert(node);
}

bool VaryingNodes::has_rule(const Node& composite) const {
  const NodeTest varies = [this](const Node& node) { return contains(node); };
  if (mode_ == DerivativeMode::reverse) return composite.op->has_vjp(composite, varies);
  return composite.op->has_jvp() || composite.op.traits().is_linear;
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void VaryingNodes::use_expansion(const Node& composite) {
  const std::uint64_t since = Node::next_serial();
  take_detour(composite, inlined(composite), since);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void VaryingNodes::use_attention(const Node& node) {
  if (!contains(node.operand(0))) return;
  const std::uint64_t since = Node::next_serial();
  const std::optional<StableForm> form = written_out_attention(node);
  const auto is_needed = [this](const Node* each) {
    return is_boundary_(*each) || !chosen_as(*each).empty();
  };
  if (form && std::ranges::none_of(form->bypassed, is_needed))
    take_detour(node, {form->value}, since);
}

// NOLINTNEXTLINE(misc-no-recursion): as above
void VaryingNodes::take_detour(const Node& node, Exprs values, std::uint64_t since) {
  const NodeTest is_old = older_than(since);
  const Exprs& results = detours_[node] = std::move(values);
  for_each_node(results, is_old, [&](const Expr& x) {
    if (!is_old(Node::of(x))) visit(x);
  });
}

// Routes the derivative through the node's stable form, unless that bypasses a chosen node.
void VaryingNodes::use_stable_form(const Node& node) {
  const NodeTest is_old = older_than(Node::next_serial());
  std::optional<StableForm> form = stable_logarithm(node);
  if (!form) form = squared_root(node);
  const auto is_wanted = [this](const Node* each) { return !chosen_as(*each).empty(); };
  if (!form || std::ranges::any_of(form->bypassed, is_wanted)) return;
  for_each_node({&form->value, 1}, is_old, [&](const Expr& x) {
    if (!is_old(Node::of(x))) enlist(x);
  });
  detours_[node] = {form->value};
}

}  // namespace muricea
