// The CPU implementation of each elementwise op. An opcode without a line here fails the build.
//
// Floats use the packet (SIMD) form where there is one. Eigen's packet functions are used only
// where a test over the whole range shows that they meet the documented error bounds; the C library
// serves for the rest.
#pragma once

#include <cmath>

#include "muricea/core/operations/opcode.h"
#include "muricea/kernels/cpu/scalar_math.h"
#include "muricea/kernels/cpu/vector_math.h"

namespace muricea::cpu {

template <Opcode>
struct ScalarForm;

template <Opcode, class T>
struct PacketForm {};

#define MURICEA_SCALAR(name, expression)                             \
  template <>                                                        \
  struct ScalarForm<Opcode::name> {                                  \
    template <class A, class T = A>                                  \
    auto operator()([[maybe_unused]] A a, [[maybe_unused]] T b = {}, \
                    [[maybe_unused]] T c = {}) const {               \
      return expression;                                             \
    }                                                                \
  };

#define MURICEA_PACKET(name, type, function) \
  template <>                                \
  struct PacketForm<Opcode::name, type> {    \
    static constexpr bool kExists = true;    \
    template <class... P>                    \
    auto operator()(const P&... x) const {   \
      return packet::function(x...);         \
    }                                        \
  };

// There are three kinds of line: a scalar expression for all types; a packet function for f32, and
// an expression for the other types; and the same with a packet function for both floats.
#define MURICEA_PACKET_F32(name, function, expression) \
  MURICEA_SCALAR(name, expression) MURICEA_PACKET(name, float, function)
#define MURICEA_PACKETS(name, function, expression) \
  MURICEA_PACKET_F32(name, function, expression) MURICEA_PACKET(name, double, function)

// clang-format off
MURICEA_SCALAR(neg,           -a)
MURICEA_SCALAR(abs,           scalar::abs(a))
MURICEA_SCALAR(sign,          scalar::sign(a))
MURICEA_PACKETS(ceil,         pceil, a)
MURICEA_PACKETS(floor,        pfloor, a)
MURICEA_PACKETS(round,        print, a)
MURICEA_PACKETS(trunc,        ptrunc, a)
MURICEA_SCALAR(square,        scalar::multiply(a, a))
MURICEA_SCALAR(cube,          scalar::multiply(scalar::multiply(a, a), a))
MURICEA_SCALAR(sqrt,          std::sqrt(a))
MURICEA_SCALAR(rsqrt,         1 / std::sqrt(a))
MURICEA_SCALAR(reciprocal,    scalar::divide(T{1}, a))
MURICEA_PACKETS(exp,          exp, std::exp(a))
MURICEA_PACKETS(exp2,         exp2, a)
MURICEA_SCALAR(expm1,         std::expm1(a))
MURICEA_PACKETS(log,          log, std::log(a))
MURICEA_SCALAR(log2,          std::log2(a))
MURICEA_SCALAR(log10,         std::log10(a))
MURICEA_PACKETS(log1p,        log1p, a)
MURICEA_PACKET_F32(sin,       psin, std::sin(a))
MURICEA_PACKET_F32(cos,       pcos, std::cos(a))
MURICEA_SCALAR(tan,           std::tan(a))
MURICEA_SCALAR(asin,          std::asin(a))
MURICEA_SCALAR(acos,          std::acos(a))
MURICEA_SCALAR(atan,          std::atan(a))
MURICEA_SCALAR(sinh,          std::sinh(a))
MURICEA_SCALAR(cosh,          std::cosh(a))
MURICEA_PACKETS(tanh,         tanh, std::tanh(a))
MURICEA_PACKETS(asinh,        asinh, a)
MURICEA_PACKETS(acosh,        acosh, a)
MURICEA_PACKETS(atanh,        atanh, a)
MURICEA_PACKETS(erf,          erf, a)
MURICEA_PACKET_F32(erfc,      erfc, std::erfc(a))
MURICEA_PACKETS(erfinv,       erfinv, a)
MURICEA_SCALAR(lgamma,        scalar::lgamma(a))
MURICEA_PACKETS(sigmoid,      sigmoid, a)
MURICEA_PACKETS(softplus,     softplus, a)
MURICEA_SCALAR(relu,          scalar::maximum(a, T{0}))
MURICEA_SCALAR(isnan,         scalar::is_nan(a))
MURICEA_SCALAR(isinf,         scalar::is_infinite(a))
MURICEA_SCALAR(isfinite,      scalar::is_finite(a))
MURICEA_SCALAR(logical_not,   a == 0)
MURICEA_SCALAR(bitwise_not,   ~a)
MURICEA_SCALAR(bitcast,       scalar::bitcast(a))
MURICEA_SCALAR(conj,          scalar::conj(a))
MURICEA_SCALAR(real,          scalar::real(a))
MURICEA_SCALAR(imag,          scalar::imag(a))
MURICEA_SCALAR(add,           a + b)
MURICEA_SCALAR(subtract,      a - b)
MURICEA_SCALAR(multiply,      scalar::multiply(a, b))
MURICEA_SCALAR(divide,        scalar::divide(a, b))
MURICEA_SCALAR(mod,           scalar::remainder(a, b))
MURICEA_SCALAR(floor_divide,  scalar::floor_divide(a, b))
MURICEA_SCALAR(pow,           scalar::pow(a, b))
MURICEA_SCALAR(atan2,         std::atan2(a, b))
MURICEA_SCALAR(hypot,         scalar::hypot(a, b))
MURICEA_PACKETS(logaddexp,    logaddexp, a)
MURICEA_SCALAR(copysign,      std::copysign(a, b))
MURICEA_SCALAR(make_complex,  std::complex<T>(a, b))
MURICEA_SCALAR(maximum,       scalar::maximum(a, b))
MURICEA_SCALAR(minimum,       scalar::minimum(a, b))
MURICEA_SCALAR(equal,         a == b)
MURICEA_SCALAR(not_equal,     a != b)
MURICEA_SCALAR(less,          a < b)
MURICEA_SCALAR(less_equal,    a <= b)
MURICEA_SCALAR(greater,       a > b)
MURICEA_SCALAR(greater_equal, a >= b)
MURICEA_SCALAR(logical_and,   a & b)
MURICEA_SCALAR(logical_or,    a | b)
MURICEA_SCALAR(bitwise_and,   a & b)
MURICEA_SCALAR(bitwise_or,    a | b)
MURICEA_SCALAR(bitwise_xor,   a ^ b)
MURICEA_SCALAR(left_shift,    wrapping::left_shift(a, b))
MURICEA_SCALAR(right_shift,   wrapping::right_shift(a, b))
MURICEA_SCALAR(where,         a != 0 ? b : c)
MURICEA_SCALAR(clip,          scalar::minimum(scalar::maximum(a, b), c))
// clang-format on

#undef MURICEA_PACKETS
#undef MURICEA_PACKET_F32
#undef MURICEA_PACKET
#undef MURICEA_SCALAR

}  // namespace muricea::cpu
