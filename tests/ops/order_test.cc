// Sorts, selections and cumulative ops on long lines and awkward data. The op cases have the rest.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/tiles/limited.h"

namespace muricea::test {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

using Drawing = std::function<double(std::mt19937_64& random, std::int64_t position)>;

double fraction(std::mt19937_64& random) { return std::ldexp(static_cast<double>(random()), -64); }

Tensor drawn(DType dtype, const Shape& shape, const Drawing& drawing) {
  std::mt19937_64 random(shape.count());
  Doubles values(shape.count());
  for (std::int64_t i = 0; i < shape.count(); ++i) values[i] = drawing(random, i);
  return eval(cast(tensor<double>(shape, values), dtype), {.placement = Placement::cpu});
}

// The skews that a sort may meet.
const std::vector<Drawing>& skews() {
  static const std::vector<Drawing> kSkews = {
      [](auto& random, auto) { return (fraction(random) - 0.5) * 6e4; },
      [](auto& random, auto) { return static_cast<double>(random() % 3); },
      // Clusters of many sizes, within which doubles differ only in their last bits.
      [](auto& random, auto) {
        return 1 / std::ceil(1 / fraction(random)) + 1e-13 * fraction(random);
      },
      [](auto&, auto) { return 7.0; },
      [](auto&, auto position) { return static_cast<double>(position); },
      [](auto& random, auto) {
        return std::array{
            kNotANumber, -kNotANumber, kInfinite, -kInfinite, 0.0, -0.0, 1e-40, -1.0}[random() % 8];
      }};
  return kSkews;
}

class LongLines : public OnTargets {
 protected:
  // Checks `top_k`'s positions. Where it takes whole lines in ascending order, also checks `sort`.
  void check(DType dtype, std::int64_t lines, std::int64_t length, std::int64_t k, bool largest) {
    const Expr x = input("x", dtype, {lines, length});
    const bool is_sort = k == length && !largest;
    const Machine sorter =
        machine(Graph({x}, {top_k(x, k, 1, largest).indices, is_sort ? sort(x) : x}));
    for (std::size_t skew = 0; skew < skews().size(); ++skew) {
      SCOPED_TRACE(to_string(TensorType{dtype, x.shape()}) + ", skew " + std::to_string(skew));
      const Tensor data = drawn(dtype, x.shape(), skews()[skew]);
      const std::vector<Tensor> results = sorter.run({data});
      const Doubles given = data.to_vector<double>();
      const std::vector<std::int64_t> order = stable_order(given, length, k, largest);
      ASSERT_TRUE(results[0].to_vector<std::int64_t>() == order);
      const Doubles sorted = results[1].to_vector<double>();
      for (std::size_t i = 0; is_sort && i < sorted.size(); ++i) {
        const double wanted = given[i / length * length + order[i]];
        ASSERT_TRUE(std::isnan(wanted)
                        ? std::isnan(sorted[i])
                        : sorted[i] == wanted && std::signbit(sorted[i]) == std::signbit(wanted))
            << "element " << i;
      }
    }
  }

