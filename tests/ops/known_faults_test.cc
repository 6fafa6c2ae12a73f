// Small inputs that tensor engines are known to get wrong. The values are NumPy's and SciPy's.
#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <limits>
#include <random>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(KnownFaults, Target::cpu, Target::cuda);

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor ints(const std::vector<int>& values) { return vec<int>(values); }

TEST_P(KnownFaults, NanIsNotSwallowed) {
  EXPECT_TRUE(matches(evaluate(relu(vec({NAN, -1, 2}))), {f32, {3}, {NAN, 0, 2}}));
  EXPECT_TRUE(std::isnan(values(exp(vec({NAN})))[0]));
  EXPECT_TRUE(std::isnan(values(sum(vec({1, NAN, 2})))[0]));
}

TEST_P(KnownFaults, InfinitiesSurviveSums) {
  for (const DType dtype : {f32, f64}) {
    EXPECT_EQ(values(sum(cast(vec({1, kInfinity, 2}), dtype))), Doubles{kInfinity});
    EXPECT_EQ(values(logsumexp(cast(vec({-kInfinity, -kInfinity}), dtype))), Doubles{-kInfinity});
    EXPECT_EQ(values(logsumexp(cast(vec({1, kInfinity}), dtype))), Doubles{kInfinity});
    EXPECT_EQ(values(softmax(cast(vec({-kInfinity, 1000, 1000}), dtype))), (Doubles{0, 0.5, 0.5}));
  }
}

TEST_P(KnownFaults, SoftplusDoesNotOverflow) {
  const Doubles found = values(softplus(vec({-100, 0, 100})));
  EXPECT_NEAR(found[0], 0, 1e-40);
  EXPECT_NEAR(found[1], 0.6931472, 1e-7);
  EXPECT_EQ(found[2], 100);
}

TEST_P(KnownFaults, GradientsDoNotOverflow) {
  const Expr x = vec({-100, 0, 100});
  const Doubles slopes = values(grad(sum(softplus(x)), x));
  EXPECT_NEAR(slopes[0], 0, 1e-40);
  EXPECT_EQ(slopes[1], 0.5);
  EXPECT_EQ(slopes[2], 1);
  const Expr far = vec({-200, 0, 200});
  EXPECT_EQ(values(grad(sum(sigmoid(far)), far)), (Doubles{0, 0.25, 0}));
}

TEST_P(KnownFaults, ABroadcastsGradientHasTheOperandsShape) {
  const Expr a = tensor(f32, {3, 1});
  const Expr b = tensor(f32, {1, 4});
  const std::vector<Expr> g = grad(sum(a + b), {a, b});
  EXPECT_TRUE(matches(evaluate(g[0]), {f32, {3, 1}, {4, 4, 4}}));
  EXPECT_TRUE(matches(evaluate(g[1]), {f32, {1, 4}, {3, 3, 3, 3}}));
}

TEST_P(KnownFaults, AGuardIsNotOptimisedAway) {
  const Expr x = input("x", f32, {});
  const Machine slope = machine(Graph({x}, {grad(where(x > 0, sqrt(where(x > 0, x, 1)), 0), x)}));
  EXPECT_EQ(slope.run({0})[0].item<double>(), 0);
  EXPECT_EQ(slope.run({4})[0].item<double>(), 0.25);
}

TEST_P(KnownFaults, AnUpdateDoesNotReadItself) {
  const Variable a(tensor<float>({2, 2}, {1, 2, 3, 4}));
  machine(Graph({}, {}, {{a, a + transpose(a)}})).run();
  EXPECT_EQ(a.value().to_vector<double>(), (Doubles{2, 5, 5, 8}));
}

TEST_P(KnownFaults, TwoVariablesTakeTheirOwnHistograms) {
  const Expr x = input("x", f32, {3});
  const Expr y = input("y", f32, {3});
  const Variable first(tensor(i64, {2}));
  const Variable second(tensor(i64, {2}));
  machine(Graph({x, y}, {}, {{first, histogram(x, 2, 0, 2)}, {second, histogram(y, 2, 0, 2)}}))
      .run({vec({0, 0, 1}), vec({1, 1, 1})});
  EXPECT_EQ(first.value().to_vector<double>(), (Doubles{2, 1}));
  EXPECT_EQ(second.value().to_vector<double>(), (Doubles{0, 3}));
}

