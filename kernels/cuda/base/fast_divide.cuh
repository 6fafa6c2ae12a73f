// Correctly rounded f32 division and square root, without a branch for each value. CUDA's own
// versions test every operand and branch, so the work on a thread's values cannot overlap, and a
// zero takes the slow path. Here Newton's method gives each result together with a flag that says
// whether it is sure to be right, and `map` branches once for a whole fragment.
#pragma once

#include "base/types.cuh"

namespace mu {

/// The outcome of a fast path. `value` is the result if `sure` is set, and otherwise `exact()`
/// computes it.
template <class T, class Exact>
struct FastResult {
  T value;
  bool sure;
  Exact exact;
};

namespace math {

/// For operands from here up, the remainder of a Newton step does not underflow.
inline constexpr f32 kLeastSure = 0x1p-100F;

template <class T>
__device__ T divide(T a, T b) {
  return a / b;
}

/// Computes a / b, given 1 / b to f32's precision. Gradients are often tiny, and CUDA's own
/// division takes many times longer for them than these two Newton steps in f64, where nothing
/// underflows.
__device__ inline f32 divide_tiny(f32 a, f32 b, f32 inverse) {
  if (!(fabs(inverse) > 0 && fabs(inverse) < 0x1p127F && fabs(a) < 0x1p127F)) return a / b;
  const f64 divisor = b;
  const f64 better = fma(f64(inverse), fma(-divisor, f64(inverse), 1.0), f64(inverse));
  const f64 rough = a * better;
  return copysign(f32(fma(fma(-divisor, rough, f64(a)), better, rough)), a * inverse);
}

/// A divisor or a quotient that is out of range leaves a NaN or a zero, which fails the test for
/// `sure`.
__device__ inline auto divide(f32 a, f32 b) {
  f32 inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
  inverse = fma(inverse, fma(-b, inverse, 1.0F), inverse);
  const f32 rough = a * inverse;
  // Without copysign, the Newton step would lose the sign of a zero.
  const f32 quotient = copysign(fma(fma(-b, rough, a), inverse, rough), rough);
  const f32 least = a == 0 ? 0 : kLeastSure;
  // With && the compiler would branch.
  const bool sure = (fabs(a) >= least) & (fabs(quotient) >= least);
  const auto exact = [a, b, inverse] { return divide_tiny(a, b, inverse); };
  return FastResult<f32, decltype(exact)>{quotient, sure, exact};
}

__device__ inline f64 square_root(f64 x) { return sqrt(x); }

/// Any operand but a positive normal number leaves a NaN, which fails the test for `sure`.
__device__ inline auto square_root(f32 x) {
  f32 inverse;
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
  const f32 rough = x * inverse;
  const f32 root = fma(fma(-rough, rough, x), 0.5F * inverse, rough);
  const auto exact = [x] { return sqrt(x); };
  return FastResult<f32, decltype(exact)>{root, root * root >= kLeastSure, exact};
}

}  // namespace math
}  // namespace mu
