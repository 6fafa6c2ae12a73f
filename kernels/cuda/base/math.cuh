// Scalar functions that CUDA lacks, or defines differently from NumPy. They mirror the CPU's in
// kernels/cpu/scalar_math.h. Integer arithmetic wraps and never traps.
#pragma once

#include "base/fast_divide.cuh"

namespace mu {

template <class T>
__device__ ComplexOf<T> operator+(ComplexOf<T> a, ComplexOf<T> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class T>
__device__ ComplexOf<T> operator-(ComplexOf<T> a, ComplexOf<T> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class T>
__device__ ComplexOf<T> operator-(ComplexOf<T> a) {
  return {-a.re, -a.im};
}

template <class T>
__device__ ComplexOf<T> operator*(ComplexOf<T> a, ComplexOf<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// Divides by Smith's method, which squares nothing and so does not overflow early.
template <class T>
__device__ ComplexOf<T> operator/(ComplexOf<T> a, ComplexOf<T> b) {
  if (b == ComplexOf<T>{}) return {a.re / T(0), a.im / T(0)};
  if (fabs(b.re) < fabs(b.im)) {
    a = {a.im, -a.re};
    b = {b.im, -b.re};
  }
  const T ratio = b.im / b.re;
  const T scale = b.re + b.im * ratio;
  return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

namespace math {

/// Signed overflow is undefined, so integer arithmetic is done on unsigned bits.
template <class T>
__device__ auto wrapping(T x) {
  if constexpr (kSame<T, i32>) {
    return u32(x);
  } else if constexpr (kSame<T, i64>) {
    return u64(x);
  } else {
    return x;
  }
}

template <class T>
__device__ T negate(T x) {
  return -wrapping(x);
}

template <class T>
__device__ T add(T a, T b) {
  return wrapping(a) + wrapping(b);
}

template <class T>
__device__ T subtract(T a, T b) {
  return wrapping(a) - wrapping(b);
}

template <class T>
__device__ T multiply(T a, T b) {
  return wrapping(a) * wrapping(b);
}

template <class T>
__device__ T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
__device__ T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

template <class T>
__device__ T sign(T x) {
  return x > 0 ? T(1) : x < 0 ? T(-1) : x != x ? x : T(0);
}

// clang-format off
template <Integral T> __device__ T magnitude(T x) { return x < 0 ? negate(x) : x; }
template <Real T>     __device__ T magnitude(T x) { return fabs(x); }
template <Complex T>  __device__ auto magnitude(T x) { return hypot(x.re, x.im); }

template <Integral T> __device__ bool is_finite(T) { return true; }
template <Real T>     __device__ bool is_finite(T x) { return isfinite(x); }
template <Complex T>  __device__ bool is_finite(T x) { return isfinite(x.re) && isfinite(x.im); }

template <Integral T> __device__ bool is_infinite(T) { return false; }
template <Real T>     __device__ bool is_infinite(T x) { return isinf(x); }
template <Complex T>  __device__ bool is_infinite(T x) { return isinf(x.re) || isinf(x.im); }

template <Integral T> __device__ T round_up(T x) { return x; }
template <Real T>     __device__ T round_up(T x) { return ceil(x); }
template <Integral T> __device__ T round_down(T x) { return x; }
template <Real T>     __device__ T round_down(T x) { return floor(x); }
template <Integral T> __device__ T round_to_even(T x) { return x; }
template <Real T>     __device__ T round_to_even(T x) { return rint(x); }
template <Integral T> __device__ T round_to_zero(T x) { return x; }
template <Real T>     __device__ T round_to_zero(T x) { return trunc(x); }

// complex_math.cuh overloads these. It cannot add to CUDA's own names, which that would hide.
template <Real T>     __device__ T exponential(T x) { return exp(x); }
template <Real T>     __device__ T logarithm(T x) { return log(x); }
template <Real T>     __device__ T sine(T x) { return sin(x); }
template <Real T>     __device__ T cosine(T x) { return cos(x); }
template <Real T>     __device__ T hyperbolic_tangent(T x) { return tanh(x); }

template <class T>    __device__ T real(T x) { return x; }
template <Complex T>  __device__ auto real(T x) { return x.re; }
template <class T>    __device__ T imag(T) { return 0; }
template <Complex T>  __device__ auto imag(T x) { return x.im; }
template <class T>    __device__ T conj(T x) { return x; }
template <Complex T>  __device__ T conj(T x) { return {x.re, -x.im}; }
// clang-format on

__device__ inline i32 bitcast(f32 x) { return bit_cast<i32>(x); }
__device__ inline i64 bitcast(f64 x) { return bit_cast<i64>(x); }
__device__ inline f32 bitcast(i32 x) { return bit_cast<f32>(x); }
__device__ inline f64 bitcast(i64 x) { return bit_cast<f64>(x); }

/// In both shifts, a count that is negative or at least T's width shifts out every bit.
template <Integral T>
__device__ T left_shift(T a, T count) {
  return wrapping(count) < 8 * sizeof(T) ? wrapping(a) << count : 0;
}

template <Integral T>
__device__ T right_shift(T a, T count) {
  constexpr u32 kWidth = 8 * sizeof(T);
  return wrapping(count) < kWidth ? a >> count : a >> (kWidth - 1) >> 1;
}

// The ops that read a u64 as unsigned, where the templates would test for negative values.
__device__ inline u64 sign(u64 x) { return x != 0; }
__device__ inline u64 magnitude(u64 x) { return x; }
__device__ inline u64 floor_remainder(u64 a, u64 b) { return b == 0 ? 0 : a % b; }
__device__ inline u64 floor_divide(u64 a, u64 b) { return b == 0 ? 0 : a / b; }

/// Only e^-|x| is formed, which cannot overflow.
__device__ inline f64 sigmoid(f64 x) {
  const f64 small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

/// Where nothing is near the ends of the range, the hardware's 2^x and reciprocal serve as they
/// are. `lost` makes up for the rounding of the exponent.
__device__ inline auto sigmoid(f32 x) {
  const f32 exponent = x * -1.44269504F;
  const f32 lost = fma(exponent, -0.693147181F, -x);
  f32 power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  f32 value;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(fma(power, lost, 1 + power)));
  const bool sure = fabs(x) < 40;
  // Further out, the result is e^x or 1 to f32's precision. One that is sure has to stay as it is,
  // or it would depend on its neighbours in the fragment.
  const auto exact = [x, value, sure] { return sure ? value : x > 0 ? 1 : exp(x); };
  return FastResult<f32, decltype(exact)>{value, sure, exact};
}

template <Real T>
__device__ T softplus(T x) {
  return (x < 0 ? T(0) : x) + log1p(exp(-fabs(x)));
}

/// Equal operands are treated apart, since the difference of equal infinities is NaN.
template <Real T>
__device__ T log_add_exp(T a, T b) {
  return (a > b ? a : b) + log1p(exp(a == b ? T(0) : -fabs(a - b)));
}

template <class... Higher>
__device__ f32 polynomial(f32 x, f32 constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return fma(polynomial(x, higher...), x, constant);
  }
}

__device__ inline f64 error_function(f64 x) { return erf(x); }

/// Evaluates two minimax fits: one of erf(x) / x for |x| up to 0.875, and one of log2(erfc(x)) from
/// there on. Evaluating both takes fewer instructions than CUDA's erf spends on choosing its
/// coefficients.
__device__ inline f32 error_function(f32 x) {
  const f32 excess = polynomial(x * x, 0.12837915F, -0.37612504F, 0.11281922F, -0.02677048F,
                                0.0049989037F, -0.00060202455F);
  const f32 exponent = polynomial(fabs(x), -0.002465493F, -1.6169747F, -0.93759686F, -0.13229953F,
                                  0.022762956F, -0.0018430736F);
  f32 tail;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(tail) : "f"(exponent));
  return fabs(x) < 0.875F ? fma(x, excess, x) : copysign(1 - tail, x);
}

template <Integral T>
__device__ T floor_remainder(T a, T b) {
  if (b == 0 || b == -1) return 0;
  const T rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <Real T>
__device__ T floor_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(T(0), b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <Integral T>
__device__ T floor_divide(T a, T b) {
  if (b == 0 || b == -1) return multiply(a, b);
  return a / b - T(a % b != 0 && (a < 0) != (b < 0));
}

template <Real T>
__device__ T floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return copysign(T(0), a / b);
  const T below = floor(quotient);
  return quotient - below > T(0.5) ? below + 1 : below;
}

template <Integral T>
__device__ T power(T base, T exponent) {
  if constexpr (!kSame<T, u64>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  T result = 1;
  for (auto bits = wrapping(exponent); bits != 0; bits >>= 1) {
    if (bits & 1) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

template <Real T>
__device__ T power(T a, T b) {
  return pow(a, b);
}

}  // namespace math
}  // namespace mu
