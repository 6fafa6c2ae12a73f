#include "muricea/graph/traversal.h"

#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/node_map.h"

namespace muricea {

std::vector<Expr> roots_of(std::span<const Expr> outputs, std::span<const Update> updates) {
  std::vector<Expr> roots(outputs.begin(), outputs.end());
  for (const Update& update : updates) roots.push_back(update.value);
  return roots;
}

NodeTest one_of(std::span<const Expr> nodes) {
  NodeSet set;
  for (const Expr& x : nodes) set.insert(Node::of(x));
  return [set = std::move(set)](const Node& node) { return set.contains(node); };
}

NodeTest older_than(std::uint64_t serial) {
  return [serial](const Node& node) { return node.serial < serial; };
}

void for_each_node(std::span<const Expr> roots, const NodeTest& is_leaf,
                   const std::function<void(const Expr&)>& visit) {
  struct Visit {
    const Expr* expr;
    const Node* node;
    std::span<const Expr> waiting;
  };
  // Nodes have left the cache by the time a long path unwinds, so prefetch this many ahead.
  constexpr std::size_t kAhead = 8;
  NodeSet seen;
  std::vector<Visit> path;
  const auto enter = [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (!seen.insert(node)) return;
    path.push_back(
        {&x, &node,
         std::span(node.operands).first(is_leaf && is_leaf(node) ? 0 : node.operands.size())});
  };
  for (const Expr& root : roots) {
    enter(root);
    while (!path.empty()) {
      std::span<const Expr>& waiting = path.back().waiting;
      if (!waiting.empty()) {
        enter(std::exchange(waiting, waiting.subspan(1)).front());
        continue;
      }
      if (path.size() > kAhead) {
        const Visit& later = path[path.size() - 1 - kAhead];
        for (std::size_t at = 0; at < sizeof(Node); at += 64)
          __builtin_prefetch(reinterpret_cast<const char*>(later.node) + at);
        __builtin_prefetch(later.waiting.data());
      }
      visit(*path.back().expr);
      path.pop_back();
    }
  }
}

std::vector<Expr> topological_order(std::span<const Expr> roots, const NodeTest& is_leaf) {
  std::vector<Expr> order;
  for_each_node(roots, is_leaf, [&order](const Expr& x) { order.push_back(x); });
  return order;
}

bool depends_on(const Expr& x, const Expr& earlier) {
  // The search is breadth first, since the target is usually close. It skips nodes older than the
  // target, which cannot depend on it.
  const Node& wanted = Node::of(earlier);
  std::vector<const Node*> queue = {&Node::of(x)};
  NodeSet seen;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    if (queue[next] == &wanted) return true;
    for (const Expr& each : queue[next]->operands) {
      const Node& operand = Node::of(each);
      if (operand.serial >= wanted.serial && seen.insert(operand)) queue.push_back(&operand);
    }
  }
  return false;
}

Expr with_operands(const Node& node, std::vector<Expr> operands) {
  Node copy = node;
  copy.precise = {};  // the twin was computed from the old operands
  copy.operands = std::move(operands);
  return std::move(copy).into_expr();
}

std::vector<Expr> rewrite(std::span<const Expr> roots,
                          const std::function<Expr(const Expr& node, const Node& original)>& rule,
                          const NodeTest& is_leaf) {
  NodeMap<Expr> replaced;
  const auto current = [&replaced](const Expr& x) {
    const Expr* found = replaced.find(Node::of(x));
    return found != nullptr ? *found : x;
  };
  const auto is_replaced = [&replaced](const Expr& x) {
    return replaced.find(Node::of(x)) != nullptr;
  };

  for_each_node(roots, is_leaf, [&](const Expr& x) {
    const Node& original = Node::of(x);
    Expr rebuilt = x;
    if (std::ranges::any_of(original.operands, is_replaced) && (!is_leaf || !is_leaf(original))) {
      std::vector<Expr> operands(original.operands.size());
      std::ranges::transform(original.operands, operands.begin(), current);
      rebuilt = with_operands(original, std::move(operands));
    }
    Expr result = rule(rebuilt, original);
    if (Node::of(result).type() != original.type()) {
      fail<InternalError>("a rewrite turned {} {} into {}", formula(original), original.type(),
                          describe(result));
    }
    if (&Node::of(result) != &original) replaced[original] = std::move(result);
  });

  std::vector<Expr> results;
  results.reserve(roots.size());
  for (const Expr& root : roots) results.push_back(current(root));
  return results;
}

std::vector<Expr> substitute(std::span<const Expr> roots, std::span<const Expr> from,
                             std::span<const Expr> to) {
  NodeMap<Expr> partners;
  for (std::size_t i = from.size(); i-- > 0;) partners[Node::of(from[i])] = to[i];
  const auto replace = [&partners](const Expr& x, const Node& original) {
    const Expr* found = partners.find(original);
    return found != nullptr ? *found : x;
  };
  return rewrite(roots, replace, one_of(from));
}

}  // namespace muricea
