#include "muricea/tests/support/cases/special_functions.h"

#include <array>
#include <cmath>
#include <numbers>

namespace reference {
namespace {

constexpr Real kPi = std::numbers::pi_v<Real>;
// From here on, the terms after B₁₂ are below a long double's precision.
constexpr Real kAsymptotic = 40;
constexpr std::array kEvenBernoulli = {1.0L / 6,   -1.0L / 30, 1.0L / 42,
                                       -1.0L / 30, 5.0L / 66,  -691.0L / 2730};

// The Hurwitz zeta function, Σ (x + k)⁻ˢ.
Real hurwitz_zeta(int s, Real x) {
  Real total = 0;
  while (x < kAsymptotic) total += std::pow(x++, -s);
  Real term = std::pow(x, 1 - s) / (s - 1);
  total += term + std::pow(x, -s) / 2;
  int n = 0;
  for (const Real bernoulli : kEvenBernoulli) {
    n += 2;
    term *= static_cast<Real>((s + n - 3) * (s + n - 2)) / (n * (n - 1)) / x / x;
    total += bernoulli * term;
  }
  return total;
}

Real digamma_of_positive(Real x) {
  // Near the root the sum below cancels, so Taylor's series is used there.
  constexpr double kRoot = 1.4616321449683622;
  const Real distance = (x - kRoot) - 9.549995429965697715e-17L;
  Real total = 0;
  if (std::abs(distance) < 0.1) {
    for (int k = 18; k > 0; --k)
      total -= hurwitz_zeta(k + 1, x - distance) * std::pow(-distance, k);
    return total;
  }
  while (x < kAsymptotic) total -= 1 / x++;
  Real power = 1;
  int n = 0;
  for (const Real bernoulli : kEvenBernoulli) total -= bernoulli / (n += 2) / (power *= x * x);
  return total + std::log(x) - 0.5 / x;
}

}  // namespace

// Newton's method on the logarithm of erfc converges from above, since that is concave.
Real erfinv(Real x) {
  const Real size = std::abs(x);
  if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
  const auto slope = [](Real y) { return 2 * std::numbers::inv_sqrtpi_v<Real> * std::exp(-y * y); };
  Real y = size < 0.5 ? size / slope(0) : std::sqrt(-std::log(1 - size));
  for (int step = 0; step < 7; ++step) {
    const Real tail = std::erfc(y);
    y += (size < 0.5 ? size - std::erf(y) : std::log(tail / (1 - size)) * tail) / slope(y);
  }
  return std::copysign(y, x);
}

Real digamma(Real x) {
  if (!(x < 0)) return digamma_of_positive(x);
  const Real offset = std::remainder(x, 1.0L);
  return offset == 0 ? NAN : digamma_of_positive(1 - x) - kPi / std::tan(kPi * offset);
}

Real trigamma(Real x) {
  if (!(x < 0)) return hurwitz_zeta(2, x);
  return std::pow(kPi / std::sin(kPi * std::remainder(x, 1.0L)), 2) - hurwitz_zeta(2, 1 - x);
}

}  // namespace reference
