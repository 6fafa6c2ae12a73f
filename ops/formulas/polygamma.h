// The derivatives of lgamma: digamma, which has order 0, and those after it.
#pragma once

#include "muricea/graph/expr.h"

namespace muricea {

/// Computes g · ψ⁽ᵒʳᵈᵉʳ⁾(x) for an f32 or f64 x. It overflows only if that product does.
Expr times_polygamma(const Expr& g, int order, const Expr& x);

}  // namespace muricea
