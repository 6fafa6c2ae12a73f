#include "muricea/graph/precise.h"

#include <algorithm>
#include <utility>

namespace muricea {
namespace {

bool has_twin(const Expr& x) { return !Node::is_absent(Node::of(x).precise); }

// A cast or a bitcast to a float makes the dtype explicit, so it has no twin.
bool works_in_any_dtype(const Node& node) {
  if (node.is(Opcode::bitcast)) return false;
  return node.is<op::Cast>() ? is_exact(node.dtype) : !node.op.traits().fixes_dtypes;
}

bool can_widen(DType dtype) { return real_dtype(dtype) == f32 || is_exact(dtype); }

}  // namespace

Expr with_precise_form(const Expr& value, const Expr& precise) {
  // Both are new nodes, so that `grad` can add up their gradients and count no use twice.
  const Expr twin = Node{op::Reshape{}, precise.dtype(), precise.shape(), {precise}}.into_expr();
  return Node{.op = op::Reshape{},
              .dtype = value.dtype(),
              .shape = value.shape(),
              .operands = {value},
              .precise = twin}
      .into_expr();
}

Exprs with_precise_forms(const Exprs& values) {
  Exprs all = values;
  for (const Expr& x : values) {
    if (has_precise_form(x)) all.push_back(Node::of(x).precise);
  }
  return all;
}

Expr without_precise_form(const Expr& x) {
  return has_precise_form(x) ? Node{op::Cast{}, x.dtype(), x.shape(), {x}}.into_expr() : x;
}

void use_precise_operands(Node& node) {
  if (real_dtype(node.dtype) != f64) return;
  for (Expr& x : node.operands) {
    if (has_twin(x) && is_exact(x.dtype())) x = Expr(Node::of(x).precise);
  }
}

std::optional<Node> precise_form_of(const Node& node) {
  const auto loses_nothing = [](const Expr& x) { return is_exact(x.dtype()) || has_twin(x); };
  if (!can_widen(node.dtype) || !std::ranges::all_of(node.results, can_widen, &TensorType::dtype) ||
      !Node::is_absent(node.precise) || std::ranges::none_of(node.operands, has_twin) ||
      !works_in_any_dtype(node) || !std::ranges::all_of(node.operands, loses_nothing)) {
    return std::nullopt;
  }
  Node twin = node;
  twin.dtype = precise_dtype(node.dtype);
  for (TensorType& result : twin.results) result.dtype = precise_dtype(result.dtype);
  twin.op = node.op->for_dtype(twin.dtype);
  twin.original = {};
  for (Expr& x : twin.operands) {
    if (has_twin(x)) x = Expr(Node::of(x).precise);
  }
  return twin;
}

}  // namespace muricea
