#include "muricea/ops/transforms/recomputation.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "muricea/graph/loop.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/precise.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// The value of operand 0, but not before operand 1, a boolean scalar, has been computed.
struct Barrier {
  static constexpr std::string_view kName = "barrier";
  static constexpr Traits kTraits = {.form = Form::composite, .selects = false};

  static TensorType types(const Signature& in) {
    in.require_operands(2);
    if (in.type(1) != TensorType{boolean, {}}) in.refuse<TypeError>("it waits for a boolean[]");
    return in.type(0);
  }

  // No pass looks through a choice that depends on data, even if both sides are the same.
  static Exprs expand(const Exprs& operands) {
    return {where(operands[1], operands[0], operands[0])};
  }

  static Exprs vjp(const Pullback& pullback) { return {pullback.gradient(), {}}; }
  static Exprs jvp(const Pushforward& pushforward) { return {pushforward.tangents[0]}; }
  // A shared value stays shared, even if what it waits for is mapped.
  static Exprs vmap(const Batching& batching) {
    return {apply_op(Barrier{}, {batching.operands[0], any(batching.operands[1])})};
  }
};

// A boolean that is computed from one element of each gradient. Its value does not matter.
Expr signal_after(const Exprs& gradients) {
  Expr signal = false;
  for (Expr first : gradients) {
    for (int axis = 0; axis < first.shape().rank(); ++axis) first = slice(first, axis, 0, 1);
    signal = logical_or(signal, isnan(reshape(first, {})));
  }
  return signal;
}

// Adds a copy of each inner value of the call to `copies`. If the call lies within another, its
// inputs already have copies there.
void copy_inner_values(const Node& call, const Expr& signal, const NodeTest& is_boundary,
                       NodeMap<Expr>& copies) {
  const std::span<const Expr> operands = call.operands;
  const std::span<const Expr> results = operands.first(call.as<Recompute>()->count);
  NodeSet copied;
  std::uint64_t oldest = call.serial;
  for (const Expr& x : operands.subspan(results.size())) {
    const Node& input = Node::of(x);
    const Expr* outer = copies.find(input);
    copies[input] = apply_op(Barrier{}, {outer != nullptr ? *outer : x, signal});
    copied.insert(input);
    oldest = std::min(oldest, input.serial);
  }

  const auto is_copied = [&copied](const Expr& x) { return copied.contains(Node::of(x)); };
  const auto is_outside = [&](const Node& node) {
    return node.serial < oldest || copied.contains(node) || is_boundary(node);
  };
  for_each_node(results, is_outside, [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (is_outside(node) || has_effects(node) || std::ranges::none_of(node.operands, is_copied))
      return;
    Exprs operands = node.operands;
    for (Expr& operand : operands) {
      if (is_copied(operand)) operand = copies[Node::of(operand)];
    }
    copies[node] = with_operands(node, std::move(operands));
    copied.insert(node);
  });
}

// Whether a value is in memory anyway, or costs nothing to make. A barrier would only copy it.
bool is_always_at_hand(const Node& value) {
  const Node* node = &value;
  while (node->is_view()) node = &node->operand(0);
  return node->operands.empty() && !node->is<op::Parameter>();
}

// The values from outside that the results are computed from, and the draws among them.
Exprs captured_by(const Exprs& results, const Exprs& arguments, std::uint64_t since) {
  const NodeTest is_argument = one_of(arguments);
  const auto is_capture = [since](const Node& node) {
    return node.serial < since || node.is<op::Draw>();
  };
  Exprs captures = topological_order(
      results, [&](const Node& node) { return is_argument(node) || is_capture(node); });
  std::erase_if(captures, [&](const Expr& x) {
    return !is_capture(Node::of(x)) || is_always_at_hand(Node::of(x));
  });
  return captures;
}

}  // namespace

std::vector<TensorType> Recompute::types(const Signature& in) const {
  if (count > in.size()) in.refuse<Error>("it has fewer than {} operands", count);
  std::vector<TensorType> types;
  types.reserve(count);
  for (std::size_t i = 0; i < count; ++i) types.push_back(in.type(i));
  return types;
}

Exprs Recompute::expand(const Exprs& operands) const {
  return {operands.begin(), operands.begin() + static_cast<std::ptrdiff_t>(count)};
}

Exprs Recompute::vmap(const Batching& batching) const {
  return results_of(apply_op(*this, batching.operands));
}

Exprs with_recomputed_values(const Exprs& gradients, std::span<const RecomputedCall> calls,
                             std::uint64_t since, const NodeTest& is_boundary) {
  if (calls.empty()) return gradients;
  // The signals are rewritten first, in turn. So a call's copies are there by the time
  // that the walk reaches the first node that needs one.
  Exprs roots;
  NodeMap<Expr> waiting;
  for (const auto& [call, earlier] : calls)
    waiting[Node::of(roots.emplace_back(signal_after(earlier)))] = call;
  std::ranges::remove_copy_if(gradients, std::back_inserter(roots), Node::is_absent);

  NodeMap<Expr> copies;
  const auto read_copy = [&](const Expr& x, const Node& original) {
    const Expr* copy = copies.find(original);
    Expr result = copy != nullptr ? *copy : x;
    // A second derivative has to pass through the value itself, since it may be by that value.
    if (copy != nullptr && carries_gradient(original) && original.results.empty())
      result = refined(x, result);
    if (const Expr* call = waiting.find(original))
      copy_inner_values(Node::of(*call), result, is_boundary, copies);
    return result;
  };
  roots = rewrite(roots, read_copy, older_than(since));

  Exprs rewritten = gradients;
  std::size_t next = calls.size();
  for (Expr& x : rewritten) {
    if (!Node::is_absent(x)) x = roots[next++];
  }
  return rewritten;
}

Exprs recompute(const std::function<Exprs(const Exprs&)>& f, const Exprs& arguments) {
  const Call call("recompute", arguments);
  if (!f) call.refuse<Error>("the function is empty");
  // Each argument gets a node of its own, which tells f's uses of it from those outside.
  const std::uint64_t since = Node::next_serial();
  Exprs inputs = arguments;
  for (Expr& x : inputs) x = Node::of(x).weak ? x : reshape(x, x.shape());
  Exprs results = f(inputs);
  if (Call("recompute", results).operands().empty()) return results;

  std::erase_if(inputs, [since](const Expr& x) { return Node::of(x).serial < since; });
  inputs = with_precise_forms(inputs);
  const Exprs marks = with_precise_forms(results);
  const Exprs captures = captured_by(marks, inputs, since);
  Exprs operands = marks;
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.insert(operands.end(), captures.begin(), captures.end());
  const Exprs marked = results_of(apply_op(Recompute{marks.size()}, operands));
  for (std::size_t i = 0, twin = results.size(); i < results.size(); ++i) {
    if (has_precise_form(results[i])) {
      results[i] = with_precise_form(marked[i], marked[twin++]);
    } else if (is_named_float(results[i])) {
      results[i] = marked[i];
    }
  }
  return results;
}

}  // namespace muricea
