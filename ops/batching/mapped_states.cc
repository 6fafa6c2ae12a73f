#include "muricea/ops/batching/mapped_states.h"

#include <algorithm>
#include <map>
#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/batching/sweep.h"
#include "muricea/ops/transforms/recomputation.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

class Finder {
 public:
  // Each round of a fixed point asks about the inner loops again, which would take time exponential
  // in their depth.
  const MappedLoop& find(const op::Loop& loop, const std::vector<bool>& operands) {
    const auto [entry, is_new] = known_.try_emplace({&loop, operands});
    if (is_new) entry->second = to_fixed_point(loop, operands);
    return entry->second;
  }

 private:
  MappedLoop to_fixed_point(const op::Loop& loop, const std::vector<bool>& operands) {
    const LoopBody& body = *loop.body;
    MappedLoop found = {operands, {}, loop.has_count_operand() && operands.back()};
    found.parameters.resize(body.parameters().size());
    for (bool changed = true; std::exchange(changed, false);) {
      found.results = after_one_step(body, found.parameters);
      for (std::size_t i = 0; i < body.states.size(); ++i) {
        changed = changed || (found.results[i] && !found.parameters[i]);
        found.results[i] = found.parameters[i] = found.results[i] || found.parameters[i];
      }
    }
    if (loop.condition) found.stops_by_item = found.parameters[*loop.condition];
    if (found.stops_by_item) {
      std::fill_n(found.parameters.begin(), body.states.size(), true);
      found.results.assign(found.results.size(), true);
    }
    return found;
  }

  std::vector<bool> after_one_step(const LoopBody& body, const std::vector<bool>& is_mapped) {
    const Exprs parameters = body.parameters();
    const NodeTest is_parameter = one_of(parameters);
    NodeSet marked;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (is_mapped[i]) marked.insert(Node::of(parameters[i]));
    }
    for (const Expr& draw : body.draws) {
      if (marked.contains(Node::of(body.step))) marked.insert(Node::of(draw));
    }
    const Exprs results = body.results();
    for (const Expr& x : topological_order(results, is_parameter)) {
      if (!is_parameter(Node::of(x)) && follows(Node::of(x), marked)) marked.insert(Node::of(x));
    }
    return marks_of(results, marked);
  }

  bool follows(const Node& node, const NodeSet& marked) {
    if (std::ranges::count(marks_of(node.operands, marked), true) == 0) return false;
    const auto* result = node.as<op::Result>();
    if (result == nullptr || has_no_room_for_an_axis(node.operand(0))) return true;
    const Node& source = node.operand(0);
    if (const auto* loop = source.as<op::Loop>())
      return find(*loop, marks_of(source.operands, marked)).results[result->number];
    return !source.is<Recompute>() || marked.contains(source.operand(result->number));
  }

  static std::vector<bool> marks_of(const Exprs& values, const NodeSet& marked) {
    std::vector<bool> marks;
    marks.reserve(values.size());
    for (const Expr& x : values) marks.push_back(marked.contains(Node::of(x)));
    return marks;
  }

  std::map<std::pair<const op::Loop*, std::vector<bool>>, MappedLoop> known_;
};

}  // namespace

MappedLoop mapped_values(const op::Loop& loop, const std::vector<bool>& operands) {
  Finder finder;
  return finder.find(loop, operands);
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
