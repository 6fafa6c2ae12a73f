// Builds attention on operands of any rank.
#pragma once

#include <cstdint>
#include <functional>

#include "muricea/ops/attention/records.h"

namespace muricea {

/// Folds leading axes of any number into [items, heads, group].
class HeadFolding {
 public:
  /// The last axis of `batch` holds the heads of the queries, of which each `group` share one head
  /// of keys and values.
  HeadFolding(const Shape& batch, std::int64_t group);

  /// Takes a value that broadcasts to the batch and two more axes, or that has a head for each
  /// group. Axes of size 1 stay so where they can.
  Expr folded(const Expr& x) const;
  Expr unfolded(const Expr& x) const;

  /// Folds each operand, and broadcasts q, k and v as the records need them.
  AttentionOperands folded(AttentionOperands x) const;

 private:
  Shape batch_;
  Shape folded_;
};

/// Takes the scores and the i64 positions of the queries, both with the caller's leading axes, and
/// returns changed scores of the same type.
using ScoreFunction = std::function<Expr(const Expr& scores, const Expr& query_positions)>;

/// The result of attention, on operands that have been checked but not folded. The fields' `change`
/// is found from `change`, which is called once, unless it is empty.
Expr attend(op::AttentionFields fields, const AttentionOperands& operands,
            const HeadFolding& folding, const ScoreFunction& change);

}  // namespace muricea
