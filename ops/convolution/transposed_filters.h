// The gradient of a convolution's input, with its weight in the order that the CPU's kernel reads:
// [groups, channels of each, kernel…, outputs of each]. The operand keeps the shape of the plain
// weight. Only the compiler makes this record.
#pragma once

#include "muricea/ops/convolution/record.h"

namespace muricea {
namespace op {

struct TransposedFiltersConvolution : ConvolutionFields {
  static constexpr std::string_view kName = "transposed_filters_convolution";
  static constexpr Traits kTraits = {
      .form = Form::composite, .is_differentiable = false, .fixes_dtypes = true};

  TensorType types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
};

}  // namespace op

/// The record above for a node of `op::Convolution` that gives the input, on a view of its weight.
Expr with_transposed_filters(const Node& convolution);

}  // namespace muricea
