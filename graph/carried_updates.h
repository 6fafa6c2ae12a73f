// Updates that are attached to a value, such as those of a batch norm's running statistics. They
// are stored on an identity node, and take part in no computation until a Graph collects them.
#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/graph/traversal.h"
#include "muricea/graph/variable.h"

namespace muricea {

/// Returns x with the updates attached.
Expr carrying(const Expr& x, std::vector<Update> updates);

/// Returns the updates attached to these nodes, without looking at their operands.
std::vector<Update> carried_by(std::span<const Expr> nodes);

/// Returns the updates attached anywhere under the roots, or under the values of those updates. The
/// search stops at nodes that are outside, and leaves out the Variables of `given`.
std::vector<Update> all_carried(std::span<const Expr> roots, const NodeTest& is_outside,
                                std::span<const Update> given = {});

/// Sorts the updates by the age of their values, the oldest first.
std::vector<Update> in_order_of_creation(std::vector<Update> updates);

/// Merges the updates into one for each Variable. Several updates of one Variable are applied in
/// creation order: each reads the value that the previous one wrote, unless it was already computed
/// from that value.
std::vector<Update> chained(std::vector<Update> updates);

/// Returns `given`, followed by one update for each other Variable that has updates attached
/// anywhere under the outputs or the updates.
std::vector<Update> with_carried_updates(std::span<const Expr> outputs, std::vector<Update> given);

}  // namespace muricea
