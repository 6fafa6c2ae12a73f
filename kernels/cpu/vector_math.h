// Math functions on Eigen's packets, for cases where Eigen has none or where its own is inaccurate
// somewhere in the range.
//
// They select with the compiler's vector `?:`, not with Eigen's comparisons. Those turn an AVX-512
// mask into a vector, which on recent Xeons can make each packet wait for the one before.
#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include <array>
#include <cstddef>
#include <limits>
#include <numbers>

namespace muricea::cpu::packet {

// NOLINTNEXTLINE(google-build-using-namespace): the packet functions are this file's vocabulary
using namespace Eigen::internal;

template <class P>
using ScalarOf = typename unpacket_traits<P>::type;

template <class P>
P all(double value) {
  return pset1<P>(static_cast<ScalarOf<P>>(value));
}

template <class P>
P exp(const P& x) {
  return pexp(x);
}

#ifdef EIGEN_VECTORIZE_AVX512
/// Computes e^r · 2^n. One AVX-512 instruction does the scaling and handles both ends of the range,
/// which halves the work.
template <>
inline Packet16f exp(const Packet16f& x) {
  using P = Packet16f;
  const P bounded = _mm512_min_ps(all<P>(89), x);  // this order lets NaN through
  const P n = print(pmul(bounded, all<P>(std::numbers::log2e)));
  constexpr auto kLn2 = static_cast<float>(std::numbers::ln2);
  const P r = pmadd(n, all<P>(kLn2 - std::numbers::ln2), pmadd(n, all<P>(-kLn2), bounded));
  // A minimax fit for |r| up to ln 2 / 2, with a relative error of 3.1e-9.
  P y = all<P>(0.00138144672);
#pragma GCC unroll 6
  for (const double term : {0.00836878084, 0.0416683927, 0.166665196, 0.49999994, 1.0, 1.0})
    y = pmadd(y, r, all<P>(term));
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, all<P>(-104), _CMP_NLT_UQ), y, n);
}
#endif

/// Computes 2^(x - n) · 2^n for the nearest integer n, so that whole powers are exact.
template <class P>
P exp2(const P& x) {
  const P limit = all<P>(1100);
  const P raised = x < pnegate(limit) ? pnegate(limit) : x;
  const P bounded = raised > limit ? limit : raised;
  const P n = print(bounded);
  return pldexp(exp(pmul(psub(bounded, n), all<P>(std::numbers::ln2))), n);
}

/// This computes only e^-|x|, which cannot overflow.
template <class P>
P sigmoid(const P& x) {
  const P small = exp(pnegate(pabs(x)));
  const P one = all<P>(1);
  return pdiv(x < 0 ? small : one, padd(one, small));
}

/// log(1 + t) for t from -0.25 to 1, to about 1 ULP; Eigen's logarithm is up to 3.5 off. With
/// s = t / (2 + t) it is 2s + 2s³/3 + 2s⁵/5 + …, and 2s is t - st, which keeps the main term exact.
template <class P>
P log1p_of_fraction(const P& t) {
  constexpr int kTerms = sizeof(ScalarOf<P>) == sizeof(float) ? 7 : 16;
  const P s = pdiv(t, padd(all<P>(2), t));
  const P square = pmul(s, s);
  P series = pzero(t);
#pragma GCC unroll 16
  for (int n = kTerms; n > 0; --n) series = pmul(square, padd(series, all<P>(2.0 / (2 * n + 1))));
  return psub(t, pmul(s, psub(t, series)));
}

