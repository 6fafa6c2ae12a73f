// Complex functions over their whole range, and std::complex as a number.
#include <cmath>
#include <complex>
#include <numbers>
#include <random>

#include "muricea/tests/support/cases/functions.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

using C128 = std::complex<double>;
constexpr C128 kI(0, 1);

// Every pair of these parts: zeros, the ends of the range, the sizes at which exponentials overflow
// and formulas change, and random ones. Then points of the unit circle, where log cancels.
Array complex_plane(DType dtype) {
  const DType part = dtype == c64 ? f32 : f64;
  const reference::Real largest = reference::largest_finite(part);
  const reference::Real least = reference::ulp(0, part);
  std::vector<reference::Real> sizes = {
      0,   least, least * 1000, largest, largest / 3,          std::log(largest) + 0.2, 1,
      0.5, 11,    21,           1e-20,   std::numbers::pi / 2, std::log(largest) * 1.9};
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  while (sizes.size() < 100)
    sizes.push_back(std::exp2(unit(random) * (sizes.size() < 80 ? 7 : 120)));
  reference::Values points;
  for (const reference::Real x : sizes) {
    for (const reference::Real y : sizes)
      points.insert(points.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  }
  for (int i = 0; i < 1000; ++i) points.push_back(std::polar(1.0L, 3.2L * unit(random)));
  return reference::cast(Array{c128, {std::ssize(points)}, points}, dtype);
}

using ComplexAccuracy = OnTargetsByName;

TEST_P(ComplexAccuracy, HoldsForEachPartOverTheWholePlane) {
  const Function& f = function(name());
  for (const DType dtype : {c64, c128}) {
    const Array z = complex_plane(dtype);
    const Array found = to_array(evaluate(f.apply({to_tensor(z)})));
    for (std::size_t i = 0; i < z.values.size(); ++i) {
      const reference::Value exact = f.on_complex(z.values[i], 0, 0);
      // The real part of log is the one that can cancel beyond what two floats hold.
      const double floor = name() == "log" ? static_cast<double>(reference::ulp(8, dtype)) : 0;
      ASSERT_LE(std::max(ulp_error(found.values[i].real(), exact.real(), dtype, floor),
                         ulp_error(found.values[i].imag(), exact.imag(), dtype)),
                8)
          << dtype << " at " << z.values[i] << ": " << found.values[i] << ", not " << exact;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ComplexAccuracy,
                         testing::Combine(testing::Values(Target::cpu, Target::cuda),
                                          testing::Values("exp", "log", "sqrt", "sin", "cos",
                                                          "tanh")),
                         OnTargetsByName::label);

MURICEA_TEST_ON(ComplexValues, Target::cpu, Target::cuda);

TEST_P(ComplexValues, HaveExactWholePowers) {
  const Tensor bases = vec<C128>({{1, 1}, -1, {0, 2}, 0, 0, 1e200});
  const Tensor exponents = vec<C128>({2, 3, -2, 0, {0.5, 1}, -2});
  EXPECT_EQ(evaluate(pow(bases, exponents)).to_vector<C128>(),
            (std::vector<C128>{{0, 2}, -1, -0.25, 1, 0, 0}));
}

TEST_P(ComplexValues, KeepTheSlopeOfTanhWhereItSaturates) {
  const Expr z = vec<C128>({{-30, 1}});
  const auto slope = evaluate(grad(sum(real(tanh(z))), z)).item<C128>();
  EXPECT_LT(std::abs(slope * std::conj(std::pow(std::cosh(C128(-30, 1)), 2)) - 1.0), 1e-14);
}

TEST(ComplexNumbers, TakeThePrecisionOfTheTensor) {
  for (const auto& [given, result] :
       {std::pair(i32, c64), {f16, c64}, {f32, c64}, {f64, c128}, {c64, c64}, {c128, c128}}) {
    EXPECT_EQ((input("x", given, {2}) * kI).dtype(), result) << given;
  }
  EXPECT_EQ(eval(sqrt(Expr(C128(-4)))).item<C128>(), 2.0 * kI);
  EXPECT_EQ((input("x", f32, {}) * exp(Expr(kI))).dtype(), c64);
  EXPECT_EQ(eval(equal(vec<int>({1, 2}), C128(2))).to_vector<double>(), (Doubles{0, 1}));
}

TEST(ComplexNumbers, ServeWhereverNumbersDo) {
  EXPECT_EQ(eval(full({}, kI)).item<C128>(), kI);
  EXPECT_EQ(eval(pad(vec<C128>({1}), {{1, 0}}, kI)).to_vector<C128>(), (std::vector<C128>{kI, 1}));
  const Expr z = input("z", c64, {});
  EXPECT_EQ(Machine(Graph({z}, {z * z})).run({kI})[0].item<C128>(), -1.0);
  const auto scaled = jit([](const Expr& x, const Expr& factor) { return x * factor; });
  EXPECT_EQ(scaled(vec({2.0F}), kI).item<C128>(), 2.0 * kI);
  EXPECT_ERROR(TypeError, "full: 0+1i does not fit f32", full({}, kI, f32));
  EXPECT_ERROR(TypeError, "complex operands are not supported", arange(kI));
}

TEST(ComplexNumbers, LoseNoPrecisionForWantOfADtype) {
  const Expr one = vec<C128>({1});
  const Expr x = linspace(0.1, 1, 1);
  const auto turn = [](const Expr& z) { return z * exp(Expr(0.1 * kI)); };
  for (const Expr& z : {exp(kI * x), exp(make_complex(0, x)), repeat(1, full({}, C128(1)), turn)}) {
    EXPECT_EQ(z.dtype(), c64);
    EXPECT_LT(std::abs(eval(z * one).item<C128>() - std::exp(0.1 * kI)), 1e-15) << z;
  }
}

TEST(ComplexNumbers, PassAGradientToAFloatWithoutADtype) {
  const Expr x = linspace(0.1, 1, 1);
  const Expr one = vec<double>({1});
  const Expr slope = grad(sum(imag(exp(kI * x) * one)), x);
  EXPECT_NEAR(eval(slope * one).item<double>(), std::cos(0.1), 1e-15);
}

}  // namespace
}  // namespace muricea::test
