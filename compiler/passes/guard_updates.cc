#include "muricea/compiler/passes/guard_updates.h"

#include <optional>
#include <ranges>

#include <algorithm>
#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/passes/write_in_place.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"

namespace muricea {
namespace {

Expr are_within(const Expr& given, std::int64_t size, bool from_end) {
  const Expr* indices = &given;
  while (Node::of(*indices).is<op::Broadcast>() || Node::of(*indices).is<op::Reshape>()) {
    indices = Node::of(*indices).operands.data();
  }
  return all(logical_and(*indices >= (from_end ? -size : 0), *indices < size));
}

// Builds a boolean that says whether the node's indices are in range, or returns nothing if the
// node checks no index.
std::optional<Expr> indices_are_valid(const Node& node) {
  if (const auto* scatter = node.as<op::Scatter>(); scatter != nullptr && scatter->checked) {
    return are_within(node.operands[0], node.shape[scatter->axis], scatter->from_end);
  }
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr) return std::nullopt;
  return are_within(node.operands[1], node.operand(0).shape[gather->axis], gather->from_end);
}

// The same for the whole run. It skips nodes that only an empty value needs, since those never run.
std::optional<Expr> all_indices_are_valid(std::span<const Expr> roots) {
  NodeSet needed;
  for (const Expr& root : roots) needed.insert(Node::of(root));
  std::optional<Expr> valid;
  const std::vector<Expr> order = topological_order(roots, has_none_of<op::Gather, op::Scatter>);
  for (const Expr& x : std::views::reverse(order)) {
    const Node& node = Node::of(x);
    if (!needed.contains(node) || node.shape.count() == 0) continue;
    for (const Expr& operand : node.operands) needed.insert(Node::of(operand));
    if (const auto own = indices_are_valid(node)) valid = valid ? logical_and(*valid, *own) : own;
  }
  return valid;
}

}  // namespace

std::vector<Expr> guard_updates(std::vector<Expr> roots, std::span<const Expr> variables) {
  const std::span<Expr> updates = std::span(roots).last(variables.size());
  const auto is_in_place = [](const Expr& x) {
    return through_reshapes(Node::of(x)).is<Overwrite>();
  };
  if (variables.empty() || std::ranges::any_of(updates, is_in_place)) return roots;
  const std::optional<Expr> valid = all_indices_are_valid(roots);
  if (!valid) return roots;
  for (std::size_t i = 0; i < updates.size(); ++i)
    updates[i] = where(*valid, updates[i], variables[i]);
  return roots;
}

}  // namespace muricea
