// The elementwise ops and the reductions: their names and type rules.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "muricea/core/dtype_rules.h"

namespace muricea {

/// How the operands' common dtype decides what an op works on and what it gives.
enum class TypeRule : std::uint8_t {
  same,        ///< works on it and gives it
  no_boolean,  ///< the same, but booleans are refused, as in NumPy
  counting,    ///< the same, but booleans count as i8
  floating,    ///< the same, but integers and booleans become f32
  part,        ///< the same, but a complex type gives its real type
  predicate,   ///< works on it and gives boolean
  logical,     ///< works on booleans
  selection,   ///< `same` for all but the first operand, which is a condition
};

/// The highest kind of dtype that an op takes.
enum class Domain : std::uint8_t { real, complex };

// Each line also defines the public function of that name, which ops/elementwise.h declares.
// clang-format off
#define MURICEA_ELEMENTWISE_OPS(OP)           \
  OP(neg,           1, no_boolean, complex)   \
  OP(abs,           1, part,       complex)   \
  OP(sign,          1, no_boolean, real)      \
  OP(ceil,          1, same,       real)      \
  OP(floor,         1, same,       real)      \
  OP(round,         1, same,       real)      \
  OP(square,        1, counting,   complex)   \
  OP(cube,          1, counting,   complex)   \
  OP(sqrt,          1, floating,   real)      \
  OP(rsqrt,         1, floating,   real)      \
  OP(reciprocal,    1, floating,   complex)   \
  OP(exp,           1, floating,   real)      \
  OP(expm1,         1, floating,   real)      \
  OP(log,           1, floating,   real)      \
  OP(log2,          1, floating,   real)      \
  OP(log10,         1, floating,   real)      \
  OP(log1p,         1, floating,   real)      \
  OP(sin,           1, floating,   real)      \
  OP(cos,           1, floating,   real)      \
  OP(tan,           1, floating,   real)      \
  OP(asin,          1, floating,   real)      \
  OP(acos,          1, floating,   real)      \
  OP(atan,          1, floating,   real)      \
  OP(sinh,          1, floating,   real)      \
  OP(cosh,          1, floating,   real)      \
  OP(tanh,          1, floating,   real)      \
  OP(erf,           1, floating,   real)      \
  OP(erfc,          1, floating,   real)      \
  OP(sigmoid,       1, floating,   real)      \
  OP(softplus,      1, floating,   real)      \
  OP(relu,          1, same,       real)      \
  OP(isnan,         1, predicate,  complex)   \
  OP(isfinite,      1, predicate,  complex)   \
  OP(logical_not,   1, logical,    complex)   \
  OP(conj,          1, same,       complex)   \
  OP(real,          1, part,       complex)   \
  OP(imag,          1, part,       complex)   \
  OP(add,           2, same,       complex)   \
  OP(subtract,      2, no_boolean, complex)   \
  OP(multiply,      2, same,       complex)   \
  OP(divide,        2, floating,   complex)   \
  OP(mod,           2, counting,   real)      \
  OP(floor_divide,  2, counting,   real)      \
  OP(pow,           2, counting,   real)      \
  OP(atan2,         2, floating,   real)      \
  OP(maximum,       2, same,       real)      \
  OP(minimum,       2, same,       real)      \
  OP(equal,         2, predicate,  complex)   \
  OP(not_equal,     2, predicate,  complex)   \
  OP(less,          2, predicate,  real)      \
  OP(less_equal,    2, predicate,  real)      \
  OP(greater,       2, predicate,  real)      \
  OP(greater_equal, 2, predicate,  real)      \
  OP(logical_and,   2, logical,    complex)   \
  OP(logical_or,    2, logical,    complex)   \
  OP(where,         3, selection,  complex)   \
  OP(clip,          3, same,       real)
// clang-format on

enum class Opcode : std::uint8_t {
#define MURICEA_ENUMERATOR(name, ...) name,
  MURICEA_ELEMENTWISE_OPS(MURICEA_ENUMERATOR)
#undef MURICEA_ENUMERATOR
};

struct OpcodeInfo {
  std::string_view name;
  int arity;
  TypeRule rule;
  Domain domain;
};

inline constexpr std::array kOpcodes = {
#define MURICEA_INFO(name, arity, rule, domain) \
  OpcodeInfo{#name, arity, TypeRule::rule, Domain::domain},
    MURICEA_ELEMENTWISE_OPS(MURICEA_INFO)
#undef MURICEA_INFO
};

constexpr const OpcodeInfo& info(Opcode opcode) {
  return kOpcodes[static_cast<std::size_t>(opcode)];
}

/// The dtype that operands are cast to, given their common one.
constexpr DType operand_dtype(Opcode opcode, DType common) {
  switch (info(opcode).rule) {
    case TypeRule::counting: return common == boolean ? i8 : common;
    case TypeRule::floating: return is_exact(common) ? f32 : common;
    case TypeRule::logical: return boolean;
    default: return common;
  }
}

constexpr DType result_dtype(Opcode opcode, DType operand) {
  switch (info(opcode).rule) {
    case TypeRule::part: return real_dtype(operand);
    case TypeRule::predicate: return boolean;
    default: return operand;
  }
}

/// Whether a result, worked out in the compute type, has to be wrapped or rounded to `dtype`.
constexpr bool needs_narrowing(Opcode opcode, DType dtype) {
  const TypeRule rule = info(opcode).rule;
  return is_narrow(dtype) && rule != TypeRule::predicate && rule != TypeRule::logical &&
         rule != TypeRule::selection;
}

enum class Reducer : std::uint8_t { sum, prod, max, min, argmax, argmin };

constexpr std::string_view name_of(Reducer reducer) {
  constexpr std::array kNames = {"sum", "prod", "max", "min", "argmax", "argmin"};
  return kNames[static_cast<std::size_t>(reducer)];
}

constexpr bool gives_index(Reducer reducer) {
  return reducer == Reducer::argmax || reducer == Reducer::argmin;
}

}  // namespace muricea
