// Attention in simpler ops, which store its scores.
#pragma once

#include "muricea/ops/attention/records.h"

namespace muricea {

class AttentionExpansion {
 public:
  AttentionExpansion(op::AttentionFields fields, AttentionOperands operands);

  /// scale · q kᵀ, in the compute type.
  Expr scores() const;
  /// The i64 position of each query, [items or 1, heads or 1, 1, queries, 1].
  Expr query_positions() const;
  /// Applies the change in the fields.
  Expr changed(const Expr& scores) const;

  /// The results of `op::Attention`, for scores that have been changed.
  Exprs attend(const Expr& changed) const;
  /// The results of `op::AttentionGradient`.
  Exprs gradients(const Expr& g, const Expr& peak, const Expr& log2_total, const Expr& delta) const;

 private:
  /// Whether each query sees each key. It is empty if all see all.
  std::optional<Expr> is_seen() const;
  Expr with_unseen_hidden(const Expr& scores) const;

  op::AttentionFields fields_;
  /// Its keys and values are zeros from the length on.
  AttentionOperands x_;
};

}  // namespace muricea
