// The sweep that turns the graph of one item into the graph of a batch.
#pragma once

#include <span>

#include "muricea/ops/support/batching.h"

namespace muricea {

/// Returns the replacement of each output, which is mapped or shared (ops/support/batching.h). The
/// sweep stops at the batch's own items, and at the nodes in `boundary`, which are shared.
Exprs map_over(const Batch& batch, std::span<const Expr> outputs,
               std::span<const Expr> boundary = {});

/// Whether an operand or a result already has the most axes. All results are then mapped, item by
/// item.
bool has_no_room_for_an_axis(const Node& node);

/// The batching rule of last resort: a scan that applies the node's op to one item in each step.
Exprs one_item_at_a_time(const Batching& batching);

}  // namespace muricea
