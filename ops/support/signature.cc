#include "muricea/ops/support/signature.h"

#include <utility>

namespace muricea {
namespace {

Node typed_node(Op op, const Signature& in) {
  for (const Expr& x : in.operands()) {
    if (Node::of(x).has_several_results() && !op.is<op::Result>())
      in.refuse<Error>("an operand has several results, and no value of its own");
  }
  ResultTypes types = op->types(in);
  Node node{std::move(op), boolean, {}, {in.operands().begin(), in.operands().end()}};
  if (const auto* type = std::get_if<TensorType>(&types)) {
    in.require_shape(type->shape);
    node.dtype = type->dtype;
    node.shape = type->shape;
  } else {
    node.results = std::get<std::vector<TensorType>>(std::move(types));
    if (node.results.empty()) in.refuse<ShapeError>("it has no result");
    for (const TensorType& result : node.results) in.require_shape(result.shape);
  }
  node.weak = node.is(Form::annotation) && node.operand(0).weak && real_dtype(node.dtype) == f64;
  return node;
}

}  // namespace

const Expr& Signature::operator[](std::size_t i) const {
  if (i >= size()) refuse<Error>("it has too few operands");
  return operands()[i];
}

void Signature::require_operands(std::size_t least, std::size_t most) const {
  if (size() >= least && size() <= most) return;
  if (least == most) refuse<Error>("it takes {} operand{}", least, least == 1 ? "" : "s");
  refuse<Error>("it takes {} to {} operands", least, most);
}

void Signature::require_axis(int axis) const {
  const int rank = (*this)[0].shape().rank();
  if (axis < 0 || axis >= rank) refuse<ShapeError>("there is no axis {} in rank {}", axis, rank);
}

Expr apply_op(Op op, const Exprs& operands, const std::optional<TensorType>& declared) {
  const std::string label = op->label();
  return typed_node(std::move(op), Signature(label, operands, declared)).into_expr();
}

Expr restore_op(Op op, const Exprs& operands, const TensorType& declared, std::string name) {
  const std::string label = op->label();
  const Signature in(label, operands, declared);
  Node node = typed_node(std::move(op), in);
  if (node.type() != declared)
    fail<Error>("it says {}, and this {} gives {}", declared, node.op->name(),
                join(result_types(node), ", "));
  if (const std::optional<Expr> rebuilt = node.op->rebuild(in))
    return name.empty() ? *rebuilt : named(*rebuilt, std::move(name));
  node.name = std::move(name);
  return std::move(node).into_expr();
}

}  // namespace muricea
