#pragma once

#include "muricea/ops/attention/records.h"

namespace muricea {

/// Returns a power of two for each head, by which to multiply the result's gradient `g` so that
/// attention's backward pass fits the range of f16. The pass is linear in g, so dividing its
/// results by the same factor undoes it. The change to the scores must have a slope of 1.
///
/// Neither g nor the gradient of a score can then overflow. The gradients of q, k and v overflow
/// only if f16 cannot hold them unscaled. Within those bounds the factor is as large as it can be,
/// so that small gradients do not underflow.
Expr gradient_scale(const AttentionOperands& x, double score_scale, const Expr& g);

}  // namespace muricea
