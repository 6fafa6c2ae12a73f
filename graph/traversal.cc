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

std::vector<Expr> topological_order(std::span<const Expr> roots) {
  struct Visit {
    const Expr* expr;
    std::size_t next_operand;
  };
  std::vector<Expr> order;
  std::unordered_set<const Node*> seen;
  std::vector<Visit> path;
  const auto enter = [&](const Expr& x) {
    if (seen.insert(&Node::of(x)).second) path.push_back({&x, 0});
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
                          const std::function<Expr(const Expr& node, const Node& original)>& rule) {
  std::unordered_map<const Node*, Expr> replaced;
  const auto current = [&replaced](const Expr& x) {
    const auto found = replaced.find(&Node::of(x));
    return found == replaced.end() ? x : found->second;
  };
  const auto is_replaced = [&replaced](const Expr& x) { return replaced.contains(&Node::of(x)); };

  for (const Expr& x : topological_order(roots)) {
    const Node& original = Node::of(x);
    Expr rebuilt = x;
    if (std::ranges::any_of(original.operands, is_replaced)) {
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

}  // namespace muricea
