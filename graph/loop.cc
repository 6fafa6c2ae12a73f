#include "muricea/graph/loop.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <ranges>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

std::vector<Expr> joined(std::initializer_list<std::span<const Expr>> lists) {
  std::vector<Expr> all;
  for (const std::span<const Expr> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

NodeSet nodes_in(std::span<const Expr> list) {
  NodeSet nodes;
  for (const Expr& x : list) nodes.insert(Node::of(x));
  return nodes;
}

std::vector<Expr> own_draws(const LoopBody& body, std::vector<Expr> nodes) {
  if (Node::is_absent(body.step)) return {};
  const NodeSet known = nodes_in(body.draws);
  std::erase_if(nodes, [&](const Expr& x) {
    const Node& node = Node::of(x);
    return !known.contains(node) && (!node.is<op::Draw>() || node.serial < body.since);
  });
  return nodes;
}

bool is_same(const Expr& a, const Expr& b) { return &Node::of(a) == &Node::of(b); }

// Whether the node does work of its own, and so belongs in a branch that makes it.
bool is_computed(const Node& node) { return !node.operands.empty() && !node.is<op::Draw>(); }

// Whether the node checks indices, or may run past a bound on its steps.
bool can_fail(const Node& node) {
  return node.is<op::Gather>() || node.is<op::Scatter>() || node.is<op::Loop>();
}

bool carries_an_update_since(const Node& node, std::uint64_t since) {
  return node.updates && std::ranges::any_of(*node.updates, [since](const Update& each) {
           return Node::of(each.value).serial >= since;
         });
}

// Builds the body again on other captures. Each is read through a new view, so that all that
// depends on it is new too, and so lies within the new body.
LoopBody rebuilt_on(const LoopBody& old, std::span<const Expr> captures) {
  LoopBody body{.states = {}, .next = {}, .since = Node::next_serial()};
  const auto renewed = [&](const Expr& x) {
    Expr fresh = parameter(Node::of(x).name, Node::of(x).type());
    if (!Node::is_absent(old.step) && is_same(x, old.step)) body.step = fresh;
    return fresh;
  };
  std::ranges::transform(old.states, std::back_inserter(body.states), renewed);
  std::ranges::transform(old.slices, std::back_inserter(body.slices), renewed);
  std::vector<Expr> values = body.parameters();
  const NodeSet drawn = nodes_in(old.draws);
  for (std::size_t i = 0; i < captures.size(); ++i) {
    const Expr& x = captures[i];
    values.push_back(Node{op::Reshape{}, x.dtype(), x.shape(), {x}}.into_expr());
    if (drawn.contains(Node::of(old.captures[i]))) body.draws.push_back(x);
  }
  body.next = substitute(old.results(), old.parameters(), values);
  body.collected.assign(body.next.begin() + std::ssize(body.states), body.next.end());
  body.next.resize(body.states.size());
  return body;
}

}  // namespace

Expr parameter(std::string name, const TensorType& type) {
  return Node{op::Parameter{}, type.dtype, type.shape, {}, std::move(name)}.into_expr();
}

void require_no_parameter(std::string_view caller, const Node& node) {
  if (!node.is<op::Parameter>()) return;
  fail<Error>("{}: an Expr that depends on {} is used outside the body; make it a state instead",
              caller, node.name);
}

std::vector<Expr> LoopBody::parameters() const { return joined({states, slices, captures}); }
std::vector<Expr> LoopBody::results() const { return joined({next, collected}); }

TensorType stack_type(const TensorType& row, std::int64_t count) {
  const auto multiple = static_cast<std::int64_t>(kOperandAlignment / size_of(row.dtype));
  const Shape shape = {count, round_up(row.shape.count(), multiple)};
  check_shape("scan", shape);
  return {row.dtype, shape};
}

std::vector<bool> used_by(const LoopBody& body, std::span<const Expr> candidates) {
  const std::vector<Expr> order = topological_order(body.results(), older_than(body.since));
  NodeSet reached = nodes_in(order);
  if (!own_draws(body, order).empty()) reached.insert(Node::of(body.step));
  std::vector<bool> used;
  used.reserve(candidates.size());
  for (const Expr& x : candidates) used.push_back(reached.contains(Node::of(x)));
  return used;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
bool calls_an_op_with_effects(const LoopBody& body) {
  const NodeTest is_parameter = one_of(body.parameters());
  bool found = false;
  for (const Expr& x : topological_order(body.results(), is_parameter))
    found = found || (!is_parameter(Node::of(x)) && has_effects(Node::of(x)));
  return found;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
bool has_effects(const Node& node) {
  if (const auto* loop = node.as<op::Loop>()) return calls_an_op_with_effects(*loop->body);
  return node.is<op::Custom>() && node.as<op::Custom>()->definition->has_effects;
}

void find_captures(LoopBody& body, const op::Loop& loop) {
  const auto stays_inside = [&](const Node& node) {
    return has_effects(node) || carries_an_update_since(node, body.since) ||
           (loop.is_branch() ? is_computed(node) : !loop.count && can_fail(node));
  };
  const std::vector<Expr> results = body.results();
  const std::vector<Expr> order = topological_order(results, older_than(body.since));
  body.draws = own_draws(body, order);
  NodeSet changing = nodes_in(joined({body.states, body.slices, body.draws}));
  const auto changes = [&changing](const Expr& x) { return changing.contains(Node::of(x)); };
  for (const Expr& x : order) {
    const Node& node = Node::of(x);
    if (std::ranges::any_of(node.operands, changes) ||
        (node.serial >= body.since && stays_inside(node))) {
      changing.insert(node);
    }
  }

  NodeSet needed = nodes_in(results);
  const NodeSet drawn = nodes_in(body.draws);
  body.captures.clear();
  for (const Expr& x : std::views::reverse(order)) {
    const Node& node = Node::of(x);
    if (!needed.contains(node)) continue;
    const bool own_view =
        (node.is_view() || widens_half(node)) && node.serial >= body.since && node.name.empty();
    if (drawn.contains(node) || (!changes(x) && !own_view)) {
      body.captures.push_back(x);
    } else {
      for (const Expr& operand : node.operands) needed.insert(Node::of(operand));
    }
  }
}

std::vector<TensorType> result_types(const op::Loop& loop) {
  std::vector<TensorType> types;
  for (const Expr& x : loop.body->states) types.push_back(Node::of(x).type());
  for (const Expr& x : loop.body->collected) {
    types.push_back(stack_type(Node::of(x).type(), loop.most_steps().value()));
  }
  return types;
}

std::vector<Expr> loop_results(op::Loop loop, std::vector<Expr> operands) {
  std::vector<TensorType> types = result_types(loop);
  return results_of(Node{.op = std::move(loop),
                         .dtype = boolean,
                         .shape = {},
                         .operands = std::move(operands),
                         .results = std::move(types)}
                        .into_expr());
}

std::size_t OpenLoop::add_state(const Expr& parameter, const Expr& first, const Expr& next) {
  body.states.push_back(parameter);
  body.next.push_back(next);
  firsts.push_back(first);
  return firsts.size() - 1;
}

Expr OpenLoop::add_slice(const Expr& parameter, const Expr& stack) {
  stacks.push_back(stack);
  return body.slices.emplace_back(parameter);
}

std::vector<Expr> OpenLoop::finish() && {
  find_captures(body, op);
  std::vector<Expr> operands = joined({firsts, stacks, body.captures});
  if (op.has_count_operand()) operands.push_back(count);
  op.body = std::make_shared<LoopBody>(std::move(body));
  return loop_results(std::move(op), std::move(operands));
}

bool captures_its_operands(const LoopBody& body, std::span<const Expr> operands) {
  const std::size_t first = body.states.size() + body.slices.size();
  return std::ranges::equal(body.captures, operands.subspan(first, body.captures.size()), is_same);
}

OpenLoop opened(const op::Loop& loop, std::span<const Expr> operands) {
  const LoopBody& body = *loop.body;
  const auto stacks = operands.begin() + std::ssize(body.states);
  const auto captures = stacks + std::ssize(body.slices);
  return {.op = loop,
          .body = captures_its_operands(body, operands)
                      ? body
                      : rebuilt_on(body, {captures, body.captures.size()}),
          .firsts = {operands.begin(), stacks},
          .stacks = {stacks, captures},
          .count = loop.has_count_operand() ? operands.back() : Expr()};
}

}  // namespace muricea
