#include "muricea/tests/support/cases/functions.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "muricea/ops/elementwise.h"
#include "muricea/tests/support/cases/special_functions.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Value;
using Wide = __int128;

Real larger(Real x, Real y) { return std::isnan(x + y) && x != -y ? NAN : std::max(x, y); }
Real smaller(Real x, Real y) { return -larger(-x, -y); }

Real floored_rest(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  return rest != 0 && std::signbit(rest) != std::signbit(y) ? rest + y : rest;
}

Real floored_quotient(Real x, Real y) {
  if (y == 0) return x / y;
  if (std::isinf(y) && std::isfinite(x))
    return x != 0 && std::signbit(x) != std::signbit(y) ? -1 : 0;
  if (std::isinf(x)) return NAN;
  // The quotient may have rounded up to a whole number.
  const Real whole = std::floor(x / y);
  return std::fma(-whole, y, x) / y < 0 ? whole - 1 : whole;
}

Wide integer_quotient(Wide x, Wide y) {
  if (y == 0) return 0;
  const Wide rest = (x % y + y) % y;
  return (x - rest) / y;
}

Wide integer_power(Wide x, Wide y) {
  if (y < 0) return x == 1 || x == -1 ? (y % 2 == 0 ? 1 : x) : 0;
  std::uint64_t result = 1;
  for (int bit = 63; bit >= 0; --bit) {
    result *= result * ((y >> bit & 1) != 0 ? static_cast<std::uint64_t>(x) : 1);
  }
  return result;
}

Wide integer_product(Wide x, Wide y) {
  return static_cast<std::uint64_t>(static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(y));
}

// A shift by a negative count, or by more than any width, moves every bit out.
Wide power_of_two(Wide count) { return Wide{1} << (count < 0 || count > 64 ? 64 : count); }

Real log_add_exp(Real x, Real y) {
  return x == y ? x + std::log(2.0L) : larger(x, y) + std::log1p(std::exp(-std::abs(x - y)));
}

Value complex_power(Value x, Value y) {
  if (y == 0.0L) return 1;
  return x != 0.0L ? std::pow(x, y) : y.real() > 0 ? 0 : Value(NAN, NAN);
}

#define MAYBE [[maybe_unused]]
#define R(...) [](MAYBE Real x, MAYBE Real y, MAYBE Real z) -> Real { return __VA_ARGS__; }
#define C(...) [](MAYBE Value x, MAYBE Value y, MAYBE Value z) -> Value { return __VA_ARGS__; }
#define I(...) [](MAYBE Wide x, MAYBE Wide y) -> Wide { return __VA_ARGS__; }
#define OP(name, gives, ...) {#name, muricea::name, Gives::gives, __VA_ARGS__}

