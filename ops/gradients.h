// Automatic differentiation. Derivatives are ordinary Exprs, so they fuse and can be differentiated
// again.
#pragma once

#include <concepts>
#include <functional>
#include <vector>

#include "muricea/graph/derivative.h"
#include "muricea/graph/expr.h"
#include "muricea/graph/variable.h"

#pragma GCC visibility push(default)
namespace muricea {

/// The gradient of a scalar float loss with respect to each of `xs`: Variables, inputs or any other
/// float or complex Exprs. It is zeros for a Variable or an input that the loss does not depend on.
/// Any other Expr has to equal a value that the loss was computed from.
std::vector<Expr> grad(const Expr& loss, const std::vector<Expr>& xs);

/// The vector-Jacobian product: the gradients of `xs`, given those of the `outputs`, each of its
/// output's dtype and shape.
std::vector<Expr> vjp(const std::vector<Expr>& outputs, const std::vector<Expr>& xs,
                      const std::vector<Expr>& output_gradients);

/// The Jacobian-vector product: the tangents of the `outputs`, given those of `xs`, each of its x's
/// dtype and shape. `xs` are as for `grad`.
std::vector<Expr> jvp(const std::vector<Expr>& outputs, const std::vector<Expr>& xs,
                      const std::vector<Expr>& tangents);

/// The derivative of each element of y with respect to each element of x, a float. It has y's axes
/// and then x's, and is computed in the mode that takes fewer passes.
Expr jacobian(const Expr& y, const Expr& x);

/// The second derivatives of a scalar float loss. It has x's axes twice.
Expr hessian(const Expr& loss, const Expr& x);

// Overloads for a vector of Variables. They are templates so that a braced list always selects the
// overloads above.
template <std::same_as<Variable> T>
std::vector<Expr> grad(const Expr& loss, const std::vector<T>& xs) {
  return grad(loss, std::vector<Expr>(xs.begin(), xs.end()));
}

template <std::same_as<Variable> T>
std::vector<Expr> vjp(const std::vector<Expr>& outputs, const std::vector<T>& xs,
                      const std::vector<Expr>& output_gradients) {
  return vjp(outputs, std::vector<Expr>(xs.begin(), xs.end()), output_gradients);
}

template <std::same_as<Variable> T>
std::vector<Expr> jvp(const std::vector<Expr>& outputs, const std::vector<T>& xs,
                      const std::vector<Expr>& tangents) {
  return jvp(outputs, std::vector<Expr>(xs.begin(), xs.end()), tangents);
}

/// The gradient with respect to a single Expr or Variable.
template <class T>
  requires std::same_as<T, Expr> || std::same_as<T, Variable>
Expr grad(const Expr& loss, const T& x) {
  return grad(loss, std::vector<Expr>(1, x))[0];
}

/// Returns x, which `grad` then treats as a constant.
Expr stop_gradient(const Expr& x);

/// Returns `value` with a custom VJP. Its gradient goes to `operands` through `derivative`, and not
/// through the ops that computed it.
Expr with_derivative(const Expr& value, const std::vector<Expr>& operands, Derivative derivative);

/// Returns `f(arguments)`. A gradient computes f's inner values again, so they need not be kept.
std::vector<Expr> recompute(const std::function<std::vector<Expr>(const std::vector<Expr>&)>& f,
                            const std::vector<Expr>& arguments);

}  // namespace muricea
#pragma GCC visibility pop
