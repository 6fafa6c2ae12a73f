// The elementwise ops and the reductions: their names, type rules and derivatives.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "muricea/core/dtype_rules.h"

namespace muricea {

/// How the operands' common dtype determines the dtype that an op computes in, and that of its
/// result.
enum class TypeRule : std::uint8_t {
  same,        ///< computes in the common dtype, and returns it
  no_boolean,  ///< like `same`, but booleans are refused, as in NumPy
  counting,    ///< like `same`, but booleans become i8
  floating,    ///< like `same`, but integers and booleans become f32
  part,        ///< like `same`, but a complex dtype returns its real dtype
  from_parts,  ///< computes in f32 or f64, and returns the complex dtype with such parts
  bits,        ///< takes a compute type, and returns the integer or float type of the same width
  predicate,   ///< computes in the common dtype, and returns boolean
  logical,     ///< converts its operands to boolean
  selection,   ///< like `same`, but the first operand is a condition
};

/// The widest kind of value that an op accepts. Booleans count as integers.
enum class Domain : std::uint8_t { integer, real, complex };

constexpr bool is_in(Domain domain, DType dtype) {
  if (domain == Domain::integer) return is_exact(dtype);
  return domain == Domain::complex || kind_of(dtype) != Kind::complex;
}

// The table of elementwise ops. Each line gives an op's name, arity, type rule and domain, and also
// defines the public function of that name, which ops/elementwise.h declares. The remaining columns
// are the gradients of the operands a, b and c, in terms of the result y and its gradient g;
// ops/primitives/elementwise.cc expands them. Factors are ordered so that no partial product
// overflows unless the whole product does.
// clang-format off
#define MURICEA_ELEMENTWISE_OPS(OP)                                                         \
  OP(neg,           1, no_boolean, complex, -g)                                             \
  OP(abs,           1, part,       complex, g * direction(a))                               \
  OP(sign,          1, no_boolean, real,    none)                                           \
  OP(ceil,          1, same,       real,    none)                                           \
  OP(floor,         1, same,       real,    none)                                           \
  OP(round,         1, same,       real,    none)                                           \
  OP(trunc,         1, same,       real,    none)                                           \
  OP(square,        1, counting,   complex, (g * adjoint(a)) * 2)                           \
  OP(cube,          1, counting,   complex, ((g * adjoint(a)) * adjoint(a)) * 3)            \
  OP(sqrt,          1, floating,   complex, g / (2 * adjoint(y)))                           \
  OP(rsqrt,         1, floating,   real,    (((-0.5 * g) * y) * y) * y)                     \
  OP(reciprocal,    1, floating,   complex, -(g * adjoint(y)) * adjoint(y))                 \
  OP(exp,           1, floating,   complex, g * adjoint(y))                                 \
  OP(exp2,          1, floating,   real,    (g * ln2) * y)                                  \
  OP(expm1,         1, floating,   real,    g * exp(a))                                     \
  OP(log,           1, floating,   complex, g / adjoint(a))                                 \
  OP(log2,          1, floating,   real,    (g / a) * log2e)                                \
  OP(log10,         1, floating,   real,    (g * log10e) / a)                               \
  OP(log1p,         1, floating,   real,    g / (1 + a))                                    \
  OP(sin,           1, floating,   complex, g * adjoint(cos(a)))                            \
  OP(cos,           1, floating,   complex, -g * adjoint(sin(a)))                           \
  OP(tan,           1, floating,   real,    g * (1 + square(y)))                            \
  OP(asin,          1, floating,   real,    g * rsqrt((1 - a) * (1 + a)))                   \
  OP(acos,          1, floating,   real,    -g * rsqrt((1 - a) * (1 + a)))                  \
  OP(atan,          1, floating,   real,    over_one_plus_square(g, a))                     \
  OP(sinh,          1, floating,   real,    g * cosh(a))                                    \
  OP(cosh,          1, floating,   real,    g * sinh(a))                                    \
  OP(tanh,          1, floating,   complex, g * adjoint(sech_squared(a, y)))                \
  OP(asinh,         1, floating,   real,    g / hypot(a, 1))                                \
  OP(acosh,         1, floating,   real,    (g * rsqrt(a - 1)) * rsqrt(a + 1))              \
  OP(atanh,         1, floating,   real,    g / ((1 - a) * (1 + a)))                        \
  OP(erf,           1, floating,   real,    g * bell(a))                                    \
  OP(erfc,          1, floating,   real,    -g * bell(a))                                   \
  OP(erfinv,        1, floating,   real,    g / bell(y))                                    \
  OP(lgamma,        1, floating,   real,    times_polygamma(g, 0, a))                       \
  OP(sigmoid,       1, floating,   real,    g * (y * sigmoid(-a)))                          \
  OP(softplus,      1, floating,   real,    g * sigmoid(a))                                 \
  OP(relu,          1, same,       real,    where(y <= 0, 0, g))                            \
  OP(isnan,         1, predicate,  complex, none)                                           \
  OP(isinf,         1, predicate,  complex, none)                                           \
  OP(isfinite,      1, predicate,  complex, none)                                           \
  OP(logical_not,   1, logical,    complex, none)                                           \
  OP(bitwise_not,   1, no_boolean, integer, none)                                           \
  OP(bitcast,       1, bits,       real,    none)                                           \
  OP(conj,          1, same,       complex, conj(g))                                        \
  OP(real,          1, part,       complex, convert(g, promote(g.dtype(), a.dtype())))      \
  OP(imag,          1, part,       complex, imaginary(g, a))                                \
  OP(add,           2, same,       complex, g, g)                                           \
  OP(subtract,      2, no_boolean, complex, g, -g)                                          \
  OP(multiply,      2, same,       complex, g * adjoint(b), g * adjoint(a))                 \
  OP(divide,        2, floating,   complex, g / adjoint(b), -times_ratio(g, adjoint(y), adjoint(b))) \
  OP(mod,           2, counting,   real,    g, by_modulus(g, a, b))                         \
  OP(floor_divide,  2, counting,   real,    none, none)                                     \
  OP(pow,           2, counting,   complex, by_base(g, a, b, y), by_exponent(g, a, b, y))   \
  OP(atan2,         2, floating,   real,    by_side(g, b, a), by_side(-g, a, b))            \
  OP(hypot,         2, floating,   real,    by_leg(g, a, y), by_leg(g, b, y))               \
  OP(logaddexp,     2, floating,   real,    by_term(g, a, b), by_term(g, b, a))             \
  OP(copysign,      2, floating,   real,    g * (sign(a) * sign(y)), none)                  \
  OP(make_complex,  2, from_parts, real,    real(g), imag(g))                               \
  OP(maximum,       2, same,       real,    unless_less(g, a, b), unless_less(g, b, a))     \
  OP(minimum,       2, same,       real,    unless_less(g, b, a), unless_less(g, a, b))     \
  OP(equal,         2, predicate,  complex, none, none)                                     \
  OP(not_equal,     2, predicate,  complex, none, none)                                     \
  OP(less,          2, predicate,  real,    none, none)                                     \
  OP(less_equal,    2, predicate,  real,    none, none)                                     \
  OP(greater,       2, predicate,  real,    none, none)                                     \
  OP(greater_equal, 2, predicate,  real,    none, none)                                     \
  OP(logical_and,   2, logical,    complex, none, none)                                     \
  OP(logical_or,    2, logical,    complex, none, none)                                     \
  OP(bitwise_and,   2, no_boolean, integer, none, none)                                     \
  OP(bitwise_or,    2, no_boolean, integer, none, none)                                     \
  OP(bitwise_xor,   2, no_boolean, integer, none, none)                                     \
  OP(left_shift,    2, counting,   integer, none, none)                                     \
  OP(right_shift,   2, counting,   integer, none, none)                                     \
  OP(where,         3, selection,  complex, none, where(a, g, 0), where(a, 0, g))           \
  OP(clip,          3, same,       real,    if_within(g, a, b, c), if_low(g, a, b, c), if_high(g, a, b, c))
// clang-format on

/// Identifies an elementwise op.
enum class Opcode : std::uint8_t {
#define MURICEA_ENUMERATOR(name, ...) name,
  MURICEA_ELEMENTWISE_OPS(MURICEA_ENUMERATOR)
#undef MURICEA_ENUMERATOR
};

/// The first four columns of an op's line in the table above.
struct OpcodeInfo {
  std::string_view name;
  int arity;
  TypeRule rule;
  Domain domain;
};

inline constexpr std::array kOpcodes = {
#define MURICEA_INFO(name, arity, rule, domain, ...) \
  OpcodeInfo{#name, arity, TypeRule::rule, Domain::domain},
    MURICEA_ELEMENTWISE_OPS(MURICEA_INFO)
#undef MURICEA_INFO
};

/// The op's line in the table.
constexpr const OpcodeInfo& info(Opcode opcode) {
  return kOpcodes[static_cast<std::size_t>(opcode)];
}

/// The dtype that the operands are cast to, given their common dtype.
constexpr DType operand_dtype(Opcode opcode, DType common) {
  switch (info(opcode).rule) {
    case TypeRule::counting: return common == boolean ? i8 : common;
    case TypeRule::floating: return is_exact(common) ? f32 : common;
    case TypeRule::from_parts: return is_exact(common) || is_half(common) ? f32 : common;
    case TypeRule::bits: return compute_dtype(common);
    case TypeRule::logical: return boolean;
    default: return common;
  }
}

/// The dtype of the result, given that of the operands after the cast.
constexpr DType result_dtype(Opcode opcode, DType operand) {
  switch (info(opcode).rule) {
    case TypeRule::part: return real_dtype(operand);
    case TypeRule::from_parts: return complex_dtype(operand);
    case TypeRule::bits:
      return operand == f32 ? i32 : operand == f64 ? i64 : operand == i32 ? f32 : f64;
    case TypeRule::predicate: return boolean;
    default: return operand;
  }
}

/// Whether a result that was computed in the compute type has to be wrapped or rounded to `dtype`.
constexpr bool needs_narrowing(Opcode opcode, DType dtype) {
  const TypeRule rule = info(opcode).rule;
  const bool stays_in_range = opcode == Opcode::bitwise_and || opcode == Opcode::bitwise_or ||
                              opcode == Opcode::bitwise_xor || opcode == Opcode::right_shift;
  return is_narrow(dtype) && rule != TypeRule::predicate && rule != TypeRule::logical &&
         rule != TypeRule::selection && !stays_in_range;
}

/// The type in which a kernel reads the op's operands. It is their compute type, except that a u64
/// is read as unsigned by the ops that would give other bits for the i64 that holds it.
constexpr DType argument_dtype(Opcode opcode, DType operands) {
  using enum Opcode;
  for (const Opcode sees_sign : {abs, sign, relu, mod, floor_divide, pow, maximum, minimum, less,
                                 less_equal, greater, greater_equal, right_shift, clip}) {
    if (opcode == sees_sign && operands == u64) return u64;
  }
  return compute_dtype(operands);
}

constexpr std::string_view name_of(Opcode opcode) { return info(opcode).name; }

/// How a reduction combines its values.
enum class Reducer : std::uint8_t { sum, prod, max, min, argmax, argmin };

constexpr std::string_view name_of(Reducer reducer) {
  constexpr std::array kNames = {"sum", "prod", "max", "min", "argmax", "argmin"};
  return kNames[static_cast<std::size_t>(reducer)];
}

/// Whether the reduction returns a position rather than a value.
constexpr bool gives_index(Reducer reducer) {
  return reducer == Reducer::argmax || reducer == Reducer::argmin;
}

}  // namespace muricea
