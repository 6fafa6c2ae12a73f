// Functions on Eigen's packets, where Eigen has none or its own fails somewhere in the range.
#pragma once

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include <limits>

namespace muricea::cpu::packet {

// NOLINTNEXTLINE(google-build-using-namespace): the packet functions are this file's vocabulary
using namespace Eigen::internal;

template <class P>
using ScalarOf = typename unpacket_traits<P>::type;

template <class P>
P all(double value) {
  return pset1<P>(static_cast<ScalarOf<P>>(value));
}

/// Only e^-|x| is formed, which cannot overflow.
template <class P>
P sigmoid(const P& x) {
  const P small = pexp(pnegate(pabs(x)));
  const P one = all<P>(1);
  return pdiv(pselect(pcmp_lt(x, pzero(x)), small, one), padd(one, small));
}

/// The logarithm of the rounded sum u, plus the first-order term for what rounding lost.
template <class P>
P log1p(const P& x) {
  const P one = all<P>(1);
  const P u = padd(one, x);
  const P lost = pdiv(psub(x, psub(u, one)), u);
  const P infinite = pcmp_eq(u, all<P>(std::numeric_limits<double>::infinity()));
  const P corrected = padd(plog(u), pandnot(lost, por(infinite, pcmp_eq(u, pzero(u)))));
  return pselect(pcmp_eq(u, one), x, corrected);
}

/// log(1 + t) for t from 0 to 1, to about 1 ULP; Eigen's logarithm is up to 3.5 off. With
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

template <class P>
P softplus(const P& x) {
  const P positive_part = pandnot(x, pcmp_lt(x, pzero(x)));
  return padd(positive_part, log1p_of_fraction(pexp(pnegate(pabs(x)))));
}

/// Eigen's f64 form is over 8 ULP off just below 1, where the exponential form is at its best.
template <class P>
P tanh(const P& x) {
  if constexpr (sizeof(ScalarOf<P>) == sizeof(float)) {
    return ptanh(x);
  } else {
    const P one = all<P>(1);
    const P size = pabs(x);
    const P far = psub(one, pdiv(all<P>(2), padd(pexp(padd(size, size)), one)));
    return pselect(pcmp_lt(one, size), pselect(pcmp_lt(x, one), pnegate(far), far), ptanh(x));
  }
}

/// erf is ±1 to the last bit past 6, and Eigen's squares its argument.
template <class P>
P erf(const P& x) {
  const P limit = all<P>(6);
  return perf(
      pselect(pcmp_lt(limit, x), limit, pselect(pcmp_lt(x, pnegate(limit)), pnegate(limit), x)));
}

}  // namespace muricea::cpu::packet