std::vector<Function> make_functions() {
  // clang-format off
  return {
      OP(neg,           signed_only, 0, R(-x), C(-x)),
      OP(abs,           real_part,   0, R(std::abs(x)), C(std::abs(x))),
      OP(sign,          signed_only, 0, R(std::isnan(x) ? x : (x > 0) - (x < 0))),
      OP(ceil,          same,        0, R(std::ceil(x))),
      OP(floor,         same,        0, R(std::floor(x))),
      OP(round,         same,        0, R(std::nearbyint(x))),
      OP(trunc,         same,        0, R(std::trunc(x))),
      OP(square,        counted,  0.51, R(x * x), C(x * x), I(integer_power(x, 2))),
      OP(cube,          counted,     2, R(x * x * x), C(x * x * x), I(integer_power(x, 3))),
      OP(sqrt,          floats,   0.51, R(std::sqrt(x)), C(std::sqrt(x))),
      OP(rsqrt,         floats,      4, R(1 / std::sqrt(x))),
      OP(reciprocal,    floats,   0.51, R(1 / x), C(1.0L / x)),
      OP(exp,           floats,      4, R(std::exp(x)), C(std::exp(x))),
      OP(exp2,          floats,      4, R(std::exp2(x))),
      OP(expm1,         floats,      4, R(std::expm1(x))),
      OP(log,           floats,      4, R(std::log(x)), C(std::log(x))),
      OP(log2,          floats,      4, R(std::log2(x))),
      OP(log10,         floats,      4, R(std::log10(x))),
      OP(log1p,         floats,      4, R(std::log1p(x))),
      OP(sin,           floats,      4, R(std::sin(x)), C(std::sin(x))),
      OP(cos,           floats,      4, R(std::cos(x)), C(std::cos(x))),
      OP(tan,           floats,      4, R(std::tan(x))),
      OP(asin,          floats,      4, R(std::asin(x))),
      OP(acos,          floats,      4, R(std::acos(x))),
      OP(atan,          floats,      4, R(std::atan(x))),
      OP(sinh,          floats,      4, R(std::sinh(x))),
      OP(cosh,          floats,      4, R(std::cosh(x))),
      OP(tanh,          floats,      8, R(std::tanh(x)), C(std::tanh(x))),
      OP(asinh,         floats,      4, R(std::asinh(x))),
      OP(acosh,         floats,      4, R(std::acosh(x))),
      OP(atanh,         floats,      4, R(std::atanh(x))),
      OP(erf,           floats,      8, R(std::erf(x))),
      OP(erfc,          floats,      8, R(std::erfc(x))),
      OP(erfinv,        floats,      8, R(reference::erfinv(x))),
      OP(lgamma,        floats,      8, R(std::lgamma(x)), nullptr, nullptr, R(x < 0 ? 4 + std::lgamma(1 - x) : 0)),
      OP(digamma,       floats,      8, R(reference::digamma(x)), nullptr, nullptr, R(x < 0 ? std::log(3 - x) : 0)),
      OP(sigmoid,       floats,      8, R(1 / (1 + std::exp(-x)))),
      OP(softplus,      floats,      4, R(x > 100 ? x : std::log1p(std::exp(x)))),
      OP(relu,          same,        0, R(larger(x, 0))),
      OP(isnan,         truth,       0, R(std::isnan(x)), C(std::isnan(std::norm(x)))),
      OP(isinf,         truth,       0, R(std::isinf(x)), C(std::isinf(x.real()) || std::isinf(x.imag()))),
      OP(isfinite,      truth,       0, R(std::isfinite(x)), C(std::isfinite(std::norm(x)))),
      OP(logical_not,   truth,       0, R(x == 0), C(x == 0.0L)),
      OP(bitwise_not,   same,        0, nullptr, nullptr, I(~x)),
      OP(conj,          same,        0, R(x), C(std::conj(x))),
      OP(real,          real_part,   0, R(x), C(x.real())),
      OP(imag,          real_part,   0, R(0), C(x.imag())),
      OP(make_complex,  complex,     0, nullptr, C(Value(x.real(), y.real()))),
      OP(add,           same,     0.51, R(x + y), C(x + y), I(x + y)),
      OP(subtract,      signed_only, 0.51, R(x - y), C(x - y)),
      OP(multiply,      same,     0.51, R(x * y), C(x * y), I(integer_product(x, y))),
      OP(divide,        floats,   0.51, R(x / y), C(x / y)),
      OP(mod,           counted,  0.51, R(floored_rest(x, y)), nullptr, I(y == 0 ? 0 : x - integer_quotient(x, y) * y)),
      OP(floor_divide,  counted,     2, R(floored_quotient(x, y)), nullptr, I(integer_quotient(x, y))),
      OP(pow,           counted,     4, R(std::pow(x, y)), C(complex_power(x, y)), I(integer_power(x, y))),
      OP(atan2,         floats,      4, R(std::atan2(x, y))),
      OP(hypot,         floats,      4, R(std::hypot(x, y))),
      OP(logaddexp,     floats,      4, R(log_add_exp(x, y)), nullptr, nullptr, R(1)),
      OP(copysign,      floats,      0, R(std::copysign(x, y))),
      OP(maximum,       same,        0, R(larger(x, y))),
      OP(minimum,       same,        0, R(smaller(x, y))),
      OP(equal,         truth,       0, R(x == y), C(x == y)),
      OP(not_equal,     truth,       0, R(x != y), C(x != y)),
      OP(less,          truth,       0, R(x < y)),
      OP(less_equal,    truth,       0, R(x <= y)),
      OP(greater,       truth,       0, R(x > y)),
      OP(greater_equal, truth,       0, R(x >= y)),
      OP(logical_and,   truth,       0, R(x != 0 && y != 0), C(x != 0.0L && y != 0.0L)),
      OP(logical_or,    truth,       0, R(x != 0 || y != 0), C(x != 0.0L || y != 0.0L)),
      OP(bitwise_and,   same,        0, nullptr, nullptr, I(x & y)),
      OP(bitwise_or,    same,        0, nullptr, nullptr, I(x | y)),
      OP(bitwise_xor,   same,        0, nullptr, nullptr, I(x ^ y)),
      OP(left_shift,    counted,     0, nullptr, nullptr, I(integer_product(x, power_of_two(y)))),
      OP(right_shift,   counted,     0, nullptr, nullptr, I(integer_quotient(x, power_of_two(y)))),
      OP(where,         same,        0, R(x != 0 ? y : z), C(x != 0.0L ? y : z)),
      OP(clip,          same,        0, R(smaller(larger(x, y), z))),
  };
  // clang-format on
}

