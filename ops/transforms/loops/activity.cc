#include "muricea/ops/transforms/loops/activity.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "muricea/graph/traversal.h"
#include "muricea/ops/support/pullback.h"

namespace muricea {
namespace {

// What `bearing` has found for the inner loops. Each round of a fixed point asks again, which would
// take time exponential in their depth.
using Findings = std::map<std::pair<const LoopBody*, std::vector<bool>>, std::vector<bool>>;

// Marks nodes of one body, and propagates the marks across steps to a fixed point.
class Marks {
 public:
  explicit Marks(const LoopBody& body)
      : body_(body),
        parameters_(body.parameters()),
        results_(body.results()),
        is_parameter_(one_of(parameters_)),
        order_(topological_order(results_, is_parameter_)) {}

  std::vector<bool> varying(const std::vector<bool>& varies) && {
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (varies[i]) mark(parameters_[i]);
    }
    const auto is_marked = [this](const Expr& x) { return has(x); };
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Expr& x : order_) {
        const Node& node = Node::of(x);
        if (!is_parameter_(node) && std::ranges::any_of(differentiated_operands(node), is_marked)) {
          mark(x);
        }
      }
      for (std::size_t i = 0; i < body_.states.size(); ++i) {
        if (has(results_[i])) changed |= mark(parameters_[i]);
      }
    }
    return of_parameters();
  }

  // NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
  std::vector<bool> bearing(const std::vector<bool>& has_gradient, Findings& known) && {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (has_gradient[i]) mark(results_[i]);
      if (has_gradient[i] && i < body_.states.size()) mark(parameters_[i]);
    }
    for (bool changed = true; std::exchange(changed, false);) {
      spread_back(known);
      for (std::size_t i = 0; i < body_.states.size(); ++i) {
        if (has(parameters_[i])) changed |= mark(results_[i]);
      }
    }
    return of_parameters();
  }

 private:
  bool has(const Expr& x) const { return marked_.contains(&Node::of(x)); }
  /// Marks x, and returns whether the mark is new.
  bool mark(const Expr& x) {
    return carries_gradient(Node::of(x)) && marked_.insert(&Node::of(x)).second;
  }

  std::vector<bool> of_parameters() const {
    std::vector<bool> marked(parameters_.size());
    for (std::size_t i = 0; i < marked.size(); ++i) marked[i] = has(parameters_[i]);
    return marked;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as above
  void spread_back(Findings& known) {
    std::unordered_map<const Node*, std::vector<bool>> results_of_loops;
    for (const Expr& x : std::views::reverse(order_)) {
      const Node& node = Node::of(x);
      if (is_parameter_(node)) continue;
      if (const auto found = results_of_loops.extract(&node)) {
        const LoopBody& body = *node.as<op::Loop>()->body;
        const auto [entry, is_new] = known.try_emplace({&body, found.mapped()});
        std::vector<bool>& inner = entry->second;
        if (is_new) inner = Marks(body).bearing(found.mapped(), known);
        for (std::size_t i = 0; i < inner.size(); ++i) {
          if (inner[i]) mark(node.operands[i]);
        }
      } else if (has(x) && node.is<op::Result>() && node.operand(0).is<op::Loop>()) {
        std::vector<bool>& results = results_of_loops[&node.operand(0)];
        results.resize(node.operand(0).results.size());
        results[node.as<op::Result>()->number] = true;
      } else if (has(x)) {
        for (const Expr& operand : differentiated_operands(node)) mark(operand);
      }
    }
  }

  const LoopBody& body_;
  std::vector<Expr> parameters_;
  std::vector<Expr> results_;
  NodeTest is_parameter_;
  std::vector<Expr> order_;
  std::unordered_set<const Node*> marked_;
};

}  // namespace

std::vector<bool> active_parameters(const LoopBody& body, const std::vector<bool>& has_gradient,
                                    const std::vector<bool>& varies) {
  std::vector<bool> active = Marks(body).varying(varies);
  Findings known;
  const std::vector<bool> bears = Marks(body).bearing(has_gradient, known);
  for (std::size_t i = 0; i < active.size(); ++i) active[i] = active[i] && bears[i];
  return active;
}

}  // namespace muricea
