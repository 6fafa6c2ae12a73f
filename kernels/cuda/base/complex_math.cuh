// Elementary functions of complex values. They have std::complex's branch cuts, where the sign of a
// zero imaginary part chooses the side, and overflow only if a part of the result does.
#pragma once

#include "base/math.cuh"

namespace mu::math {

/// The largest whole number whose exponential is finite.
template <Real T>
inline constexpr T kLargestLogarithm = kSame<T, f32> ? 88 : 709;

/// Computes factor · eˣ, which may be in range although eˣ is not. A zero factor stays zero.
template <Real T>
__device__ T times_exp(T factor, T x) {
  if (factor == 0) return factor;
  // Two steps take even the smallest subnormal above 1.
  for (int step = 0; step < 2 && x > kLargestLogarithm<T>; ++step) {
    factor *= exp(kLargestLogarithm<T>);
    x -= kLargestLogarithm<T>;
  }
  return factor * exp(x);
}

/// Computes p · cosh(x) + i · q · sinh(x), with the same care.
template <Real T>
__device__ ComplexOf<T> times_cosh_and_sinh(T p, T q, T x) {
  const T excess = fabs(x) - kLargestLogarithm<T>;
  if (excess <= 0) return {p * cosh(x), q * sinh(x)};
  const T half = exp(kLargestLogarithm<T>) / 2;
  return {times_exp(p * half, excess), times_exp(q * copysign(half, x), excess)};
}

template <Real T>
__device__ ComplexOf<T> exponential(ComplexOf<T> z) {
  if (isinf(z.re) && !isfinite(z.im))
    return z.re < 0 ? ComplexOf<T>{} : ComplexOf<T>{z.re, z.im - z.im};
  T s, c;
  sincos(z.im, &s, &c);
  return {times_exp(c, z.re), times_exp(s, z.re)};
}

template <Real T>
__device__ ComplexOf<T> sine(ComplexOf<T> z) {
  T s, c;
  sincos(z.re, &s, &c);
  return times_cosh_and_sinh(s, c, z.im);
}

template <Real T>
__device__ ComplexOf<T> cosine(ComplexOf<T> z) {
  T s, c;
  sincos(z.re, &s, &c);
  return times_cosh_and_sinh(c, -s, z.im);
}

/// The divisor is a sum of squares, so nothing cancels near the poles.
template <Real T>
__device__ ComplexOf<T> hyperbolic_tangent(ComplexOf<T> z) {
  // From here on the real part rounds to ±1.
  constexpr T kFlat = kSame<T, f32> ? 10 : 20;
  if (isinf(z.re)) return {copysign(T(1), z.re), copysign(T(0), z.im)};
  T s, c;
  sincos(z.im, &s, &c);
  if (fabs(z.re) > kFlat && isfinite(z.im))
    return {copysign(T(1), z.re), 4 * s * c * exp(-2 * fabs(z.re))};
  const T grown = sinh(z.re);
  const T divisor = fma(grown, grown, c * c);
  return {grown * sqrt(fma(grown, grown, T(1))) / divisor, s * c / divisor};
}

/// A power of four by which to multiply z, so that |z| neither overflows nor is subnormal.
template <Real T>
__device__ T scale_for(ComplexOf<T> z) {
  const T size = fmax(fabs(z.re), fabs(z.im));
  return size > T(0x1p100) ? T(0x1p-4) : size < T(0x1p-100) ? T(0x1p60) : T(1);
}

template <Real T>
__device__ ComplexOf<T> logarithm(ComplexOf<T> z) {
  const T angle = atan2(z.im, z.re);
  const T scale = scale_for(z);
  const T size = hypot(z.re * scale, z.im * scale);
  if (!(size > T(0.5) && size < 2)) return {log(size) - log(scale), angle};
  // Near the unit circle |z|² - 1 cancels, so the rounding errors of both squares are added back.
  const T longer = fmax(fabs(z.re), fabs(z.im));
  const T shorter = fmin(fabs(z.re), fabs(z.im));
  const T p = longer * longer;
  const T q = shorter * shorter;
  const T lost = fma(longer, longer, -p) + fma(shorter, shorter, -q);
  return {log1p(((p - 1) + q) + lost) / 2, angle};
}

/// The larger part comes from a sum that cannot cancel, and the other from a division by it.
template <Real T>
__device__ ComplexOf<T> square_root(ComplexOf<T> z) {
  if (z == ComplexOf<T>{} || isinf(z.im)) return {fabs(z.im), z.im};
  const T scale = scale_for(z);
  const T larger = sqrt((fabs(z.re * scale) + hypot(z.re * scale, z.im * scale)) / 2) / sqrt(scale);
  const T smaller = fabs(z.im) / (2 * larger);
  return z.re < 0 ? ComplexOf<T>{smaller, copysign(larger, z.im)}
                  : ComplexOf<T>{larger, copysign(smaller, z.im)};
}

/// Raises to small whole powers by multiplying, as NumPy does, so that (1 + i)² is exactly 2i. It
/// works in f64, since exp magnifies the rounding error of b · log a.
template <Real T>
__device__ ComplexOf<T> power(ComplexOf<T> base, ComplexOf<T> exponent) {
  constexpr f64 kMostFactors = 100;
  const c128 a = convert<c128>(base);
  const c128 b = convert<c128>(exponent);
  if (b == c128{}) return {1, 0};
  if (a == c128{}) return b.re > 0 ? ComplexOf<T>{} : ComplexOf<T>{} / ComplexOf<T>{};
  const f64 factors = fabs(b.re);
  if (b.im == 0 && factors < kMostFactors && factors == floor(factors)) {
    c128 product = {1, 0};
    c128 square = a;
    for (u32 bits = u32(factors); bits != 0; bits >>= 1) {
      if (bits & 1) product = product * square;
      square = square * square;
    }
    if (is_finite(product) && product != c128{})
      return convert<ComplexOf<T>>(b.re > 0 ? product : c128{1, 0} / product);
  }
  return convert<ComplexOf<T>>(exponential(b * logarithm(a)));
}

}  // namespace mu::math
