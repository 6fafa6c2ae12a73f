#include "muricea/ops/convolution/transposed_filters.h"

#include "muricea/ops/shapes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Transposes each group's matrix, which has so many rows.
Expr with_groups_transposed(const Expr& w, std::int64_t groups, std::int64_t rows) {
  return reshape(transpose(reshape(w, {groups, rows, -1}), {0, 2, 1}), w.shape());
}

}  // namespace

TensorType op::TransposedFiltersConvolution::types(const Signature& in) const {
  const TensorType type = Convolution{ConvolutionFields(*this)}.types(in);
  if (gives != ConvolutionTensor::input || in[0].shape().count() == 0)
    in.refuse<Error>("it gives only an input, by a weight that is not empty");
  return type;
}

Exprs op::TransposedFiltersConvolution::expand(const Exprs& operands) const {
  const Shape& shape = operands[0].shape();
  const Expr w = with_groups_transposed(operands[0], groups, shape.count() / shape[0]);
  return Convolution{ConvolutionFields(*this)}.expand({w, operands[1]});
}

Expr with_transposed_filters(const Node& convolution) {
  const op::Convolution& plain = *convolution.as<op::Convolution>();
  const Expr& w = convolution.operands[0];
  return apply_op(op::TransposedFiltersConvolution{op::ConvolutionFields(plain)},
                  {with_groups_transposed(w, plain.groups, w.shape()[0] / plain.groups),
                   convolution.operands[1]});
}

}  // namespace muricea
