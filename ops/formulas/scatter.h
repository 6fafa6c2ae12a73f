// Scatter-add. It sorts instead of using atomics, so the result is bitwise the same on every run.
#pragma once

#include <cstdint>

#include "muricea/graph/node.h"

namespace muricea {

/// The adjoint of `gather`: its axis gets `size` elements, each the sum of the values whose index
/// leads there. The indices have the values' rank and broadcast to their shape.
Expr scatter(const op::Gather& gather, const Expr& indices, const Expr& values, std::int64_t size);

}  // namespace muricea
