// Keeps 0 · ∞ out of gradients and tangents.
//
// A finite loss may depend on values that are infinite or NaN, in a branch that `where` did not
// take or where `sigmoid` saturates. Their gradient is 0, and must stay 0 through VJPs that
// multiply it by such values. A guard costs two elementwise ops, so each `Gradient` records whether
// this can happen, and guards are added only then. A matmul's guard costs more, and is part of its
// own VJP.
//
// A tangent goes the other way, so there it is the slope that is 0, and the tangent that is not
// finite. It is guarded at the op that hides the value. A tangent of 0 also stays 0 whatever the
// slope. Matmuls see to both in ops/batching/exact_zeros.h.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "muricea/ops/support/pullback.h"

namespace muricea {

/// Adds the guards that `passed` needs. The node's rule made it from the `received` gradient, for
/// the differentiated operand of that number.
Gradient guarded(const Node& node, std::size_t operand, const Gradient& received, Expr passed);

/// Returns `rule(tangent)`, with the guards that it needs. The rule gives the part of an
/// elementwise node's tangent that comes from the operand of that number. `steep` is as in
/// `Pushforward`.
Expr guarded_tangent(const Node& node, std::size_t operand, const Expr& tangent, bool steep,
                     const std::function<Expr(const Expr&)>& rule);

/// Whether the node's derivative can be infinite where its result is finite.
bool may_be_steep(const Node& node);

/// What is known of the gradients that a node with several results passes on. It has no value.
Gradient below_several_results(const Node& node, std::span<const Gradient> received);

/// Which elements of that operand the loss may ignore, given which elements of the node it may.
Masked masked_below(const Node& node, std::size_t operand, Masked above);

/// Whether the node can hold no infinity, given which of its operands can hold none. Infinities are
/// taken to come from data and from poles, and not from weights that have overflowed.
bool is_bounded_by(const Node& node, const NodeTest& is_bounded);

/// Whether one step of the loop may mask a value that comes from a state.
bool masks_its_states(const Node& loop);

/// Whether the op's rule only copies, negates or selects the gradient, and so cannot round it or
/// turn a zero into a NaN.
bool only_routes_gradient(Opcode opcode);

}  // namespace muricea
