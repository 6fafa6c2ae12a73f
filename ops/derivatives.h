// How a gradient passes through one node.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// `value`, as the op `caller` of `operands` with this derivative.
Expr derived(std::string caller, const Expr& value, std::span<const Expr> operands,
             Derivative derivative, bool opaque = false);

inline bool carries_gradient(const Node& node) {
  return node.is<op::Loop>() || !is_exact(node.dtype);
}

/// The operands that a node's gradient can pass to.
std::span<const Expr> differentiated_operands(const Node& node);

/// A gradient for each of those, or an absent Expr for zeros. Errors are in the name of `caller`.
std::vector<Expr> operand_gradients(std::string_view caller, const Expr& result,
                                    const Expr& gradient);

/// The same for an elementwise op.
std::vector<Expr> elementwise_gradients(Opcode opcode, std::span<const Expr> operands,
                                        const Expr& y, const Expr& g);

/// The conjugate, which is all that tells a complex derivative from a real one.
Expr adjoint(const Expr& x);

}  // namespace muricea
