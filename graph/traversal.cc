#include "muricea/graph/traversal.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"
#include "muricea/graph/describe.h"

namespace muricea {

std::vector<Expr> roots_of(std::span<const Expr> outputs, std::span<const Update> updates) {
  std::vector<Expr> roots(outputs.begin(), outputs.end());
  for (const Update& update : updates) roots.push_back(update.value);
  return roots;
}

NodeTest one_of(std::span<const Expr> nodes) {
  std::unordered_set<const Node*> set;
  for (const Expr& x : nodes) set.insert(&Node::of(x));
  return [set = std::move(set)](const Node& node) { return set.contains(&node); };
}

NodeTest older_than(std::uint64_t serial) {
  return [serial](const Node& node) { return node.serial < serial; };
}

std::vector<Expr> topological_order(std::span<const Expr> roots, const NodeTest& is_leaf) {
  struct Visit {
    const Expr* expr;
    std::size_t next_operand;
  };
  std::vector<Expr> order;
  std::unordered_set<const Node*> seen;
  std::vector<Visit> path;
  const auto enter = [&](const Expr& x) {
    const Node& node = Node::of(x);
    if (!seen.insert(&node).second) return;
    path.push_back({&x, is_leaf && is_leaf(node) ? node.operands.size() : 0});
  };
  for (const Expr& root : roots) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<Expr>& operands = Node::of(*visit.expr).operands;
      if (visit.next_operand < operands.size()) {
        enter(operands[visit.next_operand++]);
      } else {
        order.push_back(*visit.expr);
        path.pop_back();
      }
    }
  }
  return order;
}

std::vector<Expr> rewrite(std::span<const Expr> roots,
                          const std::function<Expr(const Expr& node, const Node& original)>& rule,
                          const NodeTest& is_leaf) {
  std::unordered_map<const Node*, Expr> replaced;
  const auto current = [&replaced](const Expr& x) {
    const auto found = replaced.find(&Node::of(x));
    return found == replaced.end() ? x : found->second;
  };
  const auto is_replaced = [&replaced](const Expr& x) { return replaced.contains(&Node::of(x)); };

  for (const Expr& x : topological_order(roots, is_leaf)) {
    const Node& original = Node::of(x);
    Expr rebuilt = x;
    if (std::ranges::any_of(original.operands, is_replaced) && (!is_leaf || !is_leaf(original))) {
      Node copy = original;
      for (Expr& operand : copy.operands) operand = current(operand);
      rebuilt = std::move(copy).into_expr();
    }
    Expr result = rule(rebuilt, original);
    if (Node::of(result).type() != original.type()) {
      fail<InternalError>("a rewrite turned {} {} into {}", formula(original), original.type(),
                          describe(result));
    }
    if (&Node::of(result) != &original) replaced.emplace(&original, std::move(result));
  }

  std::vector<Expr> results;
  results.reserve(roots.size());
  for (const Expr& root : roots) results.push_back(current(root));
  return results;
}

std::vector<Expr> substitute(std::span<const Expr> roots, std::span<const Expr> from,
                             std::span<const Expr> to) {
  std::unordered_map<const Node*, Expr> partners;
  for (std::size_t i = 0; i < from.size(); ++i) partners.emplace(&Node::of(from[i]), to[i]);
  const auto replace = [&partners](const Expr& x, const Node& original) {
    const auto found = partners.find(&original);
    return found == partners.end() ? x : found->second;
  };
  return rewrite(roots, replace, one_of(from));
}

}  // namespace muricea