#ifdef EIGEN_VECTORIZE_AVX512
inline Packet16f exponent(const Packet16f& x) { return _mm512_getexp_ps(x); }
inline Packet8d exponent(const Packet8d& x) { return _mm512_getexp_pd(x); }
/// The mantissa, scaled to between 0.75 and 1.5. It is ±1 for ±0 and infinity, and NaN for negative
/// numbers.
inline Packet16f mantissa(const Packet16f& x) {
  return _mm512_getmant_ps(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
}
inline Packet8d mantissa(const Packet8d& x) {
  return _mm512_getmant_pd(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
}

/// Computes n ln 2 + log m, for x = m · 2^n.
template <class P>
P log(const P& x) {
  const P m = pabs(mantissa(x));
  const P n = psub(exponent(x), exponent(m));
  return pmadd(n, all<P>(std::numbers::ln2), log1p_of_fraction(psub(m, all<P>(1))));
}
#else
template <class P>
P log(const P& x) {
  return plog(x);
}
#endif

/// Computes the logarithm of the rounded sum u = 1 + x, plus a first-order correction for its
/// rounding error. Using Eigen's logarithm here saves a second division.
template <class P>
P log1p(const P& x) {
  const P one = all<P>(1);
  const P u = padd(one, x);
  const P lost = pdiv(psub(x, psub(u, one)), u);
  const auto is_extreme = (u == 0) | (u == all<P>(std::numeric_limits<double>::infinity()));
  return u == 1 ? x : padd(plog(u), is_extreme ? pzero(u) : lost);
}

template <class P>
P softplus(const P& x) {
  const P positive_part = x < 0 ? pzero(x) : x;
  return padd(positive_part, log1p_of_fraction(exp(pnegate(pabs(x)))));
}

/// Computes log(1 + t) + n ln 2 for t from 0 up, to about 1 ULP. That leaves room for the error in
/// t, which `log1p` would not.
template <class P>
P log1p_plus_octaves(const P& t, const P& n) {
  const P one = all<P>(1);
  const P u = padd(one, t);
  P exponent;
  const P half_mantissa = pfrexp(u, exponent);
  const auto is_small = u < 2;
  const P fraction = is_small ? t : psub(padd(half_mantissa, half_mantissa), one);
  const P lost = is_small ? pzero(t) : pdiv(psub(t, psub(u, one)), u);
  const P logarithm = pmadd(padd(n, psub(exponent, one)), all<P>(std::numbers::ln2),
                            padd(log1p_of_fraction(fraction), lost));
  return t == all<P>(std::numeric_limits<double>::infinity()) ? t : logarithm;
}

/// From here on, asinh(x) and acosh(x) are both log(2x), and x² might overflow.
constexpr float kFarForInverses = 0x1p60F;

template <class P>
P with_sign_of(const P& x, const P& size) {
  return por(size, pand(x, all<P>(-0.0)));
}

template <class P>
P asinh(const P& x) {
  const P one = all<P>(1);
  const P a = pabs(x);
  const P t = padd(a, pdiv(pmul(a, a), padd(one, psqrt(pmadd(a, a, one)))));
  const auto is_far = a > kFarForInverses;
  return with_sign_of(x, log1p_plus_octaves(is_far ? a : t, is_far ? one : pzero(x)));
}

template <class P>
P acosh(const P& x) {
  const P one = all<P>(1);
  const P excess = psub(x, one);
  const P t = padd(excess, psqrt(pmadd(excess, excess, padd(excess, excess))));
  const auto is_far = x > kFarForInverses;
  const P y = log1p_plus_octaves(is_far ? x : t, is_far ? one : pzero(x));
  return x >= 1 ? y : all<P>(std::numeric_limits<double>::quiet_NaN());
}

/// With a = |x|, this is half of log(1 + 2a + 2a² / (1 - a)), whose main term is exact.
template <class P>
P atanh(const P& x) {
  const P a = pabs(x);
  const P half_t = padd(a, pdiv(pmul(a, a), psub(all<P>(1), a)));
  const P y = pmul(all<P>(0.5), log1p_plus_octaves(padd(half_t, half_t), pzero(x)));
  return a <= 1 ? with_sign_of(x, y) : all<P>(std::numeric_limits<double>::quiet_NaN());
}

/// Equal operands are treated apart, since the difference of equal infinities is NaN.
template <class P>
P logaddexp(const P& a, const P& b) {
  const P gap = a == b ? pzero(a) : pabs(psub(a, b));
  return padd(a > b ? a : b, log1p_of_fraction(exp(pnegate(gap))));
}

/// Eigen's f64 version is over 8 ULP off where its result is just below 1, and that is where the
/// exponential form is most accurate.
template <class P>
P tanh(const P& x) {
  if constexpr (sizeof(ScalarOf<P>) == sizeof(float)) {
    return ptanh(x);
  } else {
    const P one = all<P>(1);
    const P size = pabs(x);
    const P far = psub(one, pdiv(all<P>(2), padd(exp(padd(size, size)), one)));
    const P signed_far = x < 0 ? pnegate(far) : far;
    return size > 1 ? signed_far : ptanh(x);
  }
}

/// The argument is clamped because Eigen's erf squares it, and beyond 6 the result is exactly ±1
/// anyway.
template <class P>
P erf(const P& x) {
  const P limit = all<P>(6);
  const P raised = x < pnegate(limit) ? pnegate(limit) : x;
  return perf(raised > limit ? limit : raised);
}

/// This is for f32 only. With a = |x|, it computes e^-a² · p((a - 2) / (a + 2)) / (1 + 2a), in
/// Shepherd and Laframboise's form, where p is a fit with a relative error of 3.2e-8. It also
/// corrects for the rounding error of a².
template <class P>
P erfc(const P& x) {
  const P limit = all<P>(10.2);
  const P one = all<P>(1);
  const P two = all<P>(2);
  const P a = pabs(x) > limit ? limit : pabs(x);
  const P q = pdiv(psub(a, two), padd(a, two));
  P fit = all<P>(-0.000407720176);
#pragma GCC unroll 9
  for (const double term : {-0.00123799921, 0.001320777, 0.00864013845, -0.00806250977,
                            -0.0542070832, 0.164055766, -0.166031134, -0.0927640035, 1.27697839}) {
    fit = pmadd(fit, q, all<P>(term));
  }
  const P high = pand(a, pset1frombits<P>(0xfffff000U));
  const P square = pmul(a, a);
  const P lost = pmadd(psub(a, high), padd(a, high), psub(pmul(high, high), square));
  const P ratio = pdiv(fit, pmadd(two, a, one));
  const P tail = pmul(exp(pnegate(square)), psub(ratio, pmul(ratio, lost)));
  const P mirrored = x < 0 ? psub(two, tail) : tail;
  return x == 0 ? one : mirrored;
}

/// The coefficients start with that of the highest power.
template <class P, std::size_t N>
P polynomial(const std::array<double, N>& coefficients, const P& x) {
  P total = all<P>(coefficients[0]);
#pragma GCC unroll 32
  for (std::size_t i = 1; i < N; ++i) total = pmadd(total, x, all<P>(coefficients[i]));
  return total;
}

// Chebyshev fits of erfinv(x) / x, with relative errors under 2e-8 for f32 and 3e-17 for f64. With
// w = -log(1 - x²), the centre's is in w - 3, for w up to 6. The tail's is in √w - 3 for f32, and
// in √w - 4 for f64.
constexpr std::array kErfinvCentreOfFloat = {7.07941955e-10, -5.43665869e-09, -2.01650976e-08,
                                             4.47690289e-07, -1.7616682e-06,  -1.27040252e-05,
                                             0.000195083113, -0.000836204258, -0.00573814499,
                                             0.241630415,    1.62354201};
constexpr std::array kErfinvTailOfFloat = {
    9.13378419e-05, -0.000245891127, -8.67762766e-05, 0.0014480504, -0.00357027622,
    0.00569336938,  -0.00764301246,  0.00944493749,   1.00167526,   2.83297681};
constexpr std::array kErfinvCentreOfDouble = {
    4.3365108728076584e-21,  -1.0208579184069643e-20, -3.916147418354864e-19,
    2.0411289874716924e-18,  1.2874404438465058e-17,  -1.62547328079684e-16,
    2.7405937576493665e-16,  6.339002394406591e-15,   -5.292972044721015e-14,
    6.190781479406349e-15,   2.6989652309090837e-12,  -1.7328538731928835e-11,
    -3.1425551279949383e-11, 1.1107974232037305e-09,  -5.4671789842189004e-09,
    -2.368872626492295e-08,  4.4998542545718333e-07,  -1.7480020967030342e-06,
    -1.2716422638720585e-05, 0.00019506132441372799,  -0.0008361817769093166,
    -0.005738135221005968,   0.24163040416615827,     1.6235420064648298};
constexpr std::array kErfinvTailOfDouble = {
    1.3863565802240059e-15,  -1.1483404988825056e-14, 1.0275325956043464e-14,
    1.8813183893691994e-13,  -7.426494642727095e-13,  4.975109199436159e-13,
    3.5351580116250737e-12,  -1.5522224649863313e-11, 4.719100501160292e-11,
    -8.633792409738422e-11,  -1.363347277954469e-10,  1.49795055848605e-09,
    -4.695571875143202e-09,  5.528405851884404e-09,   1.49763926359202e-08,
    -9.365516895883352e-08,  2.3909902186492293e-07,  -2.747935323827984e-07,
    -4.1580827540892994e-07, 3.0148235885608315e-06,  -8.879607765307293e-06,
    1.8672097323263997e-05,  -3.25491872027346e-05,   5.56749480910277e-05,
    -0.00011786479034845356, 0.0003209550443190493,   -0.0008689918051785673,
    0.001259847267082876,    1.0094932532454242,      3.839783797411554};

/// This is Giles's method: as a function of w, erfinv is smooth all the way to ±1.
template <class P>
P erfinv(const P& x) {
  const P one = all<P>(1);
  const P w = pnegate(log(pmul(psub(one, x), padd(one, x))));
  const auto fitted = [&w](const auto& centre, const auto& tail, double middle_of_tail) {
    return w < 6 ? polynomial(centre, psub(w, all<P>(3)))
                 : polynomial(tail, psub(psqrt(w), all<P>(middle_of_tail)));
  };
  const P ratio = sizeof(ScalarOf<P>) == sizeof(float)
                      ? fitted(kErfinvCentreOfFloat, kErfinvTailOfFloat, 3)
                      : fitted(kErfinvCentreOfDouble, kErfinvTailOfDouble, 4);
  return pmul(x, pabs(x) == 1 ? w : ratio);
}

}  // namespace muricea::cpu::packet
