// First values for a weight [outputs, inputs, kernel…]. Its fan-in is inputs · kernel, and its
// fan-out outputs · kernel.
#pragma once

#include "muricea/ops/random.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// With the variance 2 / (fan-in + fan-out), which suits tanh and sigmoid.
Expr glorot_uniform(const Random& rng, const Shape& shape, DType dtype = f32);
Expr glorot_normal(const Random& rng, const Shape& shape, DType dtype = f32);

/// With the variance 2 / fan-in, which suits relu.
Expr he_uniform(const Random& rng, const Shape& shape, DType dtype = f32);
Expr he_normal(const Random& rng, const Shape& shape, DType dtype = f32);

}  // namespace muricea::nn
#pragma GCC visibility pop
