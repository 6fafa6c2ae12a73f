#include "muricea/compiler/loops/prune_loops.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "muricea/graph/loop.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Which of a loop's results and operands are needed.
struct Liveness {
  std::vector<bool> results;
  std::vector<bool> operands = {};
};

// Completes `live`, whose results are at first those that are used outside the loop.
void find_liveness(const Node& node, Liveness& live) {
  const op::Loop& loop = *node.as<op::Loop>();
  const LoopBody& body = *loop.body;
  live.operands.assign(node.operands.size(), true);
  if (calls_an_op_with_effects(body)) return live.results.assign(live.results.size(), true);

  const Exprs parameters = body.parameters();
  const Exprs results = body.results();
  NodeMap<std::size_t> places;
  for (std::size_t i = 0; i < parameters.size(); ++i) places[Node::of(parameters[i])] = i;
  Exprs waiting;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (live.results[i]) waiting.push_back(i < body.states.size() ? parameters[i] : results[i]);
  }
  if (loop.condition) waiting.push_back(parameters[*loop.condition]);

  const NodeTest is_draw = one_of(body.draws);
  NodeSet reached;
  while (!waiting.empty()) {
    const Node& each = Node::of(waiting.back());
    waiting.pop_back();
    if (!reached.insert(each)) continue;
    const std::size_t* place = places.find(each);
    if (place == nullptr) {
      waiting.insert(waiting.end(), each.operands.begin(), each.operands.end());
    } else if (*place < body.states.size()) {
      live.results[*place] = true;
      waiting.push_back(results[*place]);
    } else if (is_draw(each)) {
      waiting.push_back(body.step);
    }
  }
  for (std::size_t i = 0; i < parameters.size(); ++i)
    live.operands[i] = reached.contains(Node::of(parameters[i]));
}

// Users come first, since a loop that loses an operand may leave another loop's result unused.
std::unordered_map<const Node*, Liveness> loops_with_dead_code(std::span<const Expr> roots) {
  std::unordered_map<const Node*, Liveness> loops;
  NodeSet needed;
  for (const Expr& root : roots) needed.insert(Node::of(root));
  const Exprs order = topological_order(roots, has_none_of<op::Loop>);
  for (const Expr& x : std::views::reverse(order)) {
    const Node& node = Node::of(x);
    if (!needed.contains(node)) continue;
    if (node.is<op::Result>() && node.operand(0).is<op::Loop>()) {
      std::vector<bool>& used = loops[&node.operand(0)].results;
      used.resize(node.operand(0).results.size());
      used[node.as<op::Result>()->number] = true;
    }
    Liveness* live = node.is<op::Loop>() ? &loops.at(&node) : nullptr;
    if (live != nullptr) find_liveness(node, *live);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (live == nullptr || live->operands[i]) needed.insert(node.operand(i));
    }
  }
  std::erase_if(loops, [](const auto& entry) {
    const auto& [results, operands] = entry.second;
    return std::ranges::count(results, false) + std::ranges::count(operands, false) == 0;
  });
  return loops;
}

// Keeps those of `list` that are live. They are the next ones that `flag` points to.
void keep_live(Exprs& list, std::vector<bool>::const_iterator& flag) {
  Exprs kept;
  for (const Expr& x : list) {
    if (*flag++) kept.push_back(x);
  }
  list = std::move(kept);
}

std::int64_t live_before(const std::vector<bool>& flags, std::int64_t end) {
  return std::count(flags.begin(), flags.begin() + end, true);
}

Expr pruned(const Node& node, const Liveness& live) {
  op::Loop loop = *node.as<op::Loop>();
  LoopBody body = *loop.body;
  auto flag = live.results.begin();
  for (Exprs* list : {&body.next, &body.collected}) keep_live(*list, flag);
  flag = live.operands.begin();
  for (Exprs* list : {&body.states, &body.slices, &body.captures}) keep_live(*list, flag);
  const NodeTest is_captured = one_of(body.captures);
  std::erase_if(body.draws, [&](const Expr& x) { return !is_captured(Node::of(x)); });
  Exprs operands = node.operands;
  flag = live.operands.begin();
  keep_live(operands, flag);
  if (loop.condition) loop.condition = live_before(live.results, *loop.condition);
  loop.body = std::make_shared<LoopBody>(std::move(body));
  return Node::of(loop_results(std::move(loop), std::move(operands))[0]).operands[0];
}

}  // namespace

std::vector<Expr> prune_loops(std::span<const Expr> roots) {
  const std::unordered_map<const Node*, Liveness> loops = loops_with_dead_code(roots);
  if (loops.empty()) return {roots.begin(), roots.end()};
  const auto replace = [&loops](const Expr& x, const Node& original) {
    const auto* result = original.as<op::Result>();
    const auto found = loops.find(result != nullptr ? &original.operand(0) : &original);
    if (found == loops.end()) return x;
    if (result == nullptr) return pruned(Node::of(x), found->second);
    Node renumbered = Node::of(x);
    renumbered.op = op::Result{static_cast<std::size_t>(
        live_before(found->second.results, static_cast<std::int64_t>(result->number)))};
    return std::move(renumbered).into_expr();
  };
  return rewrite(roots, replace, has_none_of<op::Loop>);
}

}  // namespace muricea
