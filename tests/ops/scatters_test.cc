// What the op cases leave out: each way in which the backends scatter, skewed indices, hard sums,
// repeatability and errors.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "muricea/core/base/text.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// Updates [outer, count, inner] go into [outer, size, inner].
struct ScatterSizes {
  std::int64_t outer;
  std::int64_t count;
  std::int64_t inner;
  std::int64_t size;
  bool index_per_element = false;

  Shape updates() const { return {outer, count, inner}; }
  Shape target() const { return {outer, size, inner}; }
  Shape indices() const { return index_per_element ? updates() : Shape{count}; }
};

// Between them these take every path of both backends.
const std::vector<ScatterSizes> kScatterSizes = {
    {1, 1001, 1, 7},          // one block
    {1, 270'001, 1, 100},     // private totals, and a guessed scale
    {1, 70'001, 1, 5000},     // private totals for the leading digits
    {1, 270'001, 1, 30'011},  // a cache of popular destinations
    {1, 3001, 1, 1 << 20},    // few updates into a large target
    {1, 8003, 33, 200},       // wide rows into few
    {1, 301, 128, 4099},      // a few wide rows into many
    {1, 40'001, 3, 9001},     // narrow rows
    {5, 203, 7, 11, true},    // an index for each element
    {2, 9001, 36, 6007},      // wide rows into many
};

enum class Skew : std::uint8_t { uniform, zipf, sorted, all_one };

std::vector<int> skewed_indices(const ScatterSizes& sizes, Skew skew) {
  std::mt19937_64 random(sizes.count);
  std::vector<int> indices(sizes.indices().count());
  const auto size = static_cast<double>(sizes.size);
  for (int& index : indices) {
    const double fraction = std::uniform_real_distribution<double>()(random);
    index = static_cast<int>(skew == Skew::all_one ? size / 2
                             : skew == Skew::zipf  ? std::pow(size, fraction) - 1
                                                   : size * fraction);
    if (skew == Skew::uniform && random() % 2 == 0) index -= static_cast<int>(sizes.size);
  }
  if (skew == Skew::sorted) std::ranges::sort(indices);
  return indices;
}

// For each update, the element of the target that it goes to.
std::vector<std::int64_t> destinations_of(const ScatterSizes& sizes,
                                          const std::vector<int>& indices) {
  std::vector<std::int64_t> all(sizes.updates().count());
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    const std::int64_t index = indices[sizes.index_per_element ? i : i / sizes.inner % sizes.count];
    const std::int64_t outer = i / sizes.inner / sizes.count;
    all[i] =
        (outer * sizes.size + (index + sizes.size) % sizes.size) * sizes.inner + i % sizes.inner;
  }
  return all;
}

using ScatterOp = Expr (*)(const Expr&, const Expr&, const Expr&, int);

class Scatters : public OnTargets {
 protected:
  Machine scatterer(ScatterOp op, const ScatterSizes& sizes, DType dtype, double start,
                    const Options& options = {}) {
    const Expr indices = input("indices", i32, sizes.indices());
    const Expr updates = input("updates", dtype, sizes.updates());
    const Expr x = broadcast_to(cast(start, dtype), sizes.target());
    return machine(Graph({indices, updates}, {op(x, indices, updates, 1)}), options);
  }

  template <class T>
  static std::vector<T> run(const Machine& machine, const ScatterSizes& sizes,
                            const std::vector<int>& indices, const std::vector<T>& updates) {
    return machine
        .run({tensor<int>(sizes.indices(), indices), tensor<T>(sizes.updates(), updates)})[0]
        .template to_vector<T>();
  }

  // The updates are small whole numbers, so that every result is exact.
  template <class T, class Combine>
  void check_exactly(ScatterOp op, const ScatterSizes& sizes, const Combine& combine) {
    const Machine scatter = scatterer(op, sizes, dtype_of<T>, 3);
    std::mt19937_64 random(1);
    std::vector<T> updates(sizes.updates().count());
    for (T& update : updates) update = static_cast<T>(static_cast<int>(random() % 201) - 100);
    for (const Skew skew : {Skew::uniform, Skew::zipf, Skew::sorted, Skew::all_one}) {
      const std::vector<int> indices = skewed_indices(sizes, skew);
      const std::vector<std::int64_t> destinations = destinations_of(sizes, indices);
      std::vector<T> expected(sizes.target().count(), 3);
      for (std::size_t i = 0; i < updates.size(); ++i) {
        expected[destinations[i]] = combine(expected[destinations[i]], updates[i]);
      }
      EXPECT_TRUE(run(scatter, sizes, indices, updates) == expected)
          << to_string(sizes.updates()) << " into " << sizes.size << ", skew "
          << static_cast<int>(skew);
    }
  }

  // Each sum has to be within an ULP, and a tiny fraction of the sizes of its own terms.
  template <class T, class Draw>
  void check_sums(const ScatterSizes& sizes, const Draw& draw) {
    const std::vector<int> indices = skewed_indices(sizes, Skew::zipf);
    const std::vector<std::int64_t> destinations = destinations_of(sizes, indices);
    std::vector<T> updates(destinations.size());
    std::vector<long double> sums(sizes.target().count());
    std::vector<long double> magnitudes(sums.size());
    for (std::size_t i = 0; i < updates.size(); ++i) {
      updates[i] = static_cast<T>(draw(destinations[i]));
      sums[destinations[i]] += updates[i];
      magnitudes[destinations[i]] += std::abs(updates[i]);
    }
    const std::vector<T> found =
        run(scatterer(scatter_add, sizes, dtype_of<T>, 0), sizes, indices, updates);
    constexpr long double kUlp = std::numeric_limits<T>::epsilon();
    constexpr long double kFraction = sizeof(T) == 4 ? 0x1p-45 : 0x1p-58;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const bool is_right =
          std::isfinite(sums[i])
              ? std::abs(found[i] - sums[i]) <= kUlp * std::abs(sums[i]) + kFraction * magnitudes[i]
              : found[i] == sums[i] || (std::isnan(found[i]) && std::isnan(sums[i]));
      ASSERT_TRUE(is_right) << to_string(sizes.updates()) << " into " << sizes.size << ": element "
                            << i << " is " << found[i] << ", not " << sums[i];
    }
  }

  template <class T>
  void check_hard_sums(const ScatterSizes& sizes) {
    using Limits = std::numeric_limits<T>;
    std::mt19937_64 random(2);
    const auto normal = [&] { return std::normal_distribution<double>()(random); };
    check_sums<T>(sizes, [&](std::int64_t) { return normal(); });
    // The destinations' scales run from the subnormals almost to overflow.
    check_sums<T>(sizes, [&](std::int64_t destination) {
      constexpr int kLeast = Limits::min_exponent - Limits::digits;
      return std::ldexp(normal(), kLeast + static_cast<int>(destination * 37 %
                                                            (Limits::max_exponent - kLeast - 16)));
    });
    check_sums<T>(sizes, [&](std::int64_t destination) -> double {
      const bool is_special = destination % 3 == 1 && random() % 64 == 0;
      constexpr std::array<T, 3> kSpecial = {Limits::infinity(), -Limits::infinity(),
                                             Limits::quiet_NaN()};
      return is_special ? kSpecial.at(random() % (1 + destination / 3 % 3))
                        : std::exp(10 * normal());
    });
  }
};

INSTANTIATE_TEST_SUITE_P(, Scatters, testing::Values(Target::cpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(Scatters, AddAtAnySizeAndSkew) {
  for (const ScatterSizes& sizes : kScatterSizes)
    check_exactly<float>(scatter_add, sizes, std::plus());
  for (const int i : {0, 3, 5})
    check_exactly<std::int64_t>(scatter_add, kScatterSizes[i], std::plus());
}

TEST_P(Scatters, KeepExtremesAtAnySizeAndSkew) {
  const auto larger = [](auto a, auto b) { return std::max(a, b); };
  const auto smaller = [](auto a, auto b) { return std::min(a, b); };
  for (const int i : {0, 3, 6}) check_exactly<float>(scatter_max, kScatterSizes[i], larger);
  for (const int i : {1, 7}) check_exactly<double>(scatter_min, kScatterSizes[i], smaller);
  check_exactly<int>(scatter_min, kScatterSizes[8], smaller);
}

TEST_P(Scatters, KeepTheLastAtAnySizeAndSkew) {
  const auto later = [](float /*earlier*/, float update) { return update; };
  for (const int i : {3, 4, 6, 8}) check_exactly<float>(scatter, kScatterSizes[i], later);
}

TEST_P(Scatters, SumF32Accurately) {
  for (const int i : {0, 1, 2, 3, 5, 9}) check_hard_sums<float>(kScatterSizes[i]);
}

TEST_P(Scatters, SumF64Accurately) {
  for (const int i : {0, 1, 7, 9}) check_hard_sums<double>(kScatterSizes[i]);
}

TEST_P(Scatters, KeepWhatIsLeftAfterCancellation) {
  const Tensor first = vec<int>({0, 0, 0});
  EXPECT_EQ(values(scatter_add(zeros({1}), first, vec({0x1p24, 0.1, -0x1p24}))), Doubles{0.1F});
  EXPECT_EQ(values(scatter_add(zeros({1}, f64), first, vec<double>({0x1p90, 0.1, -0x1p90}))),
            Doubles{0.1});
  EXPECT_EQ(values(scatter_add(zeros({1}), first, vec({3e38, 3e38, -3e38}))), Doubles{3e38F});
  EXPECT_EQ(values(scatter_add(zeros({1}), first, vec({3e38, 3e38, 0}))), Doubles{INFINITY});
}

TEST_P(Scatters, GiveTheSameBitsOnEveryRunWithAnyThreads) {
  for (const int i : {3, 5, 9}) {
    const ScatterSizes& sizes = kScatterSizes[i];
    std::mt19937_64 random(3);
    std::vector<float> updates(sizes.updates().count());
    for (float& update : updates) update = std::cauchy_distribution<float>()(random);
    const std::vector<int> indices = skewed_indices(sizes, Skew::zipf);
    const auto on = [&](int threads) {
      return run(scatterer(scatter_add, sizes, f32, 0, {.threads = threads}), sizes, indices,
                 updates);
    };
    const std::vector<float> first = on(1);
    EXPECT_TRUE(on(2) == first);
    EXPECT_TRUE(on(5) == first);
  }
}

TEST_P(Scatters, LetNanWinAnExtreme) {
  const Tensor indices = vec<int>({0, 0, 0, 1, 1});
  const Tensor updates = vec({1, NAN, 2, -INFINITY, -3});
  const Expr x = vec({0, -5, NAN, 4});
  EXPECT_EQ(
      values(where(isnan(scatter_max(x, indices, updates)), 9, scatter_max(x, indices, updates))),
      (Doubles{9, -3, 9, 4}));
  EXPECT_EQ(
      values(where(isnan(scatter_min(x, indices, updates)), 9, scatter_min(x, indices, updates))),
      (Doubles{9, -INFINITY, 9, 4}));
}

TEST_P(Scatters, ShareAGradientAmongTies) {
  const Variable x(vec({2, 5, 0}));
  const Variable updates(vec({2, 2, 1, 1, 3}));
  const Tensor indices = vec<int>({0, 0, 0, 1, 2});
  const std::vector<Expr> largest =
      grad(sum(6 * scatter_max(x, indices, updates)), std::vector<Expr>{x, updates});
  EXPECT_EQ(values(concat(largest, 0)), (Doubles{2, 6, 0, 2, 2, 0, 0, 6}));
  const std::vector<Expr> last =
      grad(sum(scatter(x, indices, updates)), std::vector<Expr>{x, updates});
  EXPECT_EQ(values(concat(last, 0)), (Doubles{0, 0, 0, 0, 0, 1, 1, 1}));
}

TEST_P(Scatters, AreOneInstructionWithWhatFeedsThem) {
  const Expr x = input("x", f32, {3});
  const Expr rows = input("rows", i32, {2, 2});
  const Machine product =
      machine(Graph({x, rows}, {scatter_add(zeros({2}), rows, 2 * take(x, rows + 1))}));
  EXPECT_EQ(product.run({vec({1, 2, 4}), tensor<int>({2, 2}, {0, 1, 1, 1})})[0].to_vector<double>(),
            (Doubles{4, 24}));
  EXPECT_EQ(instructions(product), Strings{"add, take, multiply, scatter_add"});
}

TEST_P(Scatters, ReportABadIndex) {
  for (const ScatterOp op : {scatter_add, scatter}) {
    for (const std::int64_t size : {5, 1 << 20}) {
      for (const std::int64_t bad : {size, -size - 1, std::int64_t{1} << 32}) {
        EXPECT_ERROR(IndexError, format("the index {} is out of range for axis 0", bad),
                     values(op(zeros({size}), vec<std::int64_t>({1, bad, -size}), 1, 0)));
      }
    }
  }
  EXPECT_ERROR(IndexError, "scatter_add: the index 5", values(scatter_add(zeros({5}), 5, 1)));
}

TEST_P(Scatters, WeighAFewValuesIntoManyBins) {
  constexpr std::int64_t kBins = 1 << 20;
  Doubles expected(kBins);
  expected[7] = 5;
  expected.back() = 16;
  EXPECT_TRUE(values(histogram(vec({7.5, -1, 7, NAN, kBins}), kBins, 0, kBins,
                               {.weights = vec({1, 2, 4, 8, 16})})) == expected);
}

TEST(ScatterErrors, NameTheCause) {
  const Expr x = input("x", f32, {4, 3});
  const Expr indices = input("indices", i32, {5, 2});
  EXPECT_EQ(scatter(x, indices, ones({5, 2, 3})).shape(), x.shape());
  EXPECT_ERROR(ShapeError, "scatter: ", scatter(x, indices, 1));
  EXPECT_ERROR(ShapeError, "scatter_min: ", scatter_min(x, indices, ones({5, 2, 4})));
  EXPECT_ERROR(TypeError, "indices are integers", scatter_max(x, x, 1));
  EXPECT_ERROR(TypeError, "scatter_max: ", scatter_max(cast(x, c64), 0, 1));
  EXPECT_ERROR(IndexError, "which is empty", scatter(zeros({0}), indices, 1));
}

}  // namespace
}  // namespace muricea::test
