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

bool has_no_room_for_an_axis(const Node& node) {
  const auto is_full = [](const TensorType& type) { return type.shape.rank() == kMaxRank; };
  return std::ranges::any_of(operand_types(node), is_full) ||
         std::ranges::any_of(result_types(node), is_full);
}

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
    const auto is_done = [this](const Node& node) {
      return node.serial < oldest_ || done_.contains(node);
    };
    for_each_node(outputs, is_done, [&](const Expr& x) {
      if (!is_done(Node::of(x))) visit(x);
    });
    return current(outputs);
  }

  // A Variable has one value, so it cannot take an update from each item.
  void require_shared_updates() {
    while (!updates_.empty()) {
      const Update update = std::move(updates_.back());
      updates_.pop_back();
      replacements_of({&update.value, 1});
      if (replaced_.find(Node::of(update.value)) == nullptr) continue;
      fail<Error>(
          "{}: each item has its own update of {}; a batch norm in training mode, for one, has to "
          "see the whole batch",
          batch_.caller, describe(update.variable));
    }
  }

 private:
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
    const std::vector<Update> carried = carried_by({&x, 1});
    updates_.insert(updates_.end(), carried.begin(), carried.end());
    const bool is_own_draw = node.is<op::Draw>() && node.serial >= batch_.draws_since;
    const auto is_replaced = [this](const Expr& each) {
      return replaced_.find(Node::of(each)) != nullptr;
    };
    if (!is_own_draw && std::ranges::none_of(node.operands, is_replaced)) return;

    const auto* result = node.as<op::Result>();
    Exprs results = result != nullptr ? Exprs{replaced_[node.operand(0)][result->number]}
                                      : by_rule({batch_, x, current(node.operands)}, is_own_draw);
    if (!node.name.empty()) results[0] = named(results[0], node.name);
    results[0] = carrying(results[0], carried);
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
  std::vector<Update> updates_;
};

}  // namespace

Exprs map_over(const Batch& batch, std::span<const Expr> outputs, std::span<const Expr> boundary) {
  BatchSweep sweep(batch, boundary);
  Exprs results = sweep.replacements_of(outputs);
  sweep.require_shared_updates();
  return results;
}
// NOLINTEND(misc-no-recursion)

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
