// What the sweeps leave out: values at the edges, and higher derivatives.
#include <cmath>
#include <numbers>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(SpecialFunctions, Target::cpu, Target::cuda);

TEST_P(SpecialFunctions, OfLgammaHaveDerivativesOfEveryOrder) {
  const Expr x = vec<double>({1, -0.5});
  Expr slope = digamma(x);
  double factorial = 1;
  for (int order = 1; order <= 4; ++order) {
    slope = grad(sum(slope), x);
    factorial *= order;
    // ψ⁽ⁿ⁾(1) = (-1)ⁿ⁺¹ n! ζ(n + 1), and ψ⁽ⁿ⁾(1/2) is 2ⁿ⁺¹ - 1 times that.
    const double at_one = std::pow(-1, order + 1) * factorial * std::riemann_zeta(order + 1);
    const double below_zero =
        (std::exp2(order + 1) - 1) * at_one + factorial * std::exp2(order + 1);
    const Doubles found = values(slope);
    EXPECT_NEAR(found[0] / at_one, 1, 1e-14) << order;
    EXPECT_NEAR(found[1], below_zero, 1e-14 * factorial * std::exp2(order + 1)) << order;
  }
}

TEST_P(SpecialFunctions, OfLogaddexpKeepSmallTermsAndShareBetweenInfinities) {
  const Expr a = vec<double>({0, -INFINITY, -INFINITY, INFINITY});
  const Expr b = vec<double>({-50, -INFINITY, 3, INFINITY});
  const Doubles found = values(logaddexp(a, b));
  EXPECT_DOUBLE_EQ(found[0], std::exp(-50));
  EXPECT_EQ(Doubles(found.begin() + 1, found.end()), (Doubles{-INFINITY, 3, INFINITY}));
  EXPECT_EQ(values(grad(sum(logaddexp(a, b)), a)), (Doubles{1, 0.5, 0, 0.5}));
}

TEST_P(SpecialFunctions, OfLengthsHaveNoSlopeAtZero) {
  const Expr x = vec<float>({0, 0});
  EXPECT_EQ(values(grad(sum(hypot(x, x)), x)), (Doubles{0, 0}));
  EXPECT_EQ(values(grad(stddev(x + 3), x)), (Doubles{0, 0}));
}

TEST_P(SpecialFunctions, OfStddevAreInRangeWhereTheVarianceIsNot) {
  for (const auto& [dtype, size] :
       {std::pair(f32, 0x1p100), {f32, 0x1p-100}, {f64, 0x1p900}, {f64, 0x1p-900}}) {
    const Expr x = eval(cast(vec<double>({size, 3 * size}), dtype));
    EXPECT_EQ(values(stddev(x)), Doubles{size});
    EXPECT_EQ(values(grad(stddev(x), x)), (Doubles{-0.5, 0.5})) << size;
  }
}

TEST(SpecialGradients, IgnoreTheValuesThatAMaskHides) {
  const Expr x = vec<float>({0, -1, -3, 1e30, INFINITY, NAN});
  const Expr z = make_complex(x, x);
  for (const Expr& y : {asinh(x), acosh(x), atanh(x), exp2(x), erfinv(x), lgamma(x), digamma(x),
                        hypot(x, x), logaddexp(x, 1), copysign(x, x), angle(z), real(exp(z)),
                        real(log(z)), real(sqrt(z)), real(tanh(z)), real(pow(z, z))}) {
    const Expr slope = grad(sum(where(x < -10, y, 0)), x);
    EXPECT_EQ(eval(slope).to_vector<double>(), Doubles(6)) << y;
    EXPECT_EQ(eval(grad(sum(slope), x)).to_vector<double>(), Doubles(6)) << y;
  }
}

TEST(SpecialFunctionsOfNumbers, StayNumbers) {
  EXPECT_NEAR(eval(digamma(1) * vec<double>({1})).item<double>(), -std::numbers::egamma, 1e-15);
  EXPECT_EQ((digamma(2.5) * input("x", f16, {})).dtype(), f16);
}

}  // namespace
}  // namespace muricea::test
