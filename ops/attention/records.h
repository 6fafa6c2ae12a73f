// The records of attention and of its gradient. vm/ir/attention.h gives their formulas.
//
// Every operand has five axes, of which the first three are [items, heads, group].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea::op {

struct AttentionFields {
  double scale = 1;
  bool causal = false;
  std::int64_t window = 0;
  bool blind_gives_zeros = true;
  bool has_offset = false;
  bool has_length = false;
  /// The text of a `ScoreChange`.
  std::string change = {};

  static constexpr std::tuple kFields = {
      Field{"scale", &AttentionFields::scale},
      Field{"causal", &AttentionFields::causal},
      Field{"window", &AttentionFields::window},
      Field{"blind_gives_zeros", &AttentionFields::blind_gives_zeros},
      Field{"has_offset", &AttentionFields::has_offset},
      Field{"has_length", &AttentionFields::has_length},
      Field{"change", &AttentionFields::change}};
};

/// The operands are the `AttentionOperands`. The results are the attention, and the statistics
/// `peak` and `log2_total`. For derivatives the peak is a constant, which changes none of them.
struct Attention : AttentionFields {
  static constexpr std::string_view kName = "attention";
  static constexpr Traits kTraits = {.form = Form::composite};

  std::vector<TensorType> types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
  bool shortcuts(const Node& node, const NodeTest& varies) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs vmap(const Batching& batching) const;
  bool masks(const Node& node) const;
};

/// The operands are the `AttentionOperands`, and then the result's gradient, the two statistics and
/// `delta`. The results are the gradients of q, k and v, in their `gradient_dtype`.
struct AttentionGradient : AttentionFields {
  static constexpr std::size_t kOwnOperands = 4;

  static constexpr std::string_view kName = "attention_gradient";
  static constexpr Traits kTraits = {.form = Form::composite};
  static std::string_view label() { return "attention gradient"; }

  std::vector<TensorType> types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
  Exprs vmap(const Batching& batching) const;
};

}  // namespace muricea::op

namespace muricea {

/// The operands that both records begin with, in their order.
struct AttentionOperands {
  /// [items, heads, group, queries, width].
  Expr q;
  /// These two have q's items and heads, and a group of 1.
  Expr k;
  Expr v;
  /// These two are i64, and broadcast to [items, heads, 1, 1, 1].
  std::optional<Expr> offset = {};
  std::optional<Expr> length = {};
  /// The operands of the change, which broadcast to the scores.
  Exprs of_change = {};

  static AttentionOperands from(const op::AttentionFields& fields, std::span<const Expr> operands);
  Exprs list() const;

  TensorType scores_type() const;
  /// Whether q, k and v have one dtype, and none is empty.
  bool are_regular() const;
};

}  // namespace muricea
