#include "muricea/ops/elementwise.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "muricea/ops/promotion.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

DType working_dtype(const Call& call, Opcode opcode, std::span<const Expr> values) {
  const TypeRule rule = info(opcode).rule;
  if (rule == TypeRule::predicate) return comparison_dtype(values);
  const DType common = common_dtype(values);
  if (rule == TypeRule::no_boolean && common == boolean) {
    call.refuse<TypeError>("booleans have no sign; use the logical ops, or cast them");
  }
  return operand_dtype(opcode, common);
}

// A number past the range of i64 exceeds every integer tensor, but as a double might equal one.
bool exceeds_every_integer(const Expr& x, std::span<const Expr> values) {
  return x.dtype() == u64 && !all_weak(values) && is_exact(common_dtype(values));
}

Expr elementwise(Opcode opcode, const std::vector<Expr>& operands) {
  const OpcodeInfo& op = info(opcode);
  const Call call(op.name, operands);
  call.require_arithmetic(op.domain);
  const bool weak = all_weak(operands);
  if (weak) {
    if (auto folded = fold_integer_numbers(opcode, operands)) return *folded;
  }

  Shape shape;
  for (const Expr& x : operands) shape = call.broadcast(shape, x.shape());

  const std::size_t conditions = op.rule == TypeRule::selection ? 1 : 0;
  const auto values = std::span(operands).subspan(conditions);
  DType dtype = working_dtype(call, opcode, values);
  if (weak && dtype == f32) dtype = f64;
  if (weak && dtype == i8) dtype = i64;
  // Numbers that a tensor chooses between become a tensor, of the usual float type.
  if (!weak && all_weak(values) && dtype == f64) dtype = f32;

  std::vector<Expr> prepared;
  if (conditions > 0) prepared.push_back(cast(operands[0], boolean));
  for (const Expr& x : values) {
    const bool infinite = op.rule == TypeRule::predicate && exceeds_every_integer(x, values);
    prepared.push_back(
        promote_to(call, infinite ? std::numeric_limits<double>::infinity() : x, dtype));
  }
  for (Expr& x : prepared) {
    if (x.shape() != shape) x = broadcast_to(x, shape);
  }
  return Node{.op = op::Elementwise{opcode},
              .dtype = result_dtype(opcode, dtype),
              .shape = shape,
              .operands = std::move(prepared),
              .weak = weak}
      .into_expr();
}

}  // namespace

Expr cast(const Expr& x, DType dtype) {
  const Node& node = Node::of(x);
  // A literal that has a float dtype keeps its node, for `grad` to find.
  if (const auto* number = node.as<op::Literal>();
      number != nullptr && (node.weak || is_exact(node.dtype))) {
    // A cast that overflows stays in the graph, for the watch to find.
    const Scalar converted = number->value.cast(dtype);
    if (!std::isinf(converted.as<double>()) || std::isinf(number->value.as<double>()))
      return literal(converted);
  }
  if (node.dtype == dtype && !node.weak) return x;
  return Node{op::Cast{}, dtype, node.shape, {x}}.into_expr();
}

#define MURICEA_DEFINE_1(name) \
  Expr name(const Expr& x) { return elementwise(Opcode::name, {x}); }
#define MURICEA_DEFINE_2(name) \
  Expr name(const Expr& a, const Expr& b) { return elementwise(Opcode::name, {a, b}); }
#define MURICEA_DEFINE_3(name)                             \
  Expr name(const Expr& a, const Expr& b, const Expr& c) { \
    return elementwise(Opcode::name, {a, b, c});           \
  }
#define MURICEA_DEFINE(name, arity, ...) MURICEA_DEFINE_##arity(name)
MURICEA_ELEMENTWISE_OPS(MURICEA_DEFINE)

}  // namespace muricea