TEST_P(KnownFaults, AGradientReachesAValueUnderEachOfItsNames) {
  const Expr bare = square(Expr(vec({3})));
  const Expr first = named(bare, "first");
  const Expr second = named(first, "second");
  for (const Expr& g : grad(sum(2 * named(second, "third") + first), {bare, first}))
    EXPECT_EQ(values(g), Doubles{3});
  EXPECT_EQ(values(grad(sum(2 * named(second, "third") + first), second)), Doubles{2});
}

TEST_P(KnownFaults, AStencilDoesNotRaceWithItself) {
  constexpr std::int64_t kLength = 1'000'000;
  Doubles expected(kLength);
  for (std::int64_t i = 0; i < kLength; ++i) expected[i] = static_cast<double>(i * i % 101);
  const Variable u(vec<double>(expected));
  const Expr p = pad(u, {{1, 1}});
  const Machine step =
      machine(Graph({}, {}, {{u, slice(p, 0, 0, -2) + u + slice(p, 0, 2, kLength + 2)}}));
  for (int round = 0; round < 3; ++round) {
    step.run();
    const Doubles old = expected;
    for (std::int64_t i = 1; i < kLength; ++i) {
      expected[i] += old[i - 1];
      expected[i - 1] += old[i];
    }
  }
  EXPECT_TRUE(u.value().to_vector<double>() == expected);
}

TEST_P(KnownFaults, RandomNodesAreNeitherMergedNorFolded) {
  const auto two_runs = [this] {
    const Random rng(7);
    const Expr first = uniform(rng, {4});
    const Machine compiled = machine(Graph({}, {first - uniform(rng, {4})}));
    return std::array{compiled.run()[0].to_vector<double>(), compiled.run()[0].to_vector<double>()};
  };
  const auto runs = two_runs();
  EXPECT_EQ(std::ranges::count(runs[0], 0), 0);
  EXPECT_NE(runs[0], runs[1]);
  EXPECT_EQ(runs, two_runs());
}

TEST_P(KnownFaults, IntegerDivisionIsFlooredAndNeverTraps) {
  const Tensor a = ints({-7, 7, INT_MIN, 1});
  const Tensor b = ints({2, -2, -1, 0});
  EXPECT_EQ(values(floor_divide(a, b)), (Doubles{-4, -4, INT_MIN, 0}));
  EXPECT_EQ(values(a % b), (Doubles{1, -1, 0, 0}));
}

TEST_P(KnownFaults, FloatDivisionIsFlooredByTheExactQuotient) {
  EXPECT_EQ(values(floor_divide(vec<double>({1}), 0.1)), Doubles{9});
}

