// Conversions between a tensor and the stack (graph/loop.h) that holds its rows along axis 0.
#pragma once

#include "muricea/graph/expr.h"

namespace muricea {

Expr to_stack(const Expr& rows);

/// The rows of a stack, each of that shape.
Expr from_stack(const Expr& stack, const Shape& row);

/// Pads or trims a stack's rows to `length`. Row padding depends on the dtype, so a cast needs
/// this.
Expr with_row_length(const Expr& stack, std::int64_t length);

}  // namespace muricea
