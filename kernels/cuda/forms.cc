#include "muricea/kernels/cuda/forms.h"

#include <array>

#include "muricea/core/base/error.h"

namespace muricea::cuda {

// An opcode without a line here fails the build. Names in math:: are from math.cuh,
// complex_math.cuh and fast_divide.cuh; the others are CUDA's own, overloaded for float and double.
std::string_view form(Opcode opcode) {
  switch (opcode) {
    case Opcode::neg: return "math::negate(a)";
    case Opcode::abs: return "math::magnitude(a)";
    case Opcode::sign: return "math::sign(a)";
    case Opcode::ceil: return "math::round_up(a)";
    case Opcode::floor: return "math::round_down(a)";
    case Opcode::round: return "math::round_to_even(a)";
    case Opcode::trunc: return "math::round_to_zero(a)";
    case Opcode::square: return "math::multiply(a, a)";
    case Opcode::cube: return "math::multiply(math::multiply(a, a), a)";
    case Opcode::sqrt: return "math::square_root(a)";
    case Opcode::rsqrt: return "rsqrt(a)";
    case Opcode::reciprocal: return "decltype(a){1} / a";
    case Opcode::exp: return "math::exponential(a)";
    case Opcode::exp2: return "exp2(a)";
    case Opcode::expm1: return "expm1(a)";
    case Opcode::log: return "math::logarithm(a)";
    case Opcode::log2: return "log2(a)";
    case Opcode::log10: return "log10(a)";
    case Opcode::log1p: return "log1p(a)";
    case Opcode::sin: return "math::sine(a)";
    case Opcode::cos: return "math::cosine(a)";
    case Opcode::tan: return "tan(a)";
    case Opcode::asin: return "asin(a)";
    case Opcode::acos: return "acos(a)";
    case Opcode::atan: return "atan(a)";
    case Opcode::sinh: return "sinh(a)";
    case Opcode::cosh: return "cosh(a)";
    case Opcode::tanh: return "math::hyperbolic_tangent(a)";
    case Opcode::asinh: return "asinh(a)";
    case Opcode::acosh: return "acosh(a)";
    case Opcode::atanh: return "atanh(a)";
    case Opcode::erf: return "math::error_function(a)";
    case Opcode::erfc: return "erfc(a)";
    case Opcode::erfinv: return "erfinv(a)";
    case Opcode::lgamma: return "lgamma(a)";
    case Opcode::sigmoid: return "math::sigmoid(a)";
    case Opcode::softplus: return "math::softplus(a)";
    case Opcode::relu: return "math::maximum(a, decltype(a){0})";
    case Opcode::isnan: return "a != a";
    case Opcode::isinf: return "math::is_infinite(a)";
    case Opcode::isfinite: return "math::is_finite(a)";
    case Opcode::logical_not: return "a == 0";
    case Opcode::bitwise_not: return "~a";
    case Opcode::bitcast: return "math::bitcast(a)";
    case Opcode::conj: return "math::conj(a)";
    case Opcode::real: return "math::real(a)";
    case Opcode::imag: return "math::imag(a)";
    case Opcode::add: return "math::add(a, b)";
    case Opcode::subtract: return "math::subtract(a, b)";
    case Opcode::multiply: return "math::multiply(a, b)";
    case Opcode::divide: return "math::divide(a, b)";
    case Opcode::mod: return "math::floor_remainder(a, b)";
    case Opcode::floor_divide: return "math::floor_divide(a, b)";
    case Opcode::pow: return "math::power(a, b)";
    case Opcode::atan2: return "atan2(a, b)";
    case Opcode::hypot: return "hypot(a, b)";
    case Opcode::logaddexp: return "math::log_add_exp(a, b)";
    case Opcode::copysign: return "copysign(a, b)";
    case Opcode::make_complex: return "ComplexOf<decltype(a)>{a, b}";
    case Opcode::maximum: return "math::maximum(a, b)";
    case Opcode::minimum: return "math::minimum(a, b)";
    case Opcode::equal: return "a == b";
    case Opcode::not_equal: return "a != b";
    case Opcode::less: return "a < b";
    case Opcode::less_equal: return "a <= b";
    case Opcode::greater: return "a > b";
    case Opcode::greater_equal: return "a >= b";
    case Opcode::logical_and:
    case Opcode::bitwise_and: return "a & b";
    case Opcode::logical_or:
    case Opcode::bitwise_or: return "a | b";
    case Opcode::bitwise_xor: return "a ^ b";
    case Opcode::left_shift: return "math::left_shift(a, b)";
    case Opcode::right_shift: return "math::right_shift(a, b)";
    case Opcode::where: return "a != 0 ? b : c";
    case Opcode::clip: return "math::minimum(math::maximum(a, b), c)";
  }
  throw InternalError("an unknown opcode");
}

std::string_view form(Reducer reducer) {
  constexpr std::array kNames = {"Sum", "Prod", "Max", "Min", "ArgMax", "ArgMin"};
  return kNames.at(static_cast<std::size_t>(reducer));
}

}  // namespace muricea::cuda
