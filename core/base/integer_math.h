// Integer arithmetic that wraps and never traps.
#pragma once

#include <concepts>
#include <type_traits>

namespace muricea::wrapping {

template <std::integral T>
using Bits = std::make_unsigned_t<T>;

template <std::signed_integral T>
constexpr T add(T a, T b) {
  return static_cast<T>(static_cast<Bits<T>>(a) + static_cast<Bits<T>>(b));
}

template <std::signed_integral T>
constexpr T subtract(T a, T b) {
  return static_cast<T>(static_cast<Bits<T>>(a) - static_cast<Bits<T>>(b));
}

template <std::integral T>
constexpr T multiply(T a, T b) {
  return static_cast<T>(static_cast<Bits<T>>(a) * static_cast<Bits<T>>(b));
}

/// The result has the sign of `b`, as in NumPy. A zero divisor gives zero.
template <std::signed_integral T>
constexpr T remainder(T a, T b) {
  if (b == 0 || b == -1) return 0;
  const T rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <std::unsigned_integral T>
constexpr T remainder(T a, T b) {
  return b == 0 ? 0 : a % b;
}

/// Divides, rounding towards negative infinity. A zero divisor gives zero.
template <std::signed_integral T>
constexpr T floor_divide(T a, T b) {
  if (b == 0 || b == -1) return multiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <std::unsigned_integral T>
constexpr T floor_divide(T a, T b) {
  return b == 0 ? 0 : a / b;
}

/// With a negative exponent the result is truncated, so it is zero unless the base is 1 or -1.
template <std::integral T>
constexpr T pow(T base, T exponent) {
  if constexpr (std::signed_integral<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  T result = 1;
  for (auto bits = static_cast<Bits<T>>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

/// In both shifts, a count that is negative or at least T's width shifts out every bit, as in
/// NumPy.
template <std::integral T>
constexpr T left_shift(T a, T count) {
  const auto places = static_cast<Bits<T>>(count);
  return places < 8 * sizeof(T) ? static_cast<T>(static_cast<Bits<T>>(a) << places) : T{0};
}

template <std::integral T>
constexpr T right_shift(T a, T count) {
  constexpr Bits<T> kLast = 8 * sizeof(T) - 1;
  const auto places = static_cast<Bits<T>>(count);
  if (std::unsigned_integral<T> && places > kLast) return 0;
  return a >> (places < kLast ? places : kLast);
}

}  // namespace muricea::wrapping
