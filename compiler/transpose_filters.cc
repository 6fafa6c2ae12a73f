#include "muricea/compiler/transpose_filters.h"

#include "muricea/compiler/invariants.h"
#include "muricea/compiler/lowering/op_call.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/convolution/transposed_filters.h"

namespace muricea {
namespace {

// The kernels of the others read their weights where they lie.
bool transposes_its_weight(const Node& node) {
  if (!node.is<op::Convolution>()) return false;
  const Convolution c = convolution_in(op_call(node)).value();
  return c.pass == Convolution::Pass::input_gradient && !c.is_depthwise() && c.kernel.count() > 1;
}

}  // namespace

std::vector<Expr> transpose_filters(std::span<const Expr> roots, std::span<const Expr> updated,
                                    std::vector<Expr>& requested) {
  const auto lacks_composites = [](const Node& node) {
    return !node.is_or_depends_on(Form::composite);
  };
  std::vector<Expr> weights;
  for_each_node(roots, lacks_composites, [&weights](const Expr& x) {
    if (transposes_its_weight(Node::of(x))) weights.push_back(Node::of(x).operands[0]);
  });
  if (weights.empty()) return {roots.begin(), roots.end()};

  const Invariants invariants(weights, updated);
  const auto replace = [&](const Expr& x, const Node& original) {
    if (!transposes_its_weight(original) || !invariants.contains(original.operand(0))) return x;
    const Expr result = with_transposed_filters(Node::of(x));
    requested.push_back(Node::of(result).operands[0]);
    return original.name.empty() ? result : named(result, original.name);
  };
  return rewrite(roots, replace, lacks_composites);
}

}  // namespace muricea
