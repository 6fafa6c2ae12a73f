#include <algorithm>
#include <cmath>
#include <span>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Quantize, Target::cpu, Target::fake_gpu);

// The squared error of rounding a group to the multiples of a scale.
double rounding_error(std::span<const double> group, double scale, double limit) {
  double error = 0;
  for (const double x : group)
    error += std::pow(std::clamp(std::round(x / scale), -limit, limit - 1) * scale - x, 2);
  return error;
}

TEST_P(Quantize, KeepsMultiplesOfEachGroupsScale) {
  for (const int bits : {8, 4}) {
    const double limit = 1 << (bits - 1);
    const Doubles weight = {-limit, 1,  2, limit - 1, 0,  0,          0, 0,
                            0.25,   -1, 0, limit / 4, 48, 16 * limit, 0, -16};
    for (const DType dtype : {f16, bf16, f32, f64}) {
      const Tensor given = eval(cast(tensor<double>({2, 1, 8}, weight), dtype));
      const Expr quantized = nn::quantize(given, {.bits = bits, .group = 4});
      EXPECT_EQ(quantized.dtype(), dtype);
      EXPECT_EQ(quantized.shape(), given.shape());
      EXPECT_EQ(values(quantized), weight) << bits << " bits of " << dtype;
    }
  }
}

TEST(QuantizeError, IsBelowThatOfScalingByTheLargestValue) {
  constexpr std::size_t kGroup = 32;
  const Tensor weight = eval(normal(Random(1), {64, 256}));
  const Doubles given = weight.to_vector<double>();
  for (const int bits : {8, 4}) {
    const double limit = 1 << (bits - 1);
    double plain = 0;
    for (std::size_t first = 0; first < given.size(); first += kGroup) {
      const auto group = std::span(given).subspan(first, kGroup);
      const double peak = std::ranges::max(group, {}, [](double x) { return std::abs(x); });
      plain += rounding_error(group, peak / -limit, limit);
    }
    const Expr error = sum(square(nn::quantize(weight, {.bits = bits}) - weight));
    EXPECT_LT(eval(error).item<double>(), 0.92 * plain) << bits;
  }
}

TEST(QuantizeError, IsSmallInEveryPieceOfALargeTransposedWeight) {
  const Tensor stored = eval(normal(Random(2), {64, 33'000}) * (1 + arange(33'000, f32)));
  const Tensor weight = borrow(stored.data<float>(), {33'000, 64}, {1, 33'000});
  const Expr error = norm(nn::quantize(weight) - weight, 1) / norm(weight, 1);
  EXPECT_LT(eval(max(error)).item<double>(), 0.01);
}

TEST(QuantizeError, IsSmallAtTheEndsOfADtypesRange) {
  for (const auto& [dtype, peak] :
       {std::pair(f16, 65504.0), {f16, 1e-4}, {f32, 3.4e38}, {f32, 1e-33}, {f64, 1e300}}) {
    const Tensor weight = eval(cast(vec<double>({1, -0.3, 0.7, 0}) * peak, dtype));
    const Expr error = cast(nn::quantize(weight, {.group = 4}), f64) - cast(weight, f64);
    EXPECT_LT(eval(max(abs(error))).item<double>(), 0.01 * peak) << peak;
  }
}

TEST_P(Quantize, IsALayersWeight) {
  const Random rng(3);
  const Tensor weight = eval(normal(rng, {24, 128}));
  const Tensor x = eval(normal(rng, {3, 128}));
  for (const int bits : {8, 4}) {
    const Expr quantized = nn::quantize(weight, {.bits = bits});
    const Doubles expected = values(nn::linear(cast(x, f64), cast(eval(quantized), f64)));
    const Doubles found = values(nn::linear(x, quantized));
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], expected[i], 1e-4);
  }
}

TEST_P(Quantize, IsATableOfWhichOnlyTheTakenRowsAreRead) {
  constexpr std::int64_t kRows = 1000;
  const Tensor weight = eval(normal(Random(4), {kRows, 2, 64}, bf16));
  const Expr ids = input("ids", i32, {2, 2});
  const Tensor given = tensor<int>({2, 2}, {7, -1, 0, 7});
  for (const int bits : {8, 4}) {
    const Expr table = nn::quantize(weight, {.bits = bits});
    const Machine lookup = machine(Graph({ids}, {take(table, ids, 0)}));
    Profile profile;
    EXPECT_EQ(lookup.run({given}, {.profile = &profile})[0].to_vector<double>(),
              values(take(eval(table), given, 0)));
    for (const auto& entry : profile.entries) {
      EXPECT_TRUE(entry.flops == 0 || entry.bytes < 10 * kRows) << entry.name;
    }
    EXPECT_ERROR(IndexError, "1000", lookup.run({tensor<int>({2, 2}, {0, kRows, 0, 0})})[0].wait());
  }
}

TEST(QuantizeArguments, AreChecked) {
  const Tensor weight = tensor(f32, {2, 6});
  EXPECT_EQ(eval(nn::quantize(tensor(bf16, {0, 32}))).shape(), (Shape{0, 32}));
  EXPECT_ERROR(TypeError, "it takes floats", nn::quantize(tensor(i32, {32})));
  EXPECT_ERROR(Error, "8 or 4 bits, not 5", nn::quantize(weight, {.bits = 5}));
  EXPECT_ERROR(ShapeError, "whole groups of 32", nn::quantize(weight));
  EXPECT_ERROR(ShapeError, "whole groups of 32", nn::quantize(tensor(f32, {})));
  EXPECT_ERROR(ShapeError, "the group is 0", nn::quantize(weight, {.group = 0}));
  EXPECT_ERROR(ShapeError, "has to be even", nn::quantize(weight, {.bits = 4, .group = 3}));
  EXPECT_ERROR(NumericError, "a NaN", nn::quantize(tensor<float>({2}, {1, NAN}), {.group = 2}));
}

}  // namespace
}  // namespace muricea::test
