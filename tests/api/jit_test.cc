#include <atomic>
#include <cmath>
#include <thread>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class Jitted : public OnTargets {
 protected:
  static Options options() {
    return {.placement = GetParam() == Target::cpu ? Placement::cpu : Placement::require_cuda};
  }
};

INSTANTIATE_TEST_SUITE_P(, Jitted, testing::Values(Target::cpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(Jitted, FunctionsAreTracedOnceForEachTypeAndNotForEachNumber) {
  int traces = 0;
  const auto scale = jit(
      [&traces](const Expr& x, const Expr& factor) {
        ++traces;
        return x * factor;
      },
      options());
  EXPECT_TRUE(matches(scale(vec({1, 2}), 0.5), {f32, {2}, {0.5, 1}}));
  EXPECT_TRUE(matches(scale(vec({3, 4}), 2.0), {f32, {2}, {6, 8}}));
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(matches(scale(vec({3}), 2.0), {f32, {1}, {6}}));
  EXPECT_TRUE(matches(scale(vec<double>({3}), 2.0), {f64, {1}, {6}}));
  EXPECT_EQ(scale.machine(vec({0, 0}), 1.0).stats().runs, 2);
  EXPECT_EQ(traces, 3);
}

TEST_P(Jitted, IntegersKeepDoublePrecisionAndNeverWrap) {
  const auto scaled =
      jit([](const Expr& x, const Expr& n) { return x * sqrt(n) + (n - 1) / 3; }, options());
  EXPECT_NEAR(scaled(vec<double>({1}), 2).item<double>(), std::sqrt(2) + 1.0 / 3, 1e-15);
  EXPECT_TRUE(matches(scaled(vec({1}), 4), {f32, {1}, {3}}));

  const auto added = jit([](const Expr& x, const Expr& n) { return x + 2 * n; }, options());
  EXPECT_TRUE(matches(added(vec<std::uint8_t>({200}), 150), {i64, {1}, {500}}));
  const Variable narrow(vec<std::uint8_t>({0}));
  const auto store =
      jit([&](const Expr& n) { return Traced{{}, {{narrow, reshape(n, {1})}}}; }, options());
  EXPECT_ERROR(TypeError, "of another dtype", store(300));
}

TEST_P(Jitted, TrainingAndPredictionShareTheirWeights) {
  const Variable w(vec({0, 0}));
  const auto predict = jit([&](const Expr& x) { return matmul(x, w); }, options());
  const auto train = jit(
      [&](const Expr& x, const Expr& y) {
        const Expr loss = mean(square(matmul(x, w) - y));
        return Traced{{loss}, {{w, w - 0.25 * grad(loss, w)}}};
      },
      options());
  EXPECT_EQ(predict(vec({1, 1})).item<double>(), 0);
  for (int round = 0; round < 40; ++round) {
    train(tensor<float>({2, 2}, {1, 0, 0, 1}), vec({2, -3}));
    train(tensor<float>({1, 2}, {1, 1}), vec({-1}));
  }
  EXPECT_NEAR(predict(vec({1, 2})).item<double>(), -4, 1e-3);
}

TEST_P(Jitted, CachesAreBounded) {
  // Each Machine holds a copy of this, through its custom op.
  const auto token = std::make_shared<int>();
  const CustomOp holder = {
      .name = "holder",
      .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
      .cpu = [token](const auto& x,
                     const Tensor& out) { *out.data<float>() = x[0].template item<float>(); }};
  const auto total =
      jit([&holder](const Expr& x) { return custom(holder, {sum(x)}); },
          {.placement = GetParam() == Target::cpu ? Placement::cpu : Placement::prefer_cuda});
  const std::vector<float> all_ones(10'000, 1);
  std::int64_t holders_at_100 = 0;
  for (int n = 1; n <= 10'000; ++n) {
    ASSERT_EQ(total(borrow(all_ones.data(), {n})).item<int>(), n);
    if (n == 100) holders_at_100 = token.use_count();
  }
  EXPECT_GT(holders_at_100, 32);
  EXPECT_EQ(token.use_count(), holders_at_100);
}

TEST_P(Jitted, FunctionsServeManyThreads) {
  std::atomic<int> traces = 0;
  const auto both = jit(
      [&traces](const Expr& x) {
        ++traces;
        return std::vector{sum(x), max(x)};
      },
      options());
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int i = 0; i < 8; ++i) {
      threads.emplace_back([&both] {
        for (int n = 1; n <= 5; ++n) {
          const std::vector<Tensor> found = both(vec(std::vector<float>(n, 2)));
          EXPECT_EQ(found[0].item<int>() + found[1].item<int>(), 2 * n + 2);
        }
      });
    }
  }
  EXPECT_EQ(traces, 5);
}

TEST(Jit, CarriesOnAfterATraceFails) {
  const auto square_matrix = jit([](const Expr& x) { return matmul(x, x); });
  EXPECT_ERROR(ShapeError, "matmul: arg0 f32[1,2]", square_matrix(tensor(f32, {1, 2})));
  EXPECT_EQ(square_matrix(tensor<float>({1, 1}, {3})).item<int>(), 9);
}

}  // namespace
}  // namespace muricea::test
