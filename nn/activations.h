// Beside these, relu, sigmoid, tanh, softplus and softmax are ordinary ops.
#pragma once

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

Expr leaky_relu(const Expr& x, double slope = 0.01);  ///< x above 0, else slope · x
Expr gelu(const Expr& x);       ///< x · Φ(x), with the normal distribution's Φ
Expr gelu_tanh(const Expr& x);  ///< its approximation through tanh, which GPT-2 uses
Expr silu(const Expr& x);       ///< x · sigmoid(x)
Expr mish(const Expr& x);       ///< x · tanh(softplus(x))

/// The probabilities along the axis that are nearest to x. Unlike `softmax`, it gives exact zeros.
Expr sparsemax(const Expr& x, int axis = -1);

}  // namespace muricea::nn
#pragma GCC visibility pop