TEST_P(KnownFaults, ASumDoesNotStall) {
  const Tensor many = evaluate(ones({20'000'000, 2}));
  EXPECT_EQ(values(sum(many, 0)), (Doubles{2e7, 2e7}));
  EXPECT_EQ(values(sum(many)), Doubles{4e7});
  EXPECT_EQ(values(take(cumsum(many, 0), -1, 0)), (Doubles{2e7, 2e7}));
  EXPECT_EQ(values(mean(ones({100'000}, f16))), Doubles{1});
  // Plain f64 addition would be off by 1e-10 of this.
  EXPECT_NEAR(values(sum(full({10'000'000}, 0.1, f64)))[0], 1e6, 1e-9);
}

TEST_P(KnownFaults, AProductDoesNotOverflowOnTheWay) {
  for (const DType dtype : {f32, f64}) {
    EXPECT_EQ(values(prod(arange(5000, dtype))), Doubles{0});
    EXPECT_EQ(values(prod(cast(where(arange(200'000) % 2, 0.5, 2), dtype))), Doubles{1});
    EXPECT_EQ(values(prod(full({5001}, -2, dtype))), Doubles{-kInfinity});
    EXPECT_EQ(values(prod(full({5000}, 0.5, dtype))), Doubles{0});
    EXPECT_TRUE(std::isnan(values(prod(cast(vec({0, kInfinity}), dtype)))[0]));
  }
}

TEST_P(KnownFaults, VarianceDoesNotCancel) {
  EXPECT_EQ(values(var(vec({10001, 10002, 10003, 10004}))), Doubles{1.25});
}

TEST_P(KnownFaults, ProductsAreNotSilentlyTf32) {
  EXPECT_EQ(values(matmul(tensor<float>({1, 1}, {1024.5}), ones({1, 1}))), Doubles{1024.5});
  const Expr product = matmul(full({2048, 2048}, 1024.5), eye(2048));
  EXPECT_EQ(values(all(equal(product, 1024.5))), Doubles{1});
}

TEST_P(KnownFaults, IndicesGoPastThirtyTwoBits) {
  constexpr std::int64_t kLength = (std::int64_t{1} << 31) + 2;
  const Tensor bytes = evaluate(cast(equal(arange(kLength), kLength - 1), u8));
  const std::vector<Tensor> found =
      machine(Graph({}, {argmax(bytes), sum(bytes), take(bytes, -1)})).run();
  EXPECT_EQ(found[0].item<std::int64_t>(), 2147483649);
  EXPECT_EQ(found[1].item<std::int64_t>(), 1);
  EXPECT_EQ(found[2].item<std::int64_t>(), 1);
}

TEST_P(KnownFaults, StridesAreRespected) {
  const Tensor x = tensor<float>({2, 3}, {0, 1, 2, 3, 4, 5});
  EXPECT_EQ(values(sum(slice(x, 1, 0, 3, 2))), Doubles{10});
  EXPECT_EQ(values(sum(borrow(x.data<float>(), {2, 2}, {3, 2}))), Doubles{10});
  EXPECT_EQ(values(sum(transpose(x), 0)), (Doubles{3, 12}));
}

TEST_P(KnownFaults, AnOutputIsNotReused) {
  const Expr s = square(vec({1, 2, 3, 4}));
  const std::vector<Tensor> found = machine(Graph({}, {s, s + 10})).run();
  EXPECT_EQ(found[0].to_vector<double>(), (Doubles{1, 4, 9, 16}));
  EXPECT_EQ(found[1].to_vector<double>(), (Doubles{11, 14, 19, 26}));
}

TEST_P(KnownFaults, InputsOfOneNameAreNotMerged) {
  const Expr a = input("x", f32, {2});
  const Expr b = input("x", f32, {2});
  EXPECT_EQ(machine(Graph({a, b}, {a * b})).run({vec({1, 2}), vec({2, 1})})[0].to_vector<double>(),
            (Doubles{2, 2}));
}

TEST_P(KnownFaults, ThousandsOfInputsFit) {
  std::vector<Expr> inputs;
  Expr total = 0;
  for (int i = 0; i < 5000; ++i) total += inputs.emplace_back(input("x", f32, {3}));
  const std::vector<Tensor> all_ones(inputs.size(), resident(vec({1, 1, 1})));
  EXPECT_EQ(machine(Graph(inputs, {total})).run(all_ones)[0].to_vector<double>(), Doubles(3, 5000));
}

TEST_P(KnownFaults, ADeepGraphRunsAndIsDestroyed) {
  const Expr x = input("x", f32, {});
  Expr y = x;
  for (int i = 0; i < 300'000; ++i) y = y + 1;
  const std::vector<Tensor> found = machine(Graph({x}, {y, grad(y, x)})).run({0});
  EXPECT_EQ(found[0].item<double>(), 300'000);
  EXPECT_EQ(found[1].item<double>(), 1);
}

TEST_P(KnownFaults, NothingIsContractedToAFusedMultiplyAdd) {
  // The exact square is 1 + 2⁻¹¹ + 2⁻²⁴, whose last term f32 rounds away.
  const Tensor x = vec({1 + 0x1p-12});
  EXPECT_EQ(values(x * x - (1 + 0x1p-11)), Doubles{0});
}

// A GPU takes a shortcut for operands of ordinary sizes, and has to know where those end.
TEST_P(KnownFaults, DivisionAndRootsAreCorrectlyRoundedAtEverySize) {
  constexpr std::array<std::uint32_t, 3> kHardest = {0, 1, 0x7fffff};
  std::mt19937 random(1);
  std::vector<float> a;
  std::vector<float> b;
  for (int a_exponent = -151; a_exponent <= 128; ++a_exponent) {
    for (int b_exponent = -151; b_exponent <= 128; ++b_exponent) {
      // Enough of a kind that no neighbour of another kind forces the long way.
      for (int i = 0; i < 16; ++i) {
        for (const auto& [list, exponent] :
             {std::pair(&a, a_exponent), std::pair(&b, b_exponent)}) {
          const std::uint32_t bits = i < 4 ? kHardest.at(random() % 3) : random() >> 9;
          const float size = std::ldexp(1 + static_cast<float>(bits) * 0x1p-23F, exponent);
          list->push_back(i < 8 || random() % 2 == 0 ? size : -size);
        }
      }
    }
  }
  const std::vector<float> quotients = evaluate(vec(a) / vec(b)).to_vector<float>();
  const std::vector<float> roots = evaluate(sqrt(vec(b))).to_vector<float>();
  const auto same = [](float x, float y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  for (std::size_t i = 0; i < a.size(); ++i) {
    ASSERT_TRUE(same(quotients[i], a[i] / b[i])) << std::hexfloat << a[i] << " / " << b[i];
    ASSERT_TRUE(same(roots[i], std::sqrt(b[i]))) << std::hexfloat << b[i];
  }
}

TEST_P(KnownFaults, FusedNarrowTypesWrapAndRoundAtEachOp) {
  EXPECT_EQ(values(cast(vec<std::uint8_t>({200}) + 100, i32)), Doubles{44});
  EXPECT_EQ(values(cast(vec({2048}), f16) + 1 + 1), Doubles{2048});
}

TEST_P(KnownFaults, ADoubleIsRoundedToSixteenBitsOnlyOnce) {
  EXPECT_EQ(values(cast(vec<double>({1 + 0x1p-11 + 0x1p-40}), f16)), Doubles{1 + 0x1p-10});
  EXPECT_EQ(values(cast(vec<double>({1 + 0x1p-8 + 0x1p-40}), bf16)), Doubles{1 + 0x1p-7});
}

TEST_P(KnownFaults, AnyNonZeroByteIsTrue) {
  const std::vector<std::uint8_t> bytes = {0, 2, 255};
  EXPECT_EQ(values(sum(borrow(bytes.data(), boolean, {3}))), Doubles{2});
}

TEST_P(KnownFaults, ComplexDivisionDoesNotOverflowEarly) {
  const Tensor z = vec<std::complex<float>>({{1e30F, 2e30F}});
  EXPECT_EQ(evaluate(z / z).item<std::complex<float>>(), std::complex<float>(1));
  EXPECT_NEAR(values(abs(z))[0] / 1e30, std::sqrt(5), 1e-6);
}

TEST_P(KnownFaults, AViewOnTheDeviceIsSavedByItsValues) {
  if (GetParam() == Target::fake_gpu) GTEST_SKIP() << "its memory cannot be borrowed";
  const Tensor x = resident(tensor<float>({2, 3}, {0, 1, 2, 3, 4, 5}));
  const std::filesystem::path path = scratch_folder() / "view.npy";
  save_npy(path, borrow(x.data<float>(), {3, 2}, {1, 3}, x.device()));
  EXPECT_TRUE(matches(load_npy(path), {f32, {3, 2}, {0, 3, 1, 4, 2, 5}}));
}

TEST(BeyondMemory, IsAnErrorThatNamesTheValue) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 48;
  EXPECT_ERROR(MemoryError, "tensor: f32[281474976710656]", tensor(f32, {kHuge}));
  EXPECT_ERROR(MemoryError, "largest value is i64[281474976710656]",
               eval(arange(kHuge), {.placement = Placement::cpu}));
  EXPECT_ERROR(ShapeError, "broadcast_to: x f32[]: the shape",
               broadcast_to(input("x", f32, {}), {kHuge, kHuge}));
  const auto turn = [](std::vector<Expr> states) {
    for (Expr& x : states) x = x + 1;
    return states;
  };
  const Expr vast = zeros({std::int64_t{1} << 56}, c128);
  std::vector<Expr> totals = repeat(3, std::vector(16, vast), turn);
  for (Expr& x : totals) x = sum(x);
  EXPECT_ERROR(MemoryError, "memory", eval(totals, {.placement = Placement::cpu}));
}

}  // namespace
}  // namespace muricea::test
