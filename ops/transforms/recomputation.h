// How `recompute` trades time for memory.
//
// The gradient of a recomputed call is built as any other is, from the call's inner values. Those
// are then replaced by copies. The copies start from a barrier that waits for the gradients that
// come before the call's own. So the compiler can neither merge them with the originals, nor hold
// the copies of two calls at once.
//
//     y = exp(x), dx = dy * y     →     y = exp(x), dx = dy * exp(barrier(x, dy))
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "muricea/graph/traversal.h"

namespace muricea {

/// Marks a call of `recompute`. The first `count` operands are its results, which this node only
/// hands on, and the others are its inputs. Its inner values are all that lie between the two.
struct Recompute {
  std::size_t count;

  static constexpr std::string_view kName = "recompute";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"count", &Recompute::count}};

  std::vector<TensorType> types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
  Exprs vmap(const Batching& batching) const;
};

struct RecomputedCall {
  /// The `Recompute` node.
  Expr call;
  /// Those of its results, and the others that the sweep has finished since the call before.
  Exprs earlier_gradients;
};

/// Rewrites gradients whose own nodes begin at the serial `since`, so that they read copies of the
/// calls' inner values. The calls are in the order in which the backward sweep met them.
Exprs with_recomputed_values(const Exprs& gradients, std::span<const RecomputedCall> calls,
                             std::uint64_t since, const NodeTest& is_boundary);

}  // namespace muricea
