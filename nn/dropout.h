#pragma once

#include "muricea/nn/context.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// In training, zeroes each element with the probability `p` and scales the rest by 1 / (1 - p).
Expr dropout(const Expr& x, double p, const Context& context);

}  // namespace muricea::nn
#pragma GCC visibility pop
