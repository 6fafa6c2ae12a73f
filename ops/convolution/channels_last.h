// A convolution in the layout that a GPU's kernels take. Only the compiler makes this record.
//
//     x  [batch, lengths…, groups · inputs]
//     w  [kernel…, inputs, groups · outputs]
//     y  [batch, places…, groups · outputs]
//
// In an operand, a group's inputs and outputs are padded with zeros, so that a kernel can load them
// in aligned packs. The result has no padding.
//
// Groups of few channels would waste most of each load and of each tile. So several are *merged*
// into one, by giving the weight operand zeros from each group's inputs to the others' outputs. It
// then has `merged` times the inputs, and nothing is padded.
#pragma once

#include "muricea/ops/convolution/record.h"

namespace muricea {
namespace op {

struct ChannelsLastConvolution : ConvolutionFields {
  /// Those of one group, without the padding.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t merged = 1;

  static constexpr std::string_view kName = "channels_last_convolution";
  static constexpr Traits kTraits = {
      .form = Form::composite, .is_differentiable = false, .fixes_dtypes = true};
  static constexpr std::tuple kFields = std::tuple_cat(
      ConvolutionFields::kFields, std::tuple{Field{"inputs", &ChannelsLastConvolution::inputs},
                                             Field{"outputs", &ChannelsLastConvolution::outputs},
                                             Field{"merged", &ChannelsLastConvolution::merged}});

  TensorType types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
};

}  // namespace op

/// The record above for a node of `op::Convolution`, on rearranged views of that node's operands.
Expr with_channels_last(const Node& convolution);

/// Undoes that rearrangement for its result.
Expr with_channels_first(const Expr& result);

}  // namespace muricea
