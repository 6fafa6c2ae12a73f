#include "muricea/ops/support/pushforward.h"

#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

Expr Pushforward::tangent(std::size_t i) const {
  return has_tangent(i) ? tangents[i] : zeros(operand(i).shape(), tangent_type(operand(i)).dtype);
}

Expr Pushforward::through(Op op) const {
  Exprs operands;
  operands.reserve(tangents.size());
  for (std::size_t i = 0; i < tangents.size(); ++i)
    operands.push_back(is_exact(operand(i).dtype()) ? operand(i) : tangent(i));
  return apply_op(std::move(op), operands, tangent_type(result));
}

Expr sum_of_terms(const Expr& a, const Expr& b) {
  if (Node::is_absent(a)) return b;
  return Node::is_absent(b) ? a : a + b;
}

}  // namespace muricea
