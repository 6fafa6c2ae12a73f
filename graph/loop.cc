#include "muricea/graph/loop.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

using NodeSet = std::unordered_set<const Node*>;

std::vector<Expr> joined(std::initializer_list<std::span<const Expr>> lists) {
  std::vector<Expr> all;
  for (const std::span<const Expr> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

NodeSet nodes_in(std::span<const Expr> list) {
  NodeSet nodes;
  for (const Expr& x : list) nodes.insert(&Node::of(x));
  return nodes;
}

}  // namespace

std::vector<Expr> LoopBody::parameters() const { return joined({states, slices, captures}); }
std::vector<Expr> LoopBody::results() const { return joined({next, collected}); }

TensorType stack_type(const TensorType& row, std::int64_t count) {
  const auto multiple = static_cast<std::int64_t>(kOperandAlignment / size_of(row.dtype));
  const Shape shape = {count, round_up(row.shape.count(), multiple)};
  check_shape("repeat", shape);
  return {row.dtype, shape};
}

std::vector<bool> used_by(const LoopBody& body, std::span<const Expr> candidates) {
  NodeSet reached = nodes_in(topological_order(body.results(), older_than(body.since)));
  const auto is_reached = [&reached](const Expr& x) { return reached.contains(&Node::of(x)); };
  if (std::ranges::any_of(body.draws, is_reached)) reached.insert(&Node::of(body.step));
  std::vector<bool> used;
  for (const Expr& x : candidates) used.push_back(is_reached(x));
  return used;
}

void find_captures(LoopBody& body) {
  const std::vector<Expr> results = body.results();
  const std::vector<Expr> order = topological_order(results, older_than(body.since));
  NodeSet changing = nodes_in(joined({body.states, body.slices, body.draws}));
  const auto changes = [&changing](const Expr& x) { return changing.contains(&Node::of(x)); };
  for (const Expr& x : order) {
    if (std::ranges::any_of(Node::of(x).operands, changes)) changing.insert(&Node::of(x));
  }

  NodeSet needed = nodes_in(results);
  const NodeSet drawn = nodes_in(body.draws);
  body.captures.clear();
  for (const Expr& x : std::views::reverse(order)) {
    const Node& node = Node::of(x);
    if (!needed.contains(&node)) continue;
    const bool own_view = node.is_view() && node.serial >= body.since && node.name.empty();
    if (drawn.contains(&node) || (!changes(x) && !own_view)) {
      body.captures.push_back(x);
    } else {
      for (const Expr& operand : node.operands) needed.insert(&Node::of(operand));
    }
  }
  std::erase_if(body.draws, [&needed](const Expr& x) { return !needed.contains(&Node::of(x)); });
}

std::vector<TensorType> result_types(const op::Loop& loop) {
  std::vector<TensorType> types;
  for (const Expr& x : loop.body->states) types.push_back(Node::of(x).type());
  for (const Expr& x : loop.body->collected) {
    types.push_back(stack_type(Node::of(x).type(), loop.count.value()));
  }
  return types;
}

std::vector<Expr> loop_results(op::Loop loop, std::vector<Expr> operands) {
  const std::vector<TensorType> types = result_types(loop);
  const Expr whole = Node{std::move(loop), boolean, {}, std::move(operands)}.into_expr();
  std::vector<Expr> results;
  results.reserve(types.size());
  for (const auto& [dtype, shape] : types) {
    results.push_back(Node{op::LoopResult{results.size()}, dtype, shape, {whole}}.into_expr());
  }
  return results;
}

}  // namespace muricea
