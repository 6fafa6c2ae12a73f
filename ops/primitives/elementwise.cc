// The rules of elementwise ops. This file expands the VJP table of core/operations/opcode.h, and
// defines the helpers that the table calls. The same table gives the tangents.
#include <numbers>

#include "muricea/core/base/error.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/polygamma.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/support/float_range.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"
#include "muricea/ops/transforms/gradient_guards.h"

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
  return make_complex(0, g);
}

// The derivative of y = tanh(x). It avoids 1 - y², which cancels to 0 when y is near ±1.
Expr sech_squared(const Expr& x, const Expr& y) {
  if (kind_of(x.dtype()) == Kind::complex) {
    // This form cancels in its turn near the poles, which lie on the imaginary axis.
    const Expr small = exp(-2 * where(real(x) < 0, -x, x));
    const Expr plain = 1 - square(y);
    return refined(plain, where(abs(real(x)) > 0.5, 4 * small / square(1 + small), plain));
  }
  const Expr tail = sigmoid(-2 * abs(x));
  return refined(1 - square(y), 4 * (tail * (1 - tail)));
}

// Computes g / (1 + x²). For large x it divides by x twice, since the 1 is negligible and x² might
// overflow.
Expr over_one_plus_square(const Expr& g, const Expr& x) {
  const Expr is_far = abs(x) > 0x1p40;
  return g / where(is_far, x, 1) / where(is_far, x, 1 + square(where(is_far, 0, x)));
}

// Computes g · x / divisor. It divides g first unless that overflows or underflows, since the op's
// other gradient often shares that quotient.
Expr times_ratio(const Expr& g, const Expr& x, const Expr& divisor) {
  const Expr quotient = g / divisor;
  if (kind_of(quotient.dtype()) == Kind::complex) return quotient * x;
  return where(is_normal(quotient), quotient * x, (g * x) / divisor);
}

Expr by_modulus(const Expr& g, const Expr& x, const Expr& modulus) {
  const Expr turns = floor_divide(x, modulus);
  return -where(isfinite(turns), g * turns, times_ratio(g, x, modulus));
}

// The gradient of pow with respect to its base. A literal exponent stays a literal after
// subtracting 1, so that small powers still simplify to products. `refined` keeps it connected to
// the original exponent, in case a higher derivative is taken with respect to that.
Expr by_base(const Expr& g, const Expr& base, const Expr& exponent, const Expr& y) {
  if (kind_of(y.dtype()) == Kind::complex)
    return where(equal(exponent, 0), 0, g * conj(exponent * pow(base, exponent - 1)));
  const std::optional<double> number = known_number(exponent);
  Expr one_less = exponent - 1;
  if (number) one_less = refined(one_less, full(exponent.shape(), *number - 1, exponent.dtype()));
  const Expr power = pow(base, one_less);
  const Expr weight = g * exponent;
  if (number >= 1) return weight * power;
  // y / base equals the same power, and may be in range when the direct power is not.
  const Expr by_y = logical_and(logical_not(is_normal(power)), is_normal(y));
  const Expr factor = where(by_y, y, power);
  const Expr product =
      number ? weight * factor : where(is_normal(weight), weight * factor, g * (exponent * factor));
  const Expr slope = product / where(by_y, base, 1);
  return number && *number != 0 ? slope : where(equal(exponent, 0), 0, slope);
}

Expr by_exponent(const Expr& g, const Expr& base, const Expr& exponent, const Expr& power) {
  if (kind_of(power.dtype()) == Kind::complex)
    return (g * conj(log(where(equal(base, 0), 1, base)))) * conj(power);
  const Expr is_flat = logical_or(logical_and(equal(base, 0), exponent >= 0),
                                  logical_and(equal(power, 0), logical_not(isfinite(base))));
  return (g * log(where(is_flat, 1, base))) * power;
}

