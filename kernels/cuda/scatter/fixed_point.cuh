// Floats as long integers, so that their sum is the same in whatever order it is taken.
//
// The terms of one sum share a `top`, which is a biased exponent that none of them exceeds. The
// bits below it are cut into digits, and each digit is summed in a 64-bit word of its own. A digit
// leaves enough of its word free that no carry is needed before the end. For 2²⁴ terms it has 38
// bits, so an f32 sum keeps 76 bits below its top, and an f64 sum 114.
#pragma once

#include "base/fragment.cuh"

namespace mu {

template <Real T>
class FixedPoint {
  static constexpr int kPrecision = kSame<T, f32> ? 24 : 53;

 public:
  static constexpr int kDigits = kSame<T, f32> ? 2 : 3;
  /// The exponent of the infinities. Under this top, the first digit counts the terms that are +∞,
  /// and the second those that are -∞. NaN has the next exponent.
  static constexpr int kInfinite = kSame<T, f32> ? 255 : 2047;
  /// The most significant comes first. Each has a sign of its own, in two's complement.
  using Digits = Fragment<u64, kDigits>;

  __device__ explicit FixedPoint(int digit_bits) : bits_(digit_bits) {}

  /// The biased exponent. Subnormals have that of the least normal numbers.
  __device__ static int exponent(T x) {
    const int leading_word = bit_cast<Fragment<int, sizeof(T) / 4>>(x)[sizeof(T) / 4 - 1];
    return x != x ? kInfinite + 1 : max(leading_word >> (kPrecision - 1) % 32 & kInfinite, 1);
  }

  /// Gives x in units of the first digit. That takes two factors, since one may be out of range.
  __device__ T scaled(T x, int top) const {
    const int places = bits_ - 1 - (top - kBias);
    return x * power_of_two<T>(places >> 1) * power_of_two<T>(places - (places >> 1));
  }
  /// The same under a top that may not be finite.
  __device__ T scaled_or_counted(T x, int top) const {
    if (top < kInfinite) return scaled(x, top);
    return !isinf(x) ? 0 : x > 0 ? 1 : power_of_two<T>(-bits_);
  }

  /// Whether the digits of a scaled value that is not 0 lose nothing of it.
  __device__ bool holds(T scaled) const {
    return fabs(scaled) < power_of_two<T>(bits_) &&
           fabs(scaled) >= power_of_two<T>(kPrecision - 1 - (kDigits - 1) * bits_);
  }

  /// Each subtraction is exact, so only the last digit is rounded.
  __device__ Digits digits(T scaled) const {
    Digits digits;
#pragma unroll
    for (int i = 0; i < kDigits; ++i) {
      digits.values[i] = llrint(scaled);
      scaled = (scaled - rint(scaled)) * power_of_two<T>(bits_);
    }
    return digits;
  }

  /// Rounds the sums of the terms' digits to a float.
  __device__ T value(const Digits& sums, int top) const {
    if (top >= kInfinite) {
      const T infinity = __uint_as_float(0x7f800000);
      const bool is_nan = top > kInfinite;
      return (is_nan || sums[0] != 0 ? infinity : 0) - (is_nan || sums[1] != 0 ? infinity : 0);
    }
    // Carrying to the nearest leaves at most half a unit of the digit above, so that the additions
    // below cancel no leading bits.
    i64 carry = 0;
    f64 fraction = 0;
#pragma unroll
    for (int i = kDigits - 1; i > 0; --i) {
      const i64 sum = i64(sums[i]) + carry;
      carry = (sum + (1LL << (bits_ - 1))) >> bits_;
      fraction = (f64(sum - (carry << bits_)) + fraction) * power_of_two<f64>(-bits_);
    }
    const i64 whole = i64(sums[0]) + carry;
    const f64 rounded = f64(whole);
    if constexpr (kSame<T, f64>) fraction += f64(whole - i64(rounded));
    const int places = top - kBias + 1 - bits_;
    return T((rounded + fraction) * power_of_two<f64>(places >> 1) *
             power_of_two<f64>(places - (places >> 1)));
  }

 private:
  static constexpr int kBias = kInfinite / 2;

  template <Real Float>
  __device__ static Float power_of_two(int exponent) {
    if constexpr (kSame<Float, f32>) {
      return __int_as_float((exponent + 127) << 23);
    } else {
      return __hiloint2double((exponent + 1023) << 20, 0);
    }
  }

  int bits_;
};

}  // namespace mu
