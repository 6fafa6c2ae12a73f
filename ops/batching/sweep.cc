#include "muricea/ops/batching/sweep.h"

#include <algorithm>
#include <utility>

#include "muricea/graph/carried_updates.h"
#include "muricea/graph/composite.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/loops.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops and composites
class BatchSweep {
 public:
  BatchSweep(const Batch& batch, std::span<const Expr> boundary)
      : batch_(batch), oldest_(batch.draws_since) {
    for (const Expr& x : boundary) done_.insert(Node::of(x));
    for (std::size_t i = 0; i < batch.items.size(); ++i) {
      const Node& item = Node::of(batch.items[i]);
      done_.insert(item);
      replaced_[item] = {batch.replacements[i]};
      oldest_ = std::min(oldest_, item.serial);
    }
  }

  Exprs replacements_of(std::span<const Expr> outputs) {
    for_each_node(
        outputs, [this](const Node& node) { return is_done(node); },
        [this](const Expr& x) {
          if (!is_done(Node::of(x))) visit(x);
        });
    return current(outputs);
  }

  // A Variable has one value, so it cannot take an update from each item. One that all items share
  // still gets a new value if it is computed beside theirs, as in a loop.
  void replace_updates(std::span<const Expr> outputs) {
    const auto is_outside = [this](const Node& node) { return is_done(node); };
    NodeSet renewed_variables;
    NodeSet seen;
    for (const auto& [variable, value] : in_order_of_creation(all_carried(outputs, is_outside))) {
      if (!seen.insert(Node::of(value))) continue;
      const Expr now = replacements_of({&value, 1})[0];
      if (now.shape() != value.shape()) {
        fail<Error>(
            "{}: each item has its own update of {}, or takes its own steps or branch to it; a "
            "batch norm in training mode, for one, has to see the whole batch",
            batch_.caller, describe(variable));
      }
      // Updates are applied in the order of their values' creation, so all later ones are renewed.
      if (is_replaced(value)) renewed_variables.insert(Node::of(variable));
      if (renewed_variables.contains(Node::of(variable)))
        replaced_[Node::of(value)] = {
            Node{op::Reshape{}, now.dtype(), now.shape(), {now}}.into_expr()};
    }
  }

 private:
  bool is_done(const Node& node) const { return node.serial < oldest_ || done_.contains(node); }
  bool is_replaced(const Expr& x) const { return replaced_.find(Node::of(x)) != nullptr; }

  Exprs current(std::span<const Expr> values) const {
    Exprs all(values.begin(), values.end());
    for (Expr& x : all) {
      if (const Exprs* found = replaced_.find(Node::of(x))) x = found->front();
    }
    return all;
  }

  void visit(const Expr& x) {
    const Node& node = Node::of(x);
    done_.insert(node);
    std::vector<Update> carried = carried_by({&x, 1});
    const bool is_own_draw = node.is<op::Draw>() && node.serial >= batch_.draws_since;
    const auto changes = [this](const Expr& each) { return is_replaced(each); };
    if (!is_own_draw && std::ranges::none_of(node.operands, changes) &&
        std::ranges::none_of(carried, changes, &Update::value)) {
      return;
    }

    Exprs results;
    if (const auto* result = node.as<op::Result>()) {
      results = {replaced_[node.operand(0)][result->number]};
    } else if (carried.empty()) {
      results = by_rule({batch_, x, current(node.operands)}, is_own_draw);
    } else {
      for (Update& update : carried) update.value = current({&update.value, 1})[0];
      results = {carrying(current(node.operands)[0], std::move(carried))};
    }
    if (!node.name.empty()) results[0] = named(results[0], node.name);
    replaced_[node] = std::move(results);
  }

  Exprs by_rule(const Batching& batching, bool is_own_draw) {
    const Node& node = batching.node();
    if (!is_own_draw && !batching.is_mapped(0) && batching.maps_only_the_first())
      return results_of(with_operands(node, batching.operands));
    if (has_no_room_for_an_axis(node)) return one_item_at_a_time(batching);
    if (node.op.traits().takes_leading_axes) return batching.through(node.op);
    Exprs results = node.op->vmap(batching);
    return results.empty() ? replacements_of(inlined(node)) : results;
  }

  const Batch& batch_;
  std::uint64_t oldest_;
  NodeSet done_;
  /// For a node with several results, this holds the replacement of each.
  NodeMap<Exprs> replaced_;
};

}  // namespace

Exprs map_over(const Batch& batch, std::span<const Expr> outputs, std::span<const Expr> boundary) {
  BatchSweep sweep(batch, boundary);
  sweep.replace_updates(outputs);
  return sweep.replacements_of(outputs);
}
// NOLINTEND(misc-no-recursion)

bool has_no_room_for_an_axis(const Node& node) {
  const auto is_full = [](const TensorType& type) { return type.shape.rank() == kMaxRank; };
  return std::ranges::any_of(operand_types(node), is_full) ||
         std::ranges::any_of(result_types(node), is_full);
}

Exprs one_item_at_a_time(const Batching& batching) {
  const Batch& batch = batching.batch;
  const Node& node = batching.node();
  const std::vector<TensorType> types = result_types(node);
  Exprs xs;
  for (std::size_t i = 0; i < batching.operands.size(); ++i) {
    if (batching.is_mapped(i)) xs.push_back(batching.operands[i]);
  }
  if (!Node::is_absent(batch.is_running)) xs.push_back(batch.is_running);

  const auto step = [&](const Exprs& /*state*/, const Exprs& rows) {
    const auto computed = [&] {
      Exprs operands = batching.operands;
      for (std::size_t i = 0, row = 0; i < operands.size(); ++i) {
        if (batching.is_mapped(i)) operands[i] = reshape(rows[row++], node.operand(i).shape);
      }
      return results_of(with_operands(node, std::move(operands)));
    };
    const auto skipped = [&] {
      Exprs all;
      all.reserve(types.size());
      for (const auto& [dtype, shape] : types) all.push_back(zeros(shape, dtype));
      return all;
    };
    Exprs results =
        Node::is_absent(batch.is_running) ? computed() : cond(rows.back(), computed, skipped);
    for (Expr& x : results) {
      if (x.shape().rank() == kMaxRank) x = reshape(x, {x.shape().count()});
    }
    return Scanned{{}, results};
  };
  return scan({}, xs, step).outputs;
}

}  // namespace muricea