// The gradient of atan2: g · side / (side² + other²), and 0 at the origin. Both are scaled so that
// the squares stay in range.
Expr by_side(const Expr& g, const Expr& side, const Expr& other) {
  const double most = float_range(side.dtype()).largest;
  const Expr s = clip(side, -most, most);
  const Expr o = clip(other, -most, most);
  const Expr longer = stop_gradient(maximum(abs(s), abs(o)));
  const Expr at_origin = equal(longer, 0);
  const Expr unit = where(at_origin, 1, longer);
  const Expr radius_squared = where(at_origin, 1, square(s / unit) + square(o / unit));
  return times_ratio(g, s / unit / radius_squared, unit);
}

// The gradient of hypot, which is 0 at the origin as that of `norm` is.
Expr by_leg(const Expr& g, const Expr& leg, const Expr& length) {
  return g * (leg / where(equal(length, 0), 1, length));
}

// The gradient of logaddexp. Equal infinities share it, as other equal terms do.
Expr by_term(const Expr& g, const Expr& own, const Expr& other) {
  return g * sigmoid(where(logical_and(isinf(own), equal(own, other)), 0, own - other));
}

// The gradient of maximum and minimum. In a tie, each operand gets half.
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

std::vector<Expr> by_the_table(Opcode opcode, std::span<const Expr> operands, const Expr& y,
                               const Expr& g) {
  using std::numbers::ln2;
  using std::numbers::log10e;
  using std::numbers::log2e;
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

// An op's operands and its result, as its derivatives see them.
struct Evaluation {
  Opcode opcode;
  Exprs operands;
  Expr result;
  /// A 16-bit result may have overflowed or lost precision, so it is recomputed in f32.
  bool is_widened;

  Evaluation(const op::Elementwise& op, const Expr& x)
      : opcode(op.opcode),
        operands(Node::of(x).operands),
        result(x),
        is_widened(is_half(x.dtype()) && !only_routes_gradient(opcode)) {
    if (!is_widened) return;
    for (Expr& operand : operands) operand = cast(operand, f32);
    result = apply_op(op, operands);
  }

  Exprs gradients(const Expr& g) const {
    return by_the_table(opcode, operands, result, is_widened ? cast(g, f32) : g);
  }

  // The part of the result's tangent that comes from the tangent t of operand i. For real values
  // both modes multiply by the same slope. For complex ones the table has its conjugate.
  Expr tangent(std::size_t i, const Expr& t) const {
    if (opcode == Opcode::real) return real(t);
    if (opcode == Opcode::imag) return imag(t);
    if (opcode == Opcode::make_complex) return i == 0 ? make_complex(t, 0) : make_complex(0, t);
    if (kind_of(t.dtype()) != Kind::complex || only_routes_gradient(opcode)) return gradients(t)[i];
    const Expr turned = gradients(conj(t))[i];
    return opcode == Opcode::abs ? real(turned) : conj(turned);
  }
};

}  // namespace

TensorType op::Elementwise::types(const Signature& in) const {
  const OpcodeInfo& function = info(opcode);
  in.require_operands(function.arity);
  in.require_arithmetic(function.domain);
  const TensorType values = in.type(in.size() - 1);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const bool is_condition = function.rule == TypeRule::selection && i == 0;
    if (in.type(i) != TensorType{is_condition ? boolean : values.dtype, values.shape})
      in.refuse<ShapeError>("the operands differ in shape or in dtype");
  }
  if (operand_dtype(opcode, values.dtype) != values.dtype ||
      (function.rule == TypeRule::no_boolean && values.dtype == boolean)) {
    in.refuse<TypeError>("it does not work in {}", values.dtype);
  }
  return {result_dtype(opcode, values.dtype), values.shape};
}

Exprs op::Elementwise::vjp(const Pullback& pullback) const {
  return Evaluation(*this, pullback.result).gradients(pullback.gradient());
}

Exprs op::Elementwise::jvp(const Pushforward& pushforward) const {
  const Evaluation at(*this, pushforward.result);
  Expr total;
  for (std::size_t i = 0; i < at.operands.size(); ++i) {
    if (!pushforward.has_tangent(i)) continue;
    const auto rule = [&](const Expr& t) { return at.tangent(i, t); };
    total = sum_of_terms(total, guarded_tangent(pushforward.node(), i, pushforward.tangent(i),
                                                pushforward.steep, rule));
  }
  return {total};
}

}  // namespace muricea
