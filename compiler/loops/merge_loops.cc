#include "muricea/compiler/loops/merge_loops.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

const Node* node_of(const Expr& x) { return &Node::of(x); }

bool same_nodes(std::span<const Expr> a, std::span<const Expr> b) {
  return std::ranges::equal(a, b, {}, node_of, node_of);
}

// A loop, and what the later loops that it stands in for have added to it.
class MergedLoop {
 public:
  explicit MergedLoop(const Node& first)
      : first_(first), body_(*first.as<op::Loop>()->body), own_states_(body_.states.size()) {
    firsts_.assign(first.operands.begin(), first.operands.begin() + std::ssize(body_.states));
  }

  // The other loop may have more states or fewer. Its own must not start from any loop's results,
  // since they would then have to be ready before the first loop.
  bool can_take(const Node& other) const {
    const auto way_of = [](const Node& node) {
      const op::Loop& loop = *node.as<op::Loop>();
      return std::tie(loop.count, loop.backwards, loop.condition, loop.max_steps);
    };
    const LoopBody& body = *other.as<op::Loop>()->body;
    const std::span operands = other.operands;
    const std::size_t states = body.states.size();
    const std::size_t shared = std::min(states, body_.states.size());
    const auto start_alike = [shared](std::span<const Expr> a, std::span<const Expr> b) {
      return same_nodes(a.first(shared), b.first(shared));
    };
    const auto needs_no_loop = [](const Expr& x) { return has_none_of<op::Loop>(Node::of(x)); };
    return way_of(other) == way_of(first_) && start_alike(body.states, body_.states) &&
           start_alike(body.next, body_.next) && start_alike(operands, firsts_) &&
           same_nodes(body.slices, body_.slices) && same_nodes(body.captures, body_.captures) &&
           same_nodes(body.draws, body_.draws) &&
           same_nodes(operands.subspan(states), std::span(first_.operands).subspan(own_states_)) &&
           std::ranges::all_of(operands.subspan(shared, states - shared), needs_no_loop) &&
           !calls_an_op_with_effects(body);
  }

  void take(const Node& other) {
    const LoopBody& body = *other.as<op::Loop>()->body;
    for (std::size_t i = firsts_.size(); i < body.states.size(); ++i) {
      body_.states.push_back(body.states[i]);
      body_.next.push_back(body.next[i]);
      firsts_.push_back(other.operands[i]);
    }
    for (const Expr& x : body.collected) {
      if (place_of(x) == body_.collected.size()) body_.collected.push_back(x);
    }
    has_taken_any_ = true;
  }

  bool has_taken_any() const { return has_taken_any_; }

  // Makes the node, once. `operands` are those of the first loop, as the pass has rewritten them.
  void build(Exprs operands) {
    if (!results_.empty()) return;
    const auto own = static_cast<std::ptrdiff_t>(own_states_);
    operands.insert(operands.begin() + own, firsts_.begin() + own, firsts_.end());
    op::Loop loop = *first_.as<op::Loop>();
    loop.body = std::make_shared<LoopBody>(body_);
    results_ = loop_results(std::move(loop), std::move(operands));
  }

  const Expr& result(const Node& member, std::size_t number) const {
    const LoopBody& body = *member.as<op::Loop>()->body;
    if (number < body.states.size()) return results_[number];
    return results_[body_.states.size() + place_of(body.collected[number - body.states.size()])];
  }

 private:
  std::size_t place_of(const Expr& collected) const {
    return std::ranges::find(body_.collected, node_of(collected), node_of) -
           body_.collected.begin();
  }

  const Node& first_;
  LoopBody body_;
  std::size_t own_states_;
  Exprs firsts_;
  bool has_taken_any_ = false;
  Exprs results_;
};

}  // namespace

std::vector<Expr> merge_loops(std::span<const Expr> roots) {
  std::deque<MergedLoop> loops;
  std::unordered_map<const Node*, std::vector<MergedLoop*>> by_first_state;
  std::unordered_map<const Node*, MergedLoop*> homes;
  for_each_node(roots, has_none_of<op::Loop>, [&](const Expr& x) {
    const Node& node = Node::of(x);
    const auto* loop = node.as<op::Loop>();
    if (loop == nullptr || loop->body->states.empty()) return;
    std::vector<MergedLoop*>& alike = by_first_state[node_of(loop->body->states[0])];
    const auto found =
        std::ranges::find_if(alike, [&](const MergedLoop* each) { return each->can_take(node); });
    if (found == alike.end()) {
      homes[&node] = alike.emplace_back(&loops.emplace_back(node));
    } else {
      (homes[&node] = *found)->take(node);
    }
  });
  std::erase_if(homes, [](const auto& entry) { return !entry.second->has_taken_any(); });
  if (homes.empty()) return {roots.begin(), roots.end()};

  const auto replace = [&homes](const Expr& x, const Node& original) {
    const auto* result = original.as<op::Result>();
    const auto home = homes.find(result != nullptr ? &original.operand(0) : &original);
    if (home == homes.end()) return x;
    if (result == nullptr) {
      home->second->build(Node::of(x).operands);
      return x;
    }
    const Expr& merged = home->second->result(original.operand(0), result->number);
    return original.name.empty() ? merged : named(merged, original.name);
  };
  return rewrite(roots, replace, has_none_of<op::Loop>);
}

}  // namespace muricea
