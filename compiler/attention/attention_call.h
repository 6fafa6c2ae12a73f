// Attention or its gradient, together with the views and the cheap work around it.
#pragma once

#include <memory>

#include "muricea/graph/composite.h"
#include "muricea/vm/ir/attention.h"

namespace muricea {

/// Its operands are the values in memory that the description's inputs refer to, and its results
/// are the outputs. Only the compiler makes this record.
struct AttentionCall {
  std::shared_ptr<const Attention> description;
  /// The part of the graph that it stands for.
  Expansion replaced;

  static constexpr std::string_view kName = "attention_call";
  static constexpr Traits kTraits = {
      .form = Form::composite, .is_differentiable = false, .is_unique = true, .fixes_dtypes = true};
  static constexpr std::tuple kFields = {Unsaved{&AttentionCall::description},
                                         Unsaved{&AttentionCall::replaced}};
  std::string_view label() const;
  std::vector<TensorType> types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
};

bool is_attention(const Node& node);

/// What a backend needs to know to claim an `AttentionCall`, or a node that `is_attention`. For the
/// latter it has only the sizes and the options. It is null for any other node, and for attention
/// that no kernel takes.
std::shared_ptr<const Attention> attention_in(const Node& node);

}  // namespace muricea