 private:
  static std::vector<std::int64_t> stable_order(const Doubles& values, std::int64_t length,
                                                std::int64_t k, bool largest) {
    const auto is_less = [](double a, double b) {
      return a < b || (!std::isnan(a) && std::isnan(b));
    };
    std::vector<std::int64_t> all;
    std::vector<std::int64_t> order(length);
    for (const double* x = values.data(); x != values.data() + values.size(); x += length) {
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
        return largest ? is_less(x[b], x[a]) : is_less(x[a], x[b]);
      });
      all.insert(all.end(), order.begin(), order.begin() + k);
    }
    return all;
  }
};
INSTANTIATE_TEST_SUITE_P(, LongLines, testing::Values(Target::cpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(LongLines, AreSortedStably) {
  check(f32, 1, 70001, 70001, false);
  for (const DType dtype : {i8, bf16, f64}) check(dtype, 3, 9001, 9001, false);
  check(f32, 2, 9001, 7000, true);
}

TEST_P(LongLines, ThatFitInABlockAreSortedStably) {
  check(f32, 19, 1500, 1500, false);
  check(f64, 11, 300, 300, false);
  check(f32, 2001, 3, 3, false);
}

TEST_P(LongLines, HaveTheirBestElementsSelected) {
  for (const std::int64_t k : {1, 100, 1500, 4200}) check(f32, 1, 70001, k, true);
  for (const std::int64_t k : {100, 1500}) check(i64, 2, 24001, k, false);
  check(f16, 3, 9001, 100, true);
}

MURICEA_TEST_ON(RunningSums, Target::cpu, Target::fake_gpu, Target::cuda);

// Zeros, and values from far below the running sum's last place to far above it. Any sum that is
// rounded in two different ways then differs somewhere.
Tensor of_many_sizes(DType dtype, const Shape& shape) {
  const int span = dtype == f64 ? 60 : dtype == f16 ? 20 : 30;
  return drawn(dtype, shape, [span](auto& random, auto) {
    return random() % 3 == 0 ? 0 : std::ldexp(fraction(random), -static_cast<int>(random() % span));
  });
}

// `pitch` is the distance between the neighbours in a line.
void expect_never_falls(const Tensor& x, const Tensor& sums, std::int64_t length,
                        std::int64_t pitch) {
  const Doubles terms = x.to_vector<double>();
  const Doubles totals = sums.to_vector<double>();
  for (std::int64_t i = 0; i < std::ssize(terms); ++i) {
    if (i / pitch % length == 0) continue;
    ASSERT_TRUE(terms[i] == 0 ? totals[i] == totals[i - pitch] : totals[i] >= totals[i - pitch])
        << "element " << i << " of " << to_string(TensorType{x.dtype(), x.shape()});
  }
}

TEST_P(RunningSums, OfValuesThatAreNotNegativeNeverFall) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    for (const Shape& shape : {Shape{1, 300001, 1}, Shape{2, 3001, 37}}) {
      const Tensor x = of_many_sizes(dtype, shape);
      const Expr given = input("x", dtype, shape);
      expect_never_falls(x, machine(Graph({given}, {cumsum(given, 1)})).run({x})[0], shape[1],
                         shape[2]);
    }
  }
}

TEST_P(RunningSums, NeverFallUnderAMemoryLimit) {
  if (GetParam() == Target::cpu) GTEST_SKIP() << "only an accelerator has a limit";
  // The first has tiles of whole lines, and the second's one line does not fit.
  for (const Shape& shape : {Shape{30, 9001}, Shape{1, 300001}}) {
    const Tensor x = of_many_sizes(f32, shape);
    const Expr given = input("x", f32, shape);
    const Limited under(GetParam(), Graph({given}, {cumsum(given, 1)}), 1 << 20,
                        Placement::prefer_cuda);
    expect_never_falls(x, under.run({x})[0], shape[1], 1);
  }
}

TEST_P(RunningSums, OfALongLineAreAccurate) {
  const Tensor x = drawn(f32, {1 << 20}, [](auto& random, auto) { return fraction(random); });
  const Doubles terms = x.to_vector<double>();
  const Expr given = input("x", f32, x.shape());
  const Doubles sums = machine(Graph({given}, {cumsum(given)})).run({x})[0].to_vector<double>();
  long double exact = 0;
  double worst = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    exact += terms[i];
    worst = std::max(worst, static_cast<double>(std::abs(sums[i] / exact - 1)));
  }
  EXPECT_LT(worst, 3 * std::numeric_limits<float>::epsilon());
}

TEST(RunningSumsOnTheCpu, DoNotDependOnTheThreads) {
  for (const Shape& shape : {Shape{300001, 1}, Shape{30001, 7}}) {
    const Expr sums = cumsum(of_many_sizes(f64, shape), 0);
    const auto with = [&sums](int threads) {
      return eval(sums, {.placement = Placement::cpu, .threads = threads}).to_vector<double>();
    };
    EXPECT_TRUE(with(1) == with(3));
  }
}

