#include "muricea/ops/transforms/row_gradients.h"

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

std::vector<RowLookup> row_lookups(const LoopBody& body, const std::vector<bool>& active) {
  const std::vector<Expr> parameters = body.parameters();
  const NodeTest is_parameter = one_of(parameters);
  std::vector<RowLookup> lookups;
  for (const Expr& x : topological_order(body.results(), is_parameter)) {
    const Node& node = Node::of(x);
    if (!node.is<op::Gather>() || is_parameter(node) || node.shape.count() == 0) continue;
    const Node* source = &node.operand(0);
    if (source->shape.count() < kLeastRowsPerLookup * node.shape.count()) continue;
    while (!is_parameter(*source) && (source->is_view() || widens_half(*source)))
      source = &source->operand(0);
    for (std::size_t i = parameters.size() - body.captures.size(); i < parameters.size(); ++i) {
      if (active[i] && &Node::of(parameters[i]) == source) lookups.push_back({x, i});
    }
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

// NOLINTNEXTLINE(misc-no-recursion): the sweep meets no loop
Expr scatter_rows(std::string_view caller, const Expr& gather, const Expr& table,
                  const Expr& gradients, const Expr& indices) {
  Node all = Node::of(gather);
  const int axis = all.as<op::Gather>()->axis;
  const Expr gradient = joined_steps(gradients, gather, axis);
  all.shape = gradient.shape();
  all.operands[1] =
      broadcast_to(joined_steps(indices, indices_to_collect(gather), axis), all.shape);
  all.original = {};
  const Expr all_steps = std::move(all).into_expr();
  const std::vector boundary = {table, Node::of(all_steps).operands[1]};
  const Gradient seed = {gradient};
  return sweep_back(caller, {&all_steps, 1}, {&seed, 1}, {&table, 1}, boundary)[0];
}

}  // namespace muricea
