#include "muricea/ops/transforms/loops/row_gradients.h"

#include <algorithm>

#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/transforms/backward.h"

namespace muricea {
namespace {

// If the table is less than this many times the size of a lookup, a dense sum is just as fast.
constexpr std::int64_t kLeastRowsPerLookup = 4;

// Concatenates all steps' rows of `stack`, each shaped as `like`, along the axis.
Expr joined_steps(const Expr& stack, const Expr& like, int axis) {
  Shape shape = like.shape();
  const std::int64_t steps = stack.shape()[0];
  const Expr rows =
      reshape(slice(stack, 1, 0, shape.count()), {steps, sub_shape(shape, 0, axis).count(), -1});
  shape[axis] *= steps;
  return reshape(transpose(rows, {1, 0, 2}), shape);
}

}  // namespace

std::optional<RowLookup> as_row_lookup(const Expr& gather, const LoopBody& body,
                                       const std::vector<bool>& active) {
  const std::int64_t count = gather.shape().count();
  const Node* source = &Node::of(gather).operand(0);
  if (count == 0 || source->shape.count() < kLeastRowsPerLookup * count) return std::nullopt;
  for (;; source = &source->operand(0)) {
    const auto capture =
        std::ranges::find(body.captures, source, [](const Expr& x) { return &Node::of(x); });
    if (capture != body.captures.end()) {
      const std::size_t table = active.size() - (body.captures.end() - capture);
      return active[table] ? std::optional(RowLookup{gather, table}) : std::nullopt;
    }
    if (!source->is_view() && !widens_half(*source)) return std::nullopt;
  }
}

std::vector<RowLookup> row_lookups(const LoopBody& body, const std::vector<bool>& active) {
  const NodeTest is_parameter = one_of(body.parameters());
  std::vector<RowLookup> lookups;
  for (const Expr& x : topological_order(body.results(), is_parameter)) {
    const Node& node = Node::of(x);
    if (!node.is<op::Gather>() || is_parameter(node)) continue;
    if (const std::optional<RowLookup> lookup = as_row_lookup(x, body, active))
      lookups.push_back(*lookup);
  }
  return lookups;
}

// Indices that were broadcast along a row are stored once, and not for each element.
Expr indices_to_collect(const Expr& gather) {
  const Node& node = Node::of(gather);
  const Expr& compact = compact_indices(node);
  const int axis = node.as<op::Gather>()->axis;
  Shape shape = compact.shape();
  shape[axis] = node.shape[axis];
  return broadcast_to(compact, shape);
}

GatherGradient of_all_steps(const Expr& gather, const Expr& gradients, const Expr& indices) {
  Node all = Node::of(gather);
  const int axis = all.as<op::Gather>()->axis;
  const Expr gradient = joined_steps(gradients, gather, axis);
  all.shape = gradient.shape();
  all.operands[1] =
      broadcast_to(joined_steps(indices, indices_to_collect(gather), axis), all.shape);
  all.original = {};
  return {std::move(all).into_expr(), gradient};
}

// NOLINTNEXTLINE(misc-no-recursion): the sweep meets no loop
Expr scatter_rows(std::string_view caller, const GatherGradient& rows, const Expr& table) {
  const std::vector boundary = {table, Node::of(rows.gather).operands[1]};
  const Gradient seed = {rows.gradient};
  return sweep_back(caller, {&rows.gather, 1}, {&seed, 1}, {&table, 1}, boundary)[0];
}

}  // namespace muricea