MURICEA_TEST_ON(OrderOps, Target::cpu, Target::cuda);

TEST_P(OrderOps, RunningProductsOverflowOnlyWhereTheirResultsDo) {
  const Expr x = vec<double>({0x1p-1000, 0x1p1000, 0x1p1000, 0x1p1000, 0x1p-1000, 0, 0x1p1000});
  EXPECT_EQ(values(cumprod(x)), (Doubles{0x1p-1000, 1, 0x1p1000, kInfinite, 0x1p1000, 0, 0}));
  EXPECT_EQ(values(max(cumprod(minimum(arange(200000, f32), 3)))), Doubles{0});
}

TEST_P(OrderOps, TheGradientOfRunningProductsIsExactAtZeros) {
  const Expr x = tensor<float>({2, 4}, {2, 0, 3, 5, 2, 0, 3, 0});
  const Expr slopes = grad(sum(cumprod(x, 1)), x);
  EXPECT_EQ(values(slopes), (Doubles{1, 38, 0, 0, 1, 8, 0, 0}));
  EXPECT_EQ(values(grad(sum(slopes), x)), (Doubles{19, 37, 12, 6, 4, 12, 2, 6}));
}

TEST_P(OrderOps, TiedElementsPassTheirGradientToTheFirst) {
  const Expr x = vec({1, 3, 3, 2, 4});
  const Expr weights = vec({1, 2, 4, 8, 16});
  EXPECT_EQ(values(grad(sum(weights * cummax(x)), x)), (Doubles{1, 14, 0, 0, 16}));
  EXPECT_EQ(values(grad(sum(weights * sort(x)), x)), (Doubles{1, 4, 8, 2, 16}));
  EXPECT_EQ(values(grad(sum(weights * unique(x, 5).values), x)), (Doubles{1, 4, 0, 2, 8}));
}

TEST_P(OrderOps, InterpolationsSurviveExtremeValues) {
  EXPECT_EQ(values(median(vec<double>({0x1p1023, 0x1.8p1023}))), Doubles{0x1.4p1023});
  EXPECT_EQ(values(median(vec<double>({1, kInfinite}))), Doubles{kInfinite});
  EXPECT_EQ(values(quantile(vec<double>({0.1, 0.1}), 0.3)), Doubles{0.1});
  EXPECT_EQ(values(interp(vec<double>({-kInfinite, 1, 1.5, kInfinite}), vec<double>({0, 1, 2}),
                          vec<double>({3, 4, kInfinite}))),
            (Doubles{3, 4, kInfinite, kInfinite}));
  const Tensor seconds = vec<std::int64_t>({1700000000, 1700000004});
  EXPECT_EQ(values(interp(1700000001, seconds, vec({0, 8}))), Doubles{2});
}

TEST(OrderOpErrors, NameTheOpAndTheFault) {
  const Expr x = input("x", f32, {2, 3});
  const Expr z = input("z", c64, {3});
  EXPECT_ERROR(TypeError, "sort: z c64[3]", sort(z));
  EXPECT_ERROR(TypeError, "cummax: z c64[3]", cummax(z, 0));
  EXPECT_ERROR(ShapeError, "argsort: x f32[2,3]", argsort(x, 2));
  EXPECT_ERROR(Error, "q is 1.5, and not from 0 to 1", quantile(x, 1.5));
  EXPECT_ERROR(ShapeError, "the sorted values are not a vector", searchsorted(x, 1));
  EXPECT_ERROR(ShapeError, "xp and fp are not vectors of one length",
               interp(x, ones({2}), ones({3})));
  EXPECT_ERROR(ShapeError, "nonzero: x f32[2,3]", nonzero(x, -1));
}

}  // namespace
}  // namespace muricea::test
