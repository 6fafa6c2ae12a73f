#pragma once

#include "muricea/ops/convolution/record.h"

namespace muricea {

/// A convolution or one of its gradients in simpler ops, for a backend that has no kernel for it.
/// A depthwise one is a stencil, or a sum that fuses with its loads. Any other is a matmul of the
/// filters and the patches, which for a 1 × 1 kernel are just the input.
Expr expand_convolution(const op::Convolution& record, const Exprs& operands);

}  // namespace muricea
