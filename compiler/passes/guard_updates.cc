#include "muricea/compiler/passes/guard_updates.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/passes/common_subexpressions.h"
#include "muricea/compiler/passes/write_in_place.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

Expr without_repeats(const Expr& given) {
  const Expr* indices = &given;
  while (Node::of(*indices).is<op::Broadcast>() || Node::of(*indices).is<op::Reshape>()) {
    indices = Node::of(*indices).operands.data();
  }
  return *indices;
}

Expr are_within(const Expr& indices, std::int64_t size, bool from_end) {
  return logical_and(indices >= (from_end ? -size : 0), indices < size);
}

// The positions that the indices stand for. A bad one gives the same error as in `gather`.
Expr checked_positions(op::Gather gather, const Expr& indices, std::int64_t size) {
  gather.axis = 0;
  const Expr list = reshape(indices, -1);
  return reshape(Node{gather, i64, list.shape(), {arange(size, i64), list}}.into_expr(),
                 indices.shape());
}

// Builds a boolean that says whether the node's indices are in range, or returns nothing if the
// node checks no index.
std::optional<Expr> indices_are_valid(const Node& node, bool reports) {
  if (const auto* scatter = node.as<op::Scatter>(); scatter != nullptr && scatter->checked) {
    return all(are_within(without_repeats(node.operands[0]), node.shape[scatter->axis],
                          scatter->from_end));
  }
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr) return std::nullopt;
  const Expr indices = without_repeats(node.operands[1]);
  const std::int64_t size = node.operand(0).shape[gather->axis];
  const Expr within = are_within(indices, size, gather->from_end);
  // No position is negative. The comparison only makes the guard compute them.
  return all(reports ? logical_and(within, checked_positions(*gather, indices, size) >= 0)
                     : within);
}

// The same for the whole run. It skips nodes that only an empty value needs, since those never run.
std::optional<Expr> all_indices_are_valid(std::span<const Expr> roots, bool reports) {
  NodeSet needed;
  for (const Expr& root : roots) needed.insert(Node::of(root));
  std::vector<Expr> conditions;
  const std::vector<Expr> order = topological_order(roots, has_none_of<op::Gather, op::Scatter>);
  for (const Expr& x : std::views::reverse(order)) {
    const Node& node = Node::of(x);
    if (!needed.contains(node) || node.shape.count() == 0) continue;
    for (const Expr& operand : node.operands) needed.insert(Node::of(operand));
    if (const auto own = indices_are_valid(node, reports)) conditions.push_back(*own);
  }
  // Many lookups share their indices, as the layers of a cache do.
  std::optional<Expr> valid;
  NodeSet seen;
  for (const Expr& own : eliminate_common_subexpressions(conditions)) {
    if (seen.insert(Node::of(own))) valid = valid ? logical_and(*valid, own) : own;
  }
  return valid;
}

bool follows_an_overwrite(const Expr& x) {
  return std::ranges::any_of(topological_order({&x, 1}),
                             [](const Expr& each) { return Node::of(each).is<Overwrite>(); });
}

bool overwrites(const Expr& update, const Expr& variable) {
  const Node& node = through_reshapes(Node::of(update));
  return node.is<Overwrite>() && &through_reshapes(node.operand(0)) == &Node::of(variable);
}

std::vector<Expr> with_guarded_overwrites(std::span<const Expr> roots, const Expr& valid) {
  return rewrite(roots, [&](const Expr& x, const Node& /*original*/) {
    const Node& node = Node::of(x);
    const auto* overwrite = node.as<Overwrite>();
    if (overwrite == nullptr) return x;
    Exprs operands(node.operands.begin(), node.operands.end());
    operands.push_back(valid);
    return Node{*overwrite, node.dtype, node.shape, std::move(operands), node.name}.into_expr();
  });
}

}  // namespace

std::vector<Expr> guard_updates(std::vector<Expr> roots, std::span<const Expr> variables,
                                bool reports) {
  if (variables.empty()) return roots;
  const std::optional<Expr> valid = all_indices_are_valid(roots, reports);
  if (!valid) return roots;
  const std::size_t first = roots.size() - variables.size();
  bool has_patches = false;
  for (std::size_t i = 0; i < variables.size(); ++i)
    has_patches |= overwrites(roots[first + i], variables[i]);
  // A run without results waits anyway, and can then put its patches back.
  if (has_patches && (first == 0 || follows_an_overwrite(*valid))) return roots;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    Expr& update = roots[first + i];
    if (!overwrites(update, variables[i])) update = where(*valid, update, variables[i]);
  }
  return has_patches ? with_guarded_overwrites(roots, *valid) : roots;
}

}  // namespace muricea
