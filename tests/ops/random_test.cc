#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Draws, Target::cpu, Target::cpu_baseline, Target::cpu_avx2, Target::cuda);

using Block = std::array<std::uint32_t, 4>;

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011.
Block philox(Block x, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t left = 0xD2511F53ULL * x[0];
    const std::uint64_t right = 0xCD9E8D57ULL * x[2];
    x = {static_cast<std::uint32_t>(right >> 32) ^ x[1] ^ key[0], static_cast<std::uint32_t>(right),
         static_cast<std::uint32_t>(left >> 32) ^ x[3] ^ key[1], static_cast<std::uint32_t>(left)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return x;
}

constexpr std::uint64_t kSeed = 0xfedcba9876543210;

// The top `bits` of half a block, as a fraction.
double fraction(std::uint32_t draw, std::uint32_t position, int half, int bits) {
  const Block block = philox({position, 0, draw, 0}, {0x76543210, 0xfedcba98});
  const std::uint64_t word =
      std::uint64_t{block[half == 0 ? 1 : 3]} << 32 | block[half == 0 ? 0 : 2];
  return std::ldexp(static_cast<double>(word >> (64 - bits)), -bits);
}

TEST(PhiloxReference, GivesThePublishedAnswers) {
  EXPECT_EQ(philox({}, {}), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
}

TEST_P(Draws, OfUniformValuesAreTheBitsOfPhilox) {
  const Random rng(kSeed);
  const std::vector<std::pair<DType, int>> kinds = {{f32, 24}, {f64, 53}, {f16, 11}, {bf16, 8}};
  std::vector<Expr> outputs;
  outputs.reserve(kinds.size());
  for (const auto& [dtype, bits] : kinds) outputs.push_back(uniform(rng, {7, 301}, dtype));
  const Machine compiled = machine(Graph({}, outputs));
  for (std::uint32_t draw = 0; draw < 12;) {
    for (const Tensor& result : compiled.run()) {
      const Doubles found = result.to_vector<double>();
      for (std::uint32_t i = 0; i < found.size(); ++i) {
        ASSERT_EQ(found[i], fraction(draw, i, 0, kinds[draw % 4].second)) << draw << ' ' << i;
      }
      ++draw;
    }
  }
  EXPECT_EQ(rng.state().value().to_vector<std::int64_t>()[1], 12);
}

TEST_P(Draws, OfNormalValuesFollowFromThemToRounding) {
  for (const auto& [dtype, bits] : {std::pair(f32, 24), std::pair(f64, 53)}) {
    const Doubles found = values(normal(Random(kSeed), {5001}, dtype));
    for (std::uint32_t i = 0; i < found.size(); ++i) {
      const double radius = std::sqrt(-2 * std::log1p(-fraction(0, i, 0, bits)));
      ASSERT_NEAR(found[i], radius * std::cos(2 * M_PI * fraction(0, i, 1, bits)),
                  std::ldexp(16 * radius, -bits));
    }
  }
}

TEST_P(Draws, HaveTheirDistributionsMoments) {
  constexpr int kCount = 250'000;
  const double error = 4 / std::sqrt(kCount);
  const Random rng(1);
  const Expr z = normal(rng, {kCount});
  const Expr p = tensor<float>({3, 1}, {0, 0.3, 1});
  const Doubles found = values(concat({stack({mean(z), var(z), mean(square(square(z)))}),
                                       mean(bernoulli(rng, {3, kCount}, p), 1)}));
  EXPECT_NEAR(found[0], 0, error);
  EXPECT_NEAR(found[1], 1, std::sqrt(2) * error);
  EXPECT_NEAR(found[2], 3, std::sqrt(96) * error);
  EXPECT_EQ(found[3], 0);
  EXPECT_NEAR(found[4], 0.3, std::sqrt(0.21) * error);
  EXPECT_EQ(found[5], 1);
}

TEST_P(Draws, OfAPermutationHoldEachValueOnceInAnyOrderAlike) {
  // It is the order that sorts the first half of each position's block, read as an i64.
  const auto key = [](double position) {
    const Block block = philox({static_cast<std::uint32_t>(position), 0, 0, 0}, {2, 0});
    return static_cast<std::int64_t>(std::uint64_t{block[1]} << 32 | block[0]);
  };
  Doubles expected(1001);
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::sort(expected, {}, key);
  const Random rng(2);
  EXPECT_EQ(values(permutation(rng, 1001)), expected);

  const Machine three = machine(Graph({}, {permutation(rng, 3)}));
  std::map<Doubles, int> counts;
  for (int run = 0; run < 600; ++run) ++counts[three.run()[0].to_vector<double>()];
  EXPECT_EQ(counts.size(), 6);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 100, 37);
}

TEST_P(Draws, AreTheSameThroughViewsAndUnfused) {
  const auto drawn = [this](bool fuse) {
    const Expr u = uniform(Random(5), {33, 40});
    return machine(Graph({}, {max(transpose(u), 1), slice(u, 1, 3, 9) * 2}), {}, fuse).run();
  };
  const std::vector<Tensor> fused = drawn(true);
  const std::vector<Tensor> unfused = drawn(false);
  for (const int i : {0, 1}) EXPECT_TRUE(matches(fused[i], to_array(unfused[i])));
}

TEST_P(Draws, FuseIntoTheirUsers) {
  const Machine compiled = machine(Graph({}, {sum(square(normal(Random(1), {100'000})))}));
  for (const std::string& label : instructions(compiled)) {
    EXPECT_EQ(label.find("random") != std::string::npos, label.ends_with("sum")) << label;
  }
}

TEST_P(Draws, GoOnFromASavedState) {
  const Random rng(9);
  const Machine compiled = machine(Graph({}, {normal(rng, {5})}));
  compiled.run();
  const Random other(1);
  other.state().assign(rng.state().value());
  EXPECT_EQ(values(normal(other, {5})), compiled.run()[0].to_vector<double>());
}

TEST(RandomOps, SayWhatTheyRefuse) {
  const Random rng(1);
  EXPECT_ERROR(TypeError, "uniform: i32 is not a float type", uniform(rng, {2}, i32));
  EXPECT_ERROR(ShapeError, "normal", normal(rng, {-2}));
  EXPECT_ERROR(ShapeError, "permutation", permutation(rng, -1));
  EXPECT_ERROR(Error, "a probability is from 0 to 1", bernoulli(rng, {2}, 1.5));
  EXPECT_ERROR(ShapeError, "do not broadcast to [2]", bernoulli(rng, {2}, ones({3, 2})));
  EXPECT_ERROR(Error, "random i64[2] has two updates",
               Machine(Graph({}, {uniform(rng, {2})}, {{rng.state(), rng.state() + 1}})));
}

TEST_P(Draws, OfIntegersScaleTheWholeBlock) {
  using Wide = unsigned __int128;
  const std::vector<std::pair<std::int64_t, std::int64_t>> ranges = {
      {-3, 4}, {0, 3LL << 61}, {INT64_MIN, INT64_MAX}};
  for (const auto& [low, high] : ranges) {
    const auto found = evaluate(randint(Random(kSeed), {500}, low, high)).to_vector<std::int64_t>();
    for (std::uint32_t i = 0; i < found.size(); ++i) {
      const Block block = philox({i, 0, 0, 0}, {0x76543210, 0xfedcba98});
      Wide scaled = 0;
      for (const int word : {2, 3, 0, 1})
        scaled = (scaled + block[word] * static_cast<Wide>(__int128{high} - low)) >> 32;
      ASSERT_EQ(found[i], static_cast<std::int64_t>(low + scaled)) << i << " below " << high;
    }
  }
}

TEST_P(Draws, OfIntegersTakeTensorsAsBounds) {
  const Random rng(kSeed);
  const Expr drawn = randint(rng, {300, 4}, 2, vec<std::int8_t>({3, 6, 2, -1}));
  EXPECT_EQ(values(stack({min(drawn, 0), max(drawn, 0)})), (Doubles{2, 2, 2, 2, 2, 5, 2, 2}));
  EXPECT_ERROR(Error, "low, 5, is not less than high, 2", randint(rng, {}, 5, 2));
  EXPECT_ERROR(Error, "the range is empty", randint(rng, {}, 2, 2));
  EXPECT_ERROR(TypeError, "the bounds are integers, not f64", randint(rng, {}, 0, 2.5));
}

TEST_P(Draws, OfClassesFollowTheSoftmax) {
  constexpr int kRows = 100000;
  const Tensor logits = tensor<float>({3, 1, 4}, {0, 1, -INFINITY, -2,  //
                                                  1e9, 1e9, 0, 1e9,     //
                                                  INFINITY, 5, INFINITY, 0});
  const Expr drawn = categorical(Random(kSeed), broadcast_to(logits, {3, kRows, 4}));
  const Doubles counts = values(bincount(drawn, 4, {.axes = 1}));
  const Doubles shares = values(softmax(logits));
  for (std::size_t i = 0; i < counts.size(); ++i)
    EXPECT_NEAR(counts[i], shares[i] * kRows, 4 * std::sqrt(shares[i] * kRows)) << i;
  EXPECT_ERROR(ShapeError, "at least one class", categorical(Random(0), zeros({2, 0})));
}

TEST_P(Draws, OfARowWithNoDistributionAreOutOfRange) {
  const float never = -std::numeric_limits<float>::infinity();
  const Expr logits = reshape(vec({never, 0, std::nanf(""), 0, never, never}), {3, 2});
  EXPECT_EQ(values(categorical(Random(1), logits)), (Doubles{1, 2, 2}));
}

}  // namespace
}  // namespace muricea::test
