// Matrix products. f16 and bf16 are summed in f32, and integers wrap.
#pragma once

#include <string_view>
#include <vector>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The matmul over the last two axes; leading axes broadcast. A vector counts as a row on the left
/// and as a column on the right. A transposed operand is not copied.
Expr matmul(const Expr& a, const Expr& b);

/// Sums over the last axis of a and the last but one of b, or b's only one. Scalars just multiply.
Expr dot(const Expr& a, const Expr& b);

/// The outer product of a and b, which are flattened first.
Expr outer(const Expr& a, const Expr& b);

/// Sums over the last `axes` axes of a and the first `axes` of b.
Expr tensordot(const Expr& a, const Expr& b, int axes = 2);
/// Sums over pairs of axes. The result has a's other axes, then b's.
Expr tensordot(const Expr& a, const Expr& b, const Axes& a_axes, const Axes& b_axes);

/// The cross product of the vectors along the last axis, which has size 3. Other axes broadcast.
Expr cross(const Expr& a, const Expr& b);

/// Sums products of the operands' elements, in Einstein's notation: "bij,bjk->bik". A letter that
/// an operand repeats takes its diagonal, and "..." stands for axes that broadcast. Without "->"
/// the result has those axes, and then the letters that occur only once, in ASCII order. Operands
/// are multiplied in pairs, in an order that takes little arithmetic.
Expr einsum(std::string_view equation, const std::vector<Expr>& operands);

}  // namespace muricea
#pragma GCC visibility pop
