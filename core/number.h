#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <variant>

#pragma GCC visibility push(default)
namespace muricea {

/// A C++ type that converts to a Number, and so to an Expr.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// Any C++ number, real or complex, stored exactly until it is given a dtype. Only a long double is
/// rounded, to a double.
class Number {
 public:
  using Value = std::variant<bool, std::int64_t, std::uint64_t, double>;

  template <Arithmetic T>
  constexpr Number(T value) : value_(widen(value)) {}
  template <std::floating_point T>
  constexpr Number(std::complex<T> value)
      : value_(widen(value.real())), imag_(std::get<double>(widen(value.imag()))) {}

  /// The value, or the real part of a complex one. It is a `std::uint64_t` only if it is too large
  /// for a `std::int64_t`.
  constexpr const Value& value() const& { return value_; }
  constexpr Value value() const&& { return value_; }
  /// The imaginary part, if the number is complex.
  constexpr std::optional<double> imag() const { return imag_; }

 private:
  template <class T>
  static constexpr Value widen(T value) {
    if constexpr (std::same_as<T, bool>) {
      return value;
    } else if constexpr (std::same_as<T, float>) {
      // The caller's thread may treat subnormals as zero, so they are widened by way of their bits.
      const auto bits = std::bit_cast<std::uint32_t>(value);
      const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
      if (magnitude == 0 || magnitude >= 0x00800000U) return static_cast<double>(value);
      return magnitude * (bits == magnitude ? 0x1p-149 : -0x1p-149);
    } else if constexpr (std::floating_point<T>) {
      return static_cast<double>(value);
    } else {
      if (value > 0 && static_cast<std::int64_t>(value) < 0) {
        return static_cast<std::uint64_t>(value);
      }
      return static_cast<std::int64_t>(value);
    }
  }

  Value value_;
  std::optional<double> imag_;
};

}  // namespace muricea
#pragma GCC visibility pop
