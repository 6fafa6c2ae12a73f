// Means, norms, normalisations and losses on constant rows, at the ends of the range, and at
// infinite logits. The values are worked out by hand, or in long double.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Statistics, Target::cpu, Target::cuda);

constexpr double kEndless = std::numeric_limits<double>::infinity();

Expr row(const Doubles& numbers, DType dtype = f32) {
  return eval(cast(vec<double>(numbers), dtype));
}

testing::AssertionResult near(const Doubles& found, const Doubles& expected,
                              double tolerance = 1e-6) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (found.at(i) != expected[i] && !(std::abs(found[i] / expected[i] - 1) <= tolerance)) {
      return testing::AssertionFailure()
             << "element " << i << " is " << found[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

TEST_P(Statistics, AreExactOnConstantRows) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    SCOPED_TRACE(dtype);
    Doubles numbers;
    for (int i = 0; i < 16; ++i) numbers.push_back(1000 + 62.3456789 * i);
    if (dtype != f16) numbers.insert(numbers.end(), {3e38, -1e25, 1e-38, 0});
    const Expr levels = row(numbers, dtype);
    const auto count = static_cast<std::int64_t>(numbers.size());
    const Expr x = eval(broadcast_to(expand_dims(levels, 1), {count, 768}));
    EXPECT_EQ(values(mean(x, 1)), values(levels));
    EXPECT_EQ(values(mean(transpose(x), 0)), values(levels));
    EXPECT_EQ(values(var(x, 1)), Doubles(count));

    const nn::Module model(Random(0), dtype);
    nn::Context context(nn::Mode::training);
    const Doubles nothing(count * 768);
    EXPECT_EQ(values(nn::LayerNorm(model / "a", 768, {.eps = 1e-12})(x)), nothing);
    EXPECT_EQ(values(nn::GroupNorm(model / "b", 2, 768)(x)), nothing);
    EXPECT_EQ(values(nn::BatchNorm(model / "c", count)(transpose(x), context)), nothing);
  }
}

// The spread is a few units in the last place, so a mean in f32 would be visibly off.
TEST_P(Statistics, ANormalisationKeepsASmallSpreadOnALargeMean) {
  std::mt19937 random(1);
  Doubles numbers(768);
  for (double& x : numbers) x = 1e6 + 0.0625 * static_cast<double>(random() % 5);
  long double centre = 0;
  long double variance = 0;
  for (const double x : numbers) centre += x / 768.0L;
  for (const double x : numbers) variance += (x - centre) * (x - centre) / 768;
  const Doubles found = values(nn::LayerNorm(nn::Module(Random(0)), 768)(row(numbers)));
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_NEAR(found[i], static_cast<double>((numbers[i] - centre) / std::sqrt(variance + 1e-5)),
                1e-6);
  }
  EXPECT_TRUE(near(values(var(row(numbers))), {static_cast<double>(variance)}));
}

// Columns take one pass, with deviations from their first values. Those are the worst ones here: an
// outlier, a value one unit in the last place from all others, and the ends of the range.
TEST_P(Statistics, OfColumnsDoNotDependOnTheFirstRow) {
  constexpr std::int64_t kRows = 200'000;
  const std::vector<std::array<float, 3>> first_even_odd = {{1e7F, 0.1F, 0.3F},
                                                            {1e6F + 0.0625F, 1e6F, 1e6F},
                                                            {1e21F, -1e18F, 1e18F},
                                                            {0, 3e-18F, 1e-18F}};
  const auto columns = std::ssize(first_even_odd);
  std::vector<float> numbers(kRows * columns);
  Doubles expected(columns);
  for (std::int64_t j = 0; j < columns; ++j) {
    long double centre = 0;
    long double variance = 0;
    for (std::int64_t i = 0; i < kRows; ++i)
      centre += numbers[i * columns + j] = first_even_odd[j][i == 0 ? 0 : 1 + i % 2];
    for (std::int64_t i = 0; i < kRows; ++i)
      variance += std::pow(numbers[i * columns + j] - centre / kRows, 2) / kRows;
    expected[j] = static_cast<double>(variance);
  }
  const Expr x = input("x", f32, {kRows, columns});
  const Machine both = machine(Graph({x}, {mean(x, 0), var(x, 0)}));
  EXPECT_EQ(instructions(both).size(), 1);
  EXPECT_TRUE(
      near(both.run({tensor<float>(x.shape(), numbers)})[1].to_vector<double>(), expected, 1.2e-7));
  const Expr endless = reshape(row({kEndless, 1, 1, kEndless}), {2, 2});
  EXPECT_EQ(values(isnan(var(endless, 0))), (Doubles{1, 1}));
}

