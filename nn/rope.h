#pragma once

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Rotary position embedding of x […, length, width], as in Llama: elements i and i + width / 2 are
/// rotated together by the angle position · base^(-2i / width). The positions are integers or
/// floats, and broadcast to […, length]. The width has to be even.
Expr rope(const Expr& x, const Expr& positions, double base = 10000);

/// The same with the angles position · frequencies[i], as models with a stretched context need. The
/// frequencies are width / 2 floats, best given in f64.
Expr rope(const Expr& x, const Expr& positions, const Expr& frequencies);

}  // namespace muricea::nn
#pragma GCC visibility pop
