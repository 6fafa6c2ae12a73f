// Floats with no explicit dtype, which this code calls unnamed floats.
//
// `linspace(0, 1, 11)` and `step * 0.1` report f32, but must lose no precision if they are later
// combined with f64. So each such node has a twin, its precise form, which computes the same value
// in f64 from its operands' twins. A cast to f64 returns the twin. Only the form that a result
// needs is ever compiled. Masks and indices computed from such floats have twins too, which keep
// their own dtype. A c64 that comes only from such floats and from numbers has a twin in c128.
#pragma once

#include <optional>

#include "muricea/graph/node.h"

namespace muricea {

/// The dtype of a value's twin.
constexpr DType precise_dtype(DType dtype) {
  return dtype == f32 ? f64 : dtype == c64 ? c128 : dtype;
}

/// Whether x is an f32 or a c64 with a twin.
inline bool has_precise_form(const Expr& x) {
  return real_dtype(x.dtype()) == f32 && !Node::is_absent(Node::of(x).precise);
}

/// Whether x is a float or a complex value with an explicit dtype.
inline bool is_named_float(const Expr& x) {
  return !is_exact(x.dtype()) && !Node::of(x).weak && !has_precise_form(x);
}

/// `value`, with `precise` as its twin.
Expr with_precise_form(const Expr& value, const Expr& precise);

/// The values, and after them the twins of those that have one.
Exprs with_precise_forms(const Exprs& values);

/// The same value, with no twin.
Expr without_precise_form(const Expr& x);

/// Returns f(x). If x has a twin, the result's twin is f of that twin. Use it for functions whose
/// formula depends on the dtype, or that store a number in that dtype.
template <class Function>
Expr in_both_precisions(const Expr& x, const Function& f) {
  if (!has_precise_form(x)) return f(x);
  return with_precise_form(f(without_precise_form(x)), f(Node::of(x).precise));
}

/// Replaces the mask and index operands of a new f64 or c128 node with their twins.
void use_precise_operands(Node& node);

/// Builds the twin of a new node, if it has none yet and all of its float operands have one.
std::optional<Node> precise_form_of(const Node& node);

}  // namespace muricea