DType working_dtype(Gives gives, DType dtype) {
  if (gives == Gives::counted && dtype == boolean) return i8;
  if (gives == Gives::complex) return dtype == f64 ? f64 : f32;
  return gives == Gives::floats && reference::is_integer(dtype) ? f32 : dtype;
}

DType given_dtype(Gives gives, DType working) {
  if (gives == Gives::truth) return boolean;
  if (gives == Gives::complex) return working == f64 ? c128 : c64;
  if (gives == Gives::real_part && reference::is_complex(working))
    return working == c64 ? f32 : f64;
  return working;
}

}  // namespace

bool Function::takes(DType dtype) const {
  if (gives == Gives::complex) return !reference::is_complex(dtype);
  if (reference::is_complex(dtype)) return on_complex != nullptr;
  if (!reference::is_integer(dtype)) return on_reals != nullptr;
  return dtype != boolean || gives != Gives::signed_only;
}

double Function::ulps_in(DType dtype) const {
  if (!reference::is_complex(dtype)) return ulps;
  // The error of pow grows with |b · log a|, which is up to about 16 for moderate values.
  return name == "pow" && dtype == c128 ? 32 : std::max(ulps, 4.0);
}

Expr Function::apply(const std::vector<Expr>& operands) const {
  if (arity() == 1) return std::get<0>(op)(operands[0]);
  if (arity() == 2) return std::get<1>(op)(operands[0], operands[1]);
  return std::get<2>(op)(operands[0], operands[1], operands[2]);
}

reference::Array Function::expected(const std::vector<reference::Array>& operands) const {
  const DType working = working_dtype(gives, operands[0].dtype);
  std::vector<reference::Array> converted = operands;
  if (working != operands[0].dtype) {
    for (reference::Array& x : converted) x = reference::cast(x, working);
  }
  return reference::map(
      given_dtype(gives, working), converted, [&](const reference::Values& given) -> Value {
        const Value x = given[0];
        const Value y = given.size() > 1 ? given[1] : 0;
        const Value z = given.size() > 2 ? given[2] : 0;
        if (reference::is_complex(working) || gives == Gives::complex) return on_complex(x, y, z);
        if (!reference::is_integer(working) || on_integers == nullptr)
          return on_reals(x.real(), y.real(), z.real());
        const Wide result = on_integers(static_cast<Wide>(x.real()), static_cast<Wide>(y.real()));
        // As bits, booleans are one bit wide.
        const bool is_bit = working == boolean && on_reals == nullptr;
        return static_cast<Real>(static_cast<std::int64_t>(is_bit ? result & 1 : result));
      });
}

const std::vector<Function>& functions() {
  static const std::vector<Function> kAll = make_functions();
  return kAll;
}

const Function& function(const std::string& name) {
  const auto found = std::ranges::find(functions(), name, &Function::name);
  if (found == functions().end()) throw std::out_of_range("no function " + name);
  return *found;
}

}  // namespace muricea::test