TEST_P(Statistics, ReachTheEndsOfTheRange) {
  for (const auto& [dtype, large, small] : {std::tuple{f32, 3e38, 1e-38}, {f64, 1.7e308, 1e-307}}) {
    SCOPED_TRACE(dtype);
    const double root = std::sqrt(large);
    EXPECT_TRUE(near(values(mean(row({large, large, large / 2}, dtype))), {large / 1.2}));
    EXPECT_TRUE(near(values(mean(row({small, 3 * small}, dtype))), {2 * small}));
    EXPECT_TRUE(near(values(var(row({root, -root, root, -root}, dtype))), {large}));
    EXPECT_TRUE(near(values(nn::mse_loss(row({2 * root, 0, 0, 0}, dtype), zeros({4}))), {large}));
    for (const double unit : {large / 5, root, small}) {
      const Expr x = row({3 * unit, 4 * unit}, dtype);
      EXPECT_TRUE(near(values(norm(x)), {5 * unit}));
      EXPECT_TRUE(near(values(norm(cast(x, dtype == f32 ? c64 : c128))), {5 * unit}));
      EXPECT_TRUE(near(values(grad(norm(x), x)), {0.6, 0.8}));
    }
    const nn::LayerNorm normalise(nn::Module(Random(0), dtype), 3, {.eps = 0});
    const double side = std::sqrt(0.5);
    for (const double unit : {large, root, small}) {
      EXPECT_TRUE(near(values(normalise(row({unit, -unit, unit}, dtype))), {side, -2 * side, side}))
          << unit;
    }
  }
  EXPECT_TRUE(near(values(norm(row({3e19, 4e19}))), {5e19}));
  EXPECT_TRUE(near(values(mean(row({3e38, 3e38}, bf16))), {3e38}, 1e-2));
}

TEST_P(Statistics, HaveGradientsAtTheEndsOfTheRange) {
  const Expr x = row({1e19, -1e19});
  EXPECT_TRUE(near(values(grad(var(x), x)), {1e19, -1e19}));
  // A normalisation does not depend on the scale, so its gradient goes as 1 / scale.
  const nn::LayerNorm normalise(nn::Module(Random(0)), 3, {.eps = 0});
  for (const double unit : {1.0, 1e30, 1e-30}) {
    const Expr y = row({-unit, 0, unit});
    const double slope = std::sqrt(1.5) / 6 / unit;
    EXPECT_TRUE(
        near(values(grad(sum(slice(normalise(y), 0, 0, 1)), y)), {slope, -2 * slope, slope}, 1e-5))
        << unit;
  }
}

TEST_P(Statistics, KeepASmallTermBesideALargeOne) {
  const Expr x = row({0, -18, -18});
  const double p = std::exp(-18.0);
  EXPECT_TRUE(near(values(log_softmax(x)), {-2 * p, -18, -18}));
  EXPECT_TRUE(near(values(log(softmax(x))), {-2 * p, -18, -18}));
  EXPECT_TRUE(near(values(logsumexp(x)), {2 * p}));
  const Expr loss = nn::cross_entropy(x, 0);
  EXPECT_TRUE(near(values(loss), {2 * p}));
  EXPECT_TRUE(near(values(grad(loss, x)), {-2 * p, p, p}, 1e-5));
}

TEST_P(Statistics, TakeInfiniteLogits) {
  const Expr masked = row({-kEndless, 0, 0});
  const Expr loss = nn::cross_entropy(masked, row({0, 1, 0}));
  EXPECT_TRUE(near(values(loss), {std::numbers::ln2}));
  EXPECT_TRUE(near(values(grad(loss, masked)), {0, -0.5, 0.5}));

  const Expr sure = row({kEndless, 0, -kEndless});
  EXPECT_EQ(values(softmax(sure)), (Doubles{1, 0, 0}));
  EXPECT_EQ(values(log_softmax(sure)), (Doubles{0, -kEndless, -kEndless}));
  EXPECT_EQ(values(grad(logsumexp(sure), sure)), (Doubles{1, 0, 0}));
  EXPECT_EQ(values(nn::cross_entropy(sure, 0)), Doubles{0});
  EXPECT_EQ(values(grad(nn::cross_entropy(sure, 0), sure)), (Doubles{0, 0, 0}));

  const Expr binary =
      nn::binary_cross_entropy_with_logits(sure, row({1, 1, 0}), nn::Reduction::sum);
  EXPECT_TRUE(near(values(binary), {std::numbers::ln2}));
  EXPECT_EQ(values(grad(binary, sure)), (Doubles{0, -0.5, 0}));
}

TEST_P(Statistics, DoNotHideNan) {
  const Expr x = row({1, std::nan(""), kEndless});
  for (const Expr& y : {mean(x), mean(cast(x, f64)), var(x), norm(x), norm(cast(x, f64)),
                        logsumexp(x), max(softmax(x)), min(log_softmax(x))}) {
    EXPECT_TRUE(std::isnan(values(y)[0])) << y;
  }
}

}  // namespace
}  // namespace muricea::test
