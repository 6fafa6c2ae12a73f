// The sweep that carries gradients from outputs back to chosen nodes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "muricea/ops/support/pullback.h"

namespace muricea {

/// Returns the gradient of each of `xs`, in its `gradient_dtype`, or an empty Expr for zeros. The
/// sweep stops at the nodes in `boundary`. Error messages name `caller`, and `rows` is as in
/// `Pullback`.
Exprs sweep_back(std::string_view caller, std::span<const Expr> outputs,
                 std::span<const Gradient> output_gradients, std::span<const Expr> xs,
                 std::span<const Expr> boundary, const RowSink* rows = nullptr);

}  // namespace muricea
