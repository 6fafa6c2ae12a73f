#include "muricea/ops/transforms/loops/deferred_sums.h"

#include <algorithm>

#include "muricea/graph/equal_nodes.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/support/pullback.h"

namespace muricea {
namespace {

// The compiler writes out a sum of up to this many terms, such as one over a point's coordinates.
constexpr std::int64_t kMostTermsOfAPoint = 4;
// Each total takes as much memory as a state, and a register in a kernel.
constexpr std::size_t kMostTotals = 24;

bool has_many_for_each(const Node& more, const Node& fewer) {
  return more.shape.count() > kMostTermsOfAPoint * fewer.shape.count();
}

// Whether the node clearly combines the values of different points.
bool mixes_points(const Node& node) {
  if (node.is<op::Reduce>()) return has_many_for_each(node.operand(0), node);
  if (node.is<op::Matmul>()) return node.operand(0).shape[-1] > kMostTermsOfAPoint;
  if (const auto* shift = node.as<op::Shift>()) return node.shape[shift->axis] > kMostTermsOfAPoint;
  return node.is(Form::kernel) || node.is<op::Scatter>() || node.is<op::Custom>() ||
         node.has_several_results();
}

}  // namespace

std::vector<SpreadCapture> spread_captures(const LoopBody& body, const std::vector<bool>& active) {
  const Exprs parameters = body.parameters();
  const NodeTest is_parameter = one_of(parameters);
  NodeSet varying;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (active[i]) varying.insert(Node::of(parameters[i]));
  }
  const auto varies = [&varying](const Expr& x) { return varying.contains(Node::of(x)); };
  const auto node_of = [](const Expr& x) { return &Node::of(x); };

  std::vector<SpreadCapture> spread;
  EqualNodes equal;
  for (const Expr& x : topological_order(body.results(), is_parameter)) {
    const Node& node = Node::of(x);
    if (is_parameter(node)) continue;
    if (mixes_points(node)) return {};
    if (!carries_gradient(node) || std::ranges::none_of(differentiated_operands(node), varies))
      continue;
    varying.insert(node);
    const Node* first = node_of(equal.add(x));
    if (!node.is<op::Broadcast>() || !has_many_for_each(node, node.operand(0))) continue;

    const Node* source = &node;
    while (!is_parameter(*source) && source->is_view()) source = &source->operand(0);
    const auto capture = std::ranges::find(body.captures, source, node_of);
    // A total of bf16 gradients would be of terms that are each rounded.
    if (capture == body.captures.end() || node.dtype == bf16) return {};
    const auto same = std::ranges::find(
        spread, first, [&](const SpreadCapture& each) { return node_of(each.broadcasts[0]); });
    if (same != spread.end()) {
      same->broadcasts.push_back(x);
    } else {
      spread.push_back({{x}, parameters.size() - (body.captures.end() - capture)});
    }
  }
  if (spread.size() > kMostTotals) spread.clear();
  return spread;
}

}  // namespace muricea
