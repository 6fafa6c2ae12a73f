#include "muricea/ops/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "muricea/graph/precise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

DType working_dtype(const Call& call, Opcode opcode, std::span<const Expr> values) {
  const TypeRule rule = info(opcode).rule;
  if (rule == TypeRule::predicate) return comparison_dtype(values);
  const DType common = common_dtype(values);
  if (!is_in(info(opcode).domain, common)) {
    call.refuse<TypeError>("no integer type holds both u64 and a signed type; cast one of them");
  }
  if (rule == TypeRule::no_boolean && common == boolean) {
    call.refuse<TypeError>("booleans have no sign; use the logical ops, or cast them");
  }
  return operand_dtype(opcode, common);
}

// The op that does the work of a bitwise op on booleans. Any other op is returned unchanged.
Opcode on_booleans(Opcode opcode) {
  switch (opcode) {
    case Opcode::bitwise_not: return Opcode::logical_not;
    case Opcode::bitwise_and: return Opcode::logical_and;
    case Opcode::bitwise_or: return Opcode::logical_or;
    case Opcode::bitwise_xor: return Opcode::not_equal;
    default: return opcode;
  }
}

// Whether the op must be computed in f64: f32 keeps only the top 24 bits of an integer, and these
// ops can cancel exactly those bits.
bool cancels_a_long_integer(Opcode opcode, std::span<const Expr> values) {
  const bool cancels = opcode == Opcode::add || opcode == Opcode::subtract ||
                       opcode == Opcode::mod || opcode == Opcode::floor_divide;
  return cancels && std::ranges::any_of(values, [](const Expr& x) {
           return is_exact(x.dtype()) && size_of(x.dtype()) > 2 && !yields(Node::of(x));
         });
}

// The op, with its values converted to `dtype`.
Expr applied_in(const Call& call, Opcode opcode, std::span<const Expr> operands, DType dtype) {
  Shape shape;
  for (const Expr& x : operands) shape = call.broadcast(shape, x.shape());

  const TypeRule rule = info(opcode).rule;
  const auto values = operands.subspan(rule == TypeRule::selection ? 1 : 0);
  std::vector<Expr> prepared;
  if (rule == TypeRule::selection) prepared.push_back(cast(operands[0], boolean));
  for (const Expr& x : values) prepared.push_back(promote_to(call, x, dtype));
  for (Expr& x : prepared) {
    if (x.shape() != shape) x = broadcast_to(x, shape);
  }
  return Node{.op = op::Elementwise{opcode},
              .dtype = result_dtype(opcode, dtype),
              .shape = shape,
              .operands = std::move(prepared),
              .weak = all_weak(operands)}
      .into_expr();
}

bool may_be_negative(const Expr& x) {
  if (x.dtype() == boolean || is_unsigned(x.dtype())) return false;
  const std::optional<Scalar> number = literal_value(Node::of(x));
  return !number || !number->fits(u64);
}

// Compares a u64 with another integer exactly, although no dtype may hold both. Where the other is
// negative, 0 takes its place and 1 that of the u64.
Expr compared_in_u64(const Call& call, Opcode opcode, std::vector<Expr> operands) {
  const auto other = std::ranges::find_if(operands, may_be_negative);
  if (other == operands.end()) return applied_in(call, opcode, operands, u64);
  call.broadcast(operands[0].shape(), operands[1].shape());
  const Expr is_negative = applied_in(call, Opcode::less, std::array{*other, Expr(0)}, i64);
  for (Expr& x : operands) {
    const std::array choice = {is_negative, Expr(&x == &*other ? 0 : 1), cast(x, u64)};
    x = applied_in(call, Opcode::where, choice, u64);
  }
  return applied_in(call, opcode, operands, u64);
}

Expr elementwise(Opcode opcode, std::vector<Expr> operands) {
  const OpcodeInfo& op = info(opcode);
  // The condition's dtype must not affect the result's dtype.
  if (op.rule == TypeRule::selection && !Node::is_absent(operands[0]) &&
      is_named_float(operands[0])) {
    operands[0] = cast(operands[0], boolean);
  }
  const Call call(op.name, operands);
  call.require_arithmetic(op.domain);
  const bool weak = all_weak(operands);
  if (weak) {
    if (auto folded = fold_integer_numbers(opcode, operands)) return *folded;
  }

  const auto values =
      std::span<const Expr>(operands).subspan(op.rule == TypeRule::selection ? 1 : 0);
  if (op.domain == Domain::integer && common_dtype(values) == boolean) opcode = on_booleans(opcode);
  DType dtype = working_dtype(call, opcode, values);
  if (op.rule == TypeRule::predicate && dtype == u64)
    return compared_in_u64(call, opcode, operands);
  if (weak && dtype == f32) dtype = f64;
  if (weak && dtype == i8) dtype = i64;
  // A `where` that selects between C++ numbers by a tensor gives a tensor, whose default float is
  // f32.
  if (!weak && all_weak(values) && dtype == f64) dtype = f32;
  if (!weak && all_weak(values) && dtype == c128) dtype = c64;

  if (dtype == f32 && call.names_no_float() && cancels_a_long_integer(opcode, values)) {
    return unnamed_float(applied_in(call, opcode, operands, f64));
  }
  const auto loses_digits = [dtype](const Expr& x) { return loses_digits_in(x, dtype); };
  if (is_half(dtype) && op.rule != TypeRule::selection &&
      std::ranges::any_of(values, loses_digits)) {
    return cast(applied_in(call, opcode, operands, f32), result_dtype(opcode, dtype));
  }
  return applied_in(call, opcode, operands, dtype);
}

}  // namespace

Expr cast(const Expr& x, DType dtype) {
  if (has_precise_form(x) && real_dtype(dtype) == f64) {
    const Expr& twin = Node::of(x).precise;
    return dtype == twin.dtype() ? alias(twin)
                                 : Node{op::Cast{}, dtype, x.shape(), {twin}}.into_expr();
  }
  const Node& node = Node::of(x);
  // Fold casts of literals, except those with an explicit float dtype, which `grad` may be asked
  // for.
  if (const auto* number = node.as<op::Literal>();
      number != nullptr && (node.weak || is_exact(node.dtype))) {
    // A cast that overflows stays in the graph, so that `Options::watch` can report it.
    const Scalar converted = number->value.cast(dtype);
    if (!std::isinf(converted.as<double>()) || std::isinf(number->value.as<double>()))
      return literal(converted);
  }
  if (node.dtype == dtype && !node.weak) return without_precise_form(x);
  return Node{op::Cast{}, dtype, node.shape, {x}}.into_expr();
}

Expr angle(const Expr& x) {
  const Call call("angle", x);
  return atan2(imag(x), real(x));
}

// The table also defines a `bitcast` of one operand, which no header declares.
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
