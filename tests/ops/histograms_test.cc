// What the op cases leave out: values on the edges, large counts, many bins and errors.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class Histograms : public OnTargets {
 protected:
  // Each edge, as linspace and a cast make it, with its two neighbours, against a binary search.
  template <class T>
  void check_round_the_edges(int bins, double low, double high) {
    std::vector<T> edges;
    edges.reserve(bins + 1);
    for (int i = 0; i < bins; ++i) edges.push_back(static_cast<T>(i * ((high - low) / bins) + low));
    edges.push_back(static_cast<T>(high));
    std::mt19937_64 random(bins);
    std::vector<T> samples;
    Doubles expected(bins);
    for (const T edge : edges) {
      constexpr T kFar = std::numeric_limits<T>::infinity();
      for (const T x : {std::nextafter(edge, -kFar), edge, std::nextafter(edge, kFar)}) {
        // Unequal numbers of each, so that no two mistakes cancel.
        const std::size_t copies = 1 + random() % 3;
        samples.insert(samples.end(), copies, x);
        if (x < edges.front() || x > edges.back()) continue;
        expected[std::upper_bound(edges.begin(), edges.end() - 1, x) - edges.begin() - 1] +=
            static_cast<double>(copies);
      }
    }
    EXPECT_TRUE(values(histogram(vec(samples), bins, low, high)) == expected)
        << bins << " bins on [" << low << ", " << high << "]";
  }
};

INSTANTIATE_TEST_SUITE_P(, Histograms, testing::Values(Target::cpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(Histograms, HaveNumpysValues) {
  EXPECT_EQ(values(histogram(arange(100, f32), 100, 0, 100)), Doubles(100, 1));
  EXPECT_EQ(values(histogram(arange(100), 100, 0, 100)), Doubles(100, 1));
  EXPECT_EQ(values(histogram(vec({0, 1, 2, 3, NAN, -1}), 2, 0, 2)), (Doubles{1, 2}));
  // 0.7 in f32 is below 0.7. Even edges are rounded like the values, and given ones are not.
  EXPECT_EQ(values(histogram(vec({0.7}), 2, 0, 1.4)), (Doubles{0, 1}));
  EXPECT_EQ(values(histogram(vec({0.7}), {0, 0.7, 1.4})), (Doubles{1, 0}));
  EXPECT_EQ(values(histogram(vec({3, 1}), 2, 0, 4, {.axes = {}})), (Doubles{0, 1, 1, 0}));
  EXPECT_EQ(values(histogram(2.5, 2, 0, 4)), (Doubles{0, 1}));
  EXPECT_EQ(values(bincount(vec<int>({1, 1, 3}), 4, {.weights = 0.5})), (Doubles{0, 1, 0, 0.5}));
}

TEST_P(Histograms, PutValuesOnAndBesideEachEdgeRight) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> any(-10, 10);
  for (const int bins : {1, 3, 10, 256, 1000, 20'000}) {
    const double low = any(random);
    const double high = low + 1 + std::abs(any(random));
    check_round_the_edges<float>(bins, low, high);
    check_round_the_edges<double>(bins, low, high);
  }
  check_round_the_edges<float>(1'000'000, -4, 4);
  check_round_the_edges<float>(700, 1000, 1000.05);  // hardly more than a ULP wide
  check_round_the_edges<float>(7, -3e38, 3e38);
  check_round_the_edges<float>(7, 0, 1e-42);
}

TEST_P(Histograms, DoNotStallPastTheIntegersOfAFloat) {
  constexpr std::int64_t kCount = 16'777'217;
  const Tensor zeros_in_memory = resident(eval(zeros({kCount}), {.placement = Placement::cpu}));
  EXPECT_EQ(values(histogram(zeros_in_memory, 1, -1, 1)), Doubles{kCount});
  EXPECT_EQ(values(histogram(zeros_in_memory, 1'000'000, 0, 1))[0], kCount);
}

TEST_P(Histograms, AreOneInstructionWithWhatFeedsThem) {
  const Expr x = input("x", f32, {2, 3});
  const Machine counts =
      machine(Graph({x}, {histogram(sqrt(x + 1), 2, 1, 3, {.axes = 1, .weights = x * 2})}));
  const Tensor result = counts.run({tensor<float>({2, 3}, {0, 1, 2, 3, 4, 9})})[0];
  EXPECT_TRUE(matches(result, {f32, {2, 2}, {6, 0, 0, 14}}));
  EXPECT_EQ(instructions(counts), (Strings{"add, sqrt, bin, multiply, histogram"}));
}

TEST_P(Histograms, ABadIndexIsAnErrorAndUpdatesNothing) {
  const Expr x = input("x", i64, {3});
  const Variable total(zeros({4}, i64));
  const Machine step = machine(Graph({x}, {x + 1}, {{total, total + bincount(x, 4)}}));
  const auto run = [&](std::int64_t last) {
    step.run({vec<std::int64_t>({1, 1, last})})[0].wait();
  };
  run(3);
  EXPECT_ERROR(IndexError, "bincount: the index -1 is out of range for 4 bins", run(-1));
  EXPECT_ERROR(IndexError, "the index 4 is", run(4));
  EXPECT_ERROR(IndexError, "the index 4294967296 is", run(std::int64_t{1} << 32));
  EXPECT_EQ(total.value().to_vector<double>(), (Doubles{0, 2, 0, 1}));
}

TEST(HistogramErrors, NameTheCause) {
  const Expr x = input("x", f32, {4});
  EXPECT_ERROR(ShapeError, "histogram: x f32[4]: the number of bins, 0, is not",
               histogram(x, 0, 0, 1));
  EXPECT_ERROR(ShapeError, "the number of bins, -1,", bincount(cast(x, i32), -1));
  EXPECT_ERROR(Error, "the range [1, 1] is empty", histogram(x, 2, 1, 1));
  EXPECT_ERROR(Error, "the range [0, inf] has no finite width", histogram(x, 2, 0, INFINITY));
  EXPECT_ERROR(Error, "has no finite width", histogram(x, 2, NAN, 1));
  EXPECT_ERROR(Error, "is not finite in f32", histogram(x, 2, 0, 1e39));
  EXPECT_ERROR(Error, "f32 cannot tell 100 bins on [1, 1.000001] apart",
               histogram(x, 100, 1, 1.000001));
  EXPECT_ERROR(Error, "the edges are not sorted: edge 2 is 1, after 3", histogram(x, {0, 3, 1}));
  EXPECT_ERROR(Error, "edge 1 is NaN", histogram(x, {0, NAN, 1}));
  EXPECT_ERROR(Error, "the range [2, 2] is empty", histogram(x, {2, 2}));
  EXPECT_ERROR(ShapeError, "a bin needs two edges, and there are 1", histogram(x, Doubles{1}));
  EXPECT_ERROR(ShapeError, "the weights do not broadcast",
               histogram(x, 2, 0, 1, {.weights = ones({2, 4})}));
  EXPECT_ERROR(ShapeError, "axis 1", histogram(x, 2, 0, 1, {.axes = 1}));
  EXPECT_ERROR(TypeError, "histogram: ", histogram(cast(x, c64), 2, 0, 1));
  EXPECT_ERROR(TypeError, "it counts integers", bincount(x, 2));
}

}  // namespace
}  // namespace muricea::test
