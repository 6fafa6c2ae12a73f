// What a record's `vmap` is given, and what such rules share.
//
// A graph is first built for one item. Each of its nodes is then either *mapped*, and replaced by
// the values of all items along a new leading axis, or *shared* by all items, and keeps its shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "muricea/graph/node.h"

namespace muricea {

/// The costliest matmul that a sweep has written as a sum of guarded products.
enum class GuardedMatmuls : std::uint8_t { none, small, large };

/// The items that a graph is mapped over.
struct Batch {
  /// The public op in whose name errors are thrown.
  std::string_view caller;
  /// The number of items, which is not 0.
  std::int64_t size;
  /// Nodes of the item's graph, and what takes the place of each.
  Exprs items = {};
  Exprs replacements = {};
  /// The random draws from this serial on give each item its own values. Older ones are shared.
  std::uint64_t draws_since = std::numeric_limits<std::uint64_t>::max();
  /// Inside a loop that stops item by item, a boolean for each item that says whether it still
  /// runs. What the others compute is thrown away, so it must raise no error and have no effect.
  Expr is_running = {};
  /// If set, a zero in a mapped matmul has to cancel even a NaN (ops/batching/exact_zeros.h).
  GuardedMatmuls* guarded_matmuls = nullptr;

  void replace(const Expr& item, const Expr& replacement);

  /// The shape of a mapped value. If an item already has the most axes, it is flattened.
  Shape shape_for(const Shape& item) const;
  /// The replacement x of a value with the shape `item`, broadcast to all items if it is shared.
  Expr mapped(const Expr& x, const Shape& item) const;
  /// The mapped value `running` for the items that still run, and `stopped` for the others.
  Expr while_running(const Expr& running, const Expr& stopped) const;
};

/// The arguments of a batching rule. The rule returns a replacement for each of the node's results,
/// which may be mapped or shared. No value here has the most axes that a tensor can have.
struct Batching {
  const Batch& batch;
  /// The node in the item's graph.
  const Expr& result;
  /// The replacements of its operands.
  Exprs operands;

  const Node& node() const { return Node::of(result); }
  /// The shape of the only result, if it is mapped.
  Shape shape() const { return batch.shape_for(result.shape()); }
  bool is_mapped(std::size_t i) const { return operands[i].shape() != node().operand(i).shape; }
  bool maps_only_the_first() const;
  /// An operand with the leading axis, even if it is shared.
  Expr mapped(std::size_t i = 0) const {
    return batch.mapped(operands[i], node().operand(i).shape);
  }
  /// An operand that holds indices, as it was before being broadcast. It is 0 for stopped items.
  Expr indices(std::size_t i) const;

  /// Applies an op to all the operands, each with the leading axis.
  Exprs through(Op op) const;
  /// Applies an op that treats each row of its first operand by itself, to the rows of all items at
  /// once. It returns nothing if another operand is mapped.
  Exprs through_joined_rows(Op op) const;
};

/// Joins the items of a mapped value along one of their axes, so that it has an item's rank.
Expr joined_items(const Expr& x, int axis);
/// The inverse of `joined_items`, for that many items.
Expr parted_items(const Expr& x, int axis, std::int64_t count);

}  // namespace muricea
