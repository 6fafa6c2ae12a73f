// What the derivatives of matmuls and of convolutions share. The gradient of one operand, `own`, is
// a product of the result's gradient and the `other` operand.
#pragma once

#include "muricea/ops/support/pullback.h"

namespace muricea {

const Node& beneath_views(const Expr& x);

/// The 16-bit dtype that x was widened from, or else its own.
DType unwidened_dtype(const Expr& x);

/// Whether `other` may be data, which can hold NaNs that the loss masks out. A Variable that is
/// being trained is taken for a weight, unless `own` is a Variable too.
bool may_be_data(const Expr& other, const Expr& own, const Pullback& pullback);

/// Whether `other` may hold an infinity that came from the data. A stored value that multiplies a
/// computed one is taken for a weight, unless it is an input that is not being differentiated.
bool may_be_infinite(const Expr& other, const Expr& own, const Pullback& pullback);

/// Zeroes the non-finite elements of x outside `is_used`. If x was widened from 16 bits, the result
/// is again such a cast, so that its matmul can still read 16-bit operands.
Expr finite_where_unused(const Expr& x, const Expr& is_used);

/// The backward products of an f16 layer need an f16 gradient to run on tensor cores, but f16
/// cannot hold small ones. This returns the power of two that brings the largest of g to the top of
/// its range. It is loss scaling, done afresh for each layer.
Expr f16_gradient_scale(const Expr& g);

}  // namespace muricea
