// Scalar functions whose C++ namesakes behave differently from NumPy's. kernels/cuda/base/math.cuh
// has their GPU counterparts.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>

#include "muricea/core/base/integer_math.h"
#include "muricea/core/element.h"

namespace muricea::cpu::scalar {

using wrapping::floor_divide;
using wrapping::pow;
using wrapping::remainder;

template <class T>
bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression): true of NaN, in either part
}

template <class T>
bool is_finite(T x) {
  if constexpr (Complex<T>) {
    return std::isfinite(x.real()) && std::isfinite(x.imag());
  } else {
    return std::isfinite(x);
  }
}

template <class T>
bool is_infinite(T x) {
  if constexpr (Complex<T>) {
    return std::isinf(x.real()) || std::isinf(x.imag());
  } else {
    return std::isinf(x);
  }
}

inline std::int32_t bitcast(float x) { return std::bit_cast<std::int32_t>(x); }
inline std::int64_t bitcast(double x) { return std::bit_cast<std::int64_t>(x); }
inline float bitcast(std::int32_t x) { return std::bit_cast<float>(x); }
inline double bitcast(std::int64_t x) { return std::bit_cast<double>(x); }

template <class T>
T maximum(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
T minimum(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
T sign(T x) {
  if constexpr (std::unsigned_integral<T>) {
    return x > 0 ? 1 : 0;
  } else {
    return x > 0 ? T{1} : x < 0 ? T{-1} : is_nan(x) ? x : T{0};
  }
}

template <class T>
auto abs(T x) {
  if constexpr (std::unsigned_integral<T>) {
    return x;
  } else if constexpr (std::integral<T>) {
    return x < 0 ? wrapping::subtract(T{0}, x) : x;
  } else {
    return std::abs(x);
  }
}

template <class T>
auto real(T x) {
  if constexpr (Complex<T>) {
    return x.real();
  } else {
    return x;
  }
}

template <class T>
auto imag(T x) {
  if constexpr (Complex<T>) {
    return x.imag();
  } else {
    return T{0};
  }
}

template <class T>
T conj(T x) {
  if constexpr (Complex<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

template <class T>
T multiply(T a, T b) {
  if constexpr (Complex<T>) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

template <std::floating_point T>
T divide(T a, T b) {
  return a / b;
}

/// Complex division by Smith's method, which squares nothing and so does not overflow early.
template <class T>
std::complex<T> divide(std::complex<T> a, std::complex<T> b) {
  if (b == T{0}) return {a.real() / T{0}, a.imag() / T{0}};
  if (std::abs(b.real()) < std::abs(b.imag())) {
    a = {a.imag(), -a.real()};
    b = {b.imag(), -b.real()};
  }
  const T ratio = b.imag() / b.real();
  const T scale = b.real() + b.imag() * ratio;
  return {(a.real() + a.imag() * ratio) / scale, (a.imag() - a.real() * ratio) / scale};
}

template <std::floating_point T>
T remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

/// This works from the exact remainder, because floor(a / b) is one too high when the quotient
/// rounds up to an integer.
template <std::floating_point T>
T floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T below = std::floor(quotient);
  return quotient - below > T{0.5} ? below + 1 : below;
}

template <std::floating_point T>
T pow(T a, T b) {
  return std::pow(a, b);
}

/// Raises to small whole powers by multiplying, as NumPy does, so that (1 + i)² is exactly 2i.
inline std::complex<double> pow(std::complex<double> a, std::complex<double> b) {
  constexpr double kMostFactors = 100;
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (b == 0.0) return 1;
  if (a == 0.0) return b.real() > 0 ? std::complex<double>() : std::complex(kNan, kNan);
  const double factors = std::abs(b.real());
  if (b.imag() == 0 && factors < kMostFactors && factors == std::floor(factors)) {
    std::complex<double> product = 1;
    std::complex<double> base = a;
    for (auto bits = static_cast<unsigned>(factors); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) product = multiply(product, base);
      base = multiply(base, base);
    }
    if (is_finite(product) && product != 0.0)
      return b.real() > 0 ? product : divide(std::complex<double>(1), product);
  }
  return std::exp(multiply(b, std::log(a)));
}

/// This works in double, since exp magnifies the rounding error of b · log a.
inline std::complex<float> pow(std::complex<float> a, std::complex<float> b) {
  return std::complex<float>(pow(std::complex<double>(a), std::complex<double>(b)));
}

inline double hypot(double a, double b) { return std::hypot(a, b); }

/// The squares are in range as doubles, and unlike the C library's function this vectorises.
inline float hypot(float a, float b) {
  const double x = a;
  const double y = b;
  const auto length = static_cast<float>(std::sqrt(x * x + y * y));
  return std::isinf(a) || std::isinf(b) ? std::numeric_limits<float>::infinity() : length;
}

/// `std::lgamma` writes the sign to a global variable, which threads would race for.
template <std::floating_point T>
T lgamma(T x) {
  int sign = 0;
  return static_cast<T>(::lgamma_r(x, &sign));
}

}  // namespace muricea::cpu::scalar
