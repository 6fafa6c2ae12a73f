// Expands the derivatives in core/opcode.h, and has the functions that they call.
#include <numbers>

#include "muricea/core/error.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/derivatives.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

// x / |x|, and 0 at 0.
Expr direction(const Expr& x) {
  if (kind_of(x.dtype()) != Kind::complex) return sign(x);
  const Expr size = abs(x);
  return x / where(equal(size, 0), 1, size);
}

// The derivative of erf.
Expr bell(const Expr& x) { return (2 * std::numbers::inv_sqrtpi) * exp(-square(x)); }

Expr imaginary(const Expr& g, const Expr& x) {
  if (kind_of(x.dtype()) != Kind::complex) return {};
  const std::complex<double> unit(0, 1);
  return g * literal(Scalar(c128, &unit).cast(x.dtype()));
}

// An exponent that is a number stays one, so that small powers still become products. But it also
// stays tied to the exponent that it came from, which a later gradient may be for.
Expr by_base(const Expr& g, const Expr& base, const Expr& exponent) {
  const Node& node = Node::of(exponent);
  const auto number = literal_value(node.is<op::Derived>() ? node.operand(0) : node);
  if (!number || number->as<double>() == 0) {
    return where(equal(exponent, 0), 0, g * (exponent * pow(base, exponent - 1)));
  }
  const Expr one_less =
      derived("pow", full(node.shape, number->as<double>() - 1, node.dtype), {&exponent, 1},
              [](const auto&, const Expr&, const Expr& same) { return std::vector{same}; });
  return g * (exponent * pow(base, one_less));
}

Expr by_exponent(const Expr& g, const Expr& base, const Expr& exponent, const Expr& power) {
  return g * (power * log(where(logical_and(equal(base, 0), exponent >= 0), 1, base)));
}

// side / (side² + other²), and 0 at the origin.
Expr by_side(const Expr& side, const Expr& other) {
  const Expr radius_squared = square(side) + square(other);
  return side / where(equal(radius_squared, 0), 1, radius_squared);
}

// A tie gets half.
Expr unless_less(const Expr& g, const Expr& own, const Expr& rival) {
  return where(own < rival, 0, where(equal(own, rival), 0.5 * g, g));
}

Expr if_within(const Expr& g, const Expr& x, const Expr& low, const Expr& high) {
  return where(logical_and(x >= low, x <= high), g, 0);
}

Expr if_low(const Expr& g, const Expr& x, const Expr& low, const Expr& high) {
  return where(logical_and(x < low, low <= high), g, 0);
}

Expr if_high(const Expr& g, const Expr& x, const Expr& low, const Expr& high) {
  return where(logical_or(x > high, low > high), g, 0);
}

template <int Arity, class... Gradient>
std::vector<Expr> one_for_each_operand(const Gradient&... gradients) {
  static_assert(sizeof...(gradients) == Arity, "the op's line needs a gradient for each operand");
  return {gradients...};
}

}  // namespace

std::vector<Expr> elementwise_gradients(Opcode opcode, std::span<const Expr> operands,
                                        const Expr& y, const Expr& g) {
  using std::numbers::ln10;
  using std::numbers::ln2;
  const Expr none;
  const Expr& a = operands[0];
  const Expr& b = operands.size() > 1 ? operands[1] : none;
  const Expr& c = operands.size() > 2 ? operands[2] : none;
  // NOLINTBEGIN(bugprone-branch-clone): many ops have no gradient
  switch (opcode) {
#define MURICEA_GRADIENTS(name, arity, rule, domain, ...) \
  case Opcode::name: return one_for_each_operand<arity>(__VA_ARGS__);
    MURICEA_ELEMENTWISE_OPS(MURICEA_GRADIENTS)
#undef MURICEA_GRADIENTS
  }
  // NOLINTEND(bugprone-branch-clone)
  throw InternalError("an unknown opcode");
}

}  // namespace muricea
