// The GPU's attention kernels against plain loops in f64. The problems are chosen to reach each
// engine, pass and kind of tile with few distinct kernels.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// It has two items, whose heads of q share one head of k and v.
struct AttentionSetting {
  std::string method;
  DType dtype;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t width;
  std::int64_t value_width;
  bool causal = false;
  std::int64_t window = 1 << 20;
  /// Whether the scores are capped by a tanh, and fall with the distance. For f16 that has a sign.
  bool capped = false;
  std::int64_t heads = 2;
  /// Each query's row of the result's gradient is multiplied by one of these, in turn.
  std::array<double, 3> gradient_sizes = {1, 1, 1};

  std::array<std::int64_t, 2> offsets() const { return {keys - queries, -5}; }
  std::array<std::int64_t, 2> lengths() const { return {keys, keys / 2 + 3}; }
};

std::ostream& operator<<(std::ostream& out, const AttentionSetting& p) {
  return out << p.dtype << ' ' << Shape{p.queries, p.keys, p.width, p.value_width};
}

// The result, and the gradients of q, k and v.
using Attended = std::array<Doubles, 4>;

class PlainAttention {
 public:
  /// `x` holds q, k, v and the result's gradient.
  PlainAttention(const AttentionSetting& p, const Attended& x) : p_(p), x_(x) {}

  Attended run() && {
    for (std::size_t i = 0; i < 4; ++i) y_[i].resize(x_[(i + 3) % 4].size());
    for (std::int64_t row = 0; row < 2 * p_.heads * p_.queries; ++row) attend(row);
    return std::move(y_);
  }

 private:
  static double dot(const double* a, const double* b, std::int64_t count) {
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
    return sum;
  }
  static void add(double* to, double factor, const double* from, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
  }

  void attend(std::int64_t row) {
    const std::int64_t item = row / p_.queries / p_.heads;
    const std::int64_t position = row % p_.queries + p_.offsets()[item];
    const std::int64_t begin = std::max<std::int64_t>(position - p_.window + 1, 0);
    const std::int64_t end = std::min(p_.lengths()[item], p_.causal ? position + 1 : p_.keys);
    const std::int64_t d = p_.width;
    const std::int64_t e = p_.value_width;
    const double scale = 1 / std::sqrt(d);
    const double* q = &x_[0][row * d];
    const double* g = &x_[3][row * e];

    Doubles weights(p_.keys);
    Doubles slopes(p_.keys, scale);
    for (std::int64_t j = begin; j < end; ++j) {
      double score = scale * dot(q, &x_[1][(item * p_.keys + j) * d], d);
      if (p_.capped) {
        const std::int64_t distance = p_.dtype == f16 ? position - j : std::abs(position - j);
        slopes[j] /= std::pow(std::cosh(score / 3), 2);
        score = 3 * std::tanh(score / 3) - static_cast<double>(distance) / 16;
      }
      weights[j] = std::exp(score);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::int64_t j = begin; j < end; ++j)
      add(&y_[0][row * e], weights[j] /= total, &x_[2][(item * p_.keys + j) * e], e);
    const double delta = dot(g, &y_[0][row * e], e);
    for (std::int64_t j = begin; j < end; ++j) {
      const std::int64_t key = item * p_.keys + j;
      const double ds = weights[j] * (dot(g, &x_[2][key * e], e) - delta) * slopes[j];
      add(&y_[1][row * d], ds, &x_[1][key * d], d);
      add(&y_[2][key * d], ds, q, d);
      add(&y_[3][key * e], weights[j], g, e);
    }
  }

  const AttentionSetting& p_;
  const Attended& x_;
  Attended y_;
};

double relative_error(const Doubles& found, const Doubles& exact) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += (found[i] - exact[i]) * (found[i] - exact[i]);
    size += exact[i] * exact[i];
  }
  return std::sqrt(error / size);
}

class AttentionTest : public TargetTest {
 protected:
  Target target() const override { return Target::cuda; }

  void check(const AttentionSetting& p) {
    const auto each_item = [](std::array<std::int64_t, 2> two) {
      return tensor<std::int64_t>({2, 1}, {two[0], two[1]});
    };
    const Expr lengths = each_item(p.lengths());
    const Expr is_kept = reshape(arange(p.keys) < lengths, {2, 1, p.keys, 1});
    const auto drawn = [&](const Shape& shape, std::uint64_t seed) {
      return cast(normal(Random(seed), shape), p.dtype);
    };
    const auto [a, b, c] = p.gradient_sizes;
    const Expr sizes = take(tensor<double>({3, 1}, {a, b, c}), mod(arange(p.queries), 3), 0);
    // Gradients of such sizes need operands that are f32 until they reach attention.
    const DType stored = a == 1 ? p.dtype : f32;
    std::vector<Expr> drawings = {drawn({2, p.heads, p.queries, p.width}, 1),
                                  where(is_kept, drawn({2, 1, p.keys, p.width}, 2), NAN),
                                  where(is_kept, drawn({2, 1, p.keys, p.value_width}, 3), NAN),
                                  drawn({2, p.heads, p.queries, p.value_width}, 4) * sizes};
    for (Expr& each : drawings) each = cast(each, stored);
    const std::vector<Tensor> data = eval(drawings, {.placement = Placement::cpu});
    std::vector<Expr> x(data.size());
    Attended given;
    for (std::size_t i = 0; i < data.size(); ++i) {
      x[i] = input("x" + std::to_string(i), stored, data[i].shape());
      given[i] = data[i].to_vector<double>();
    }

    nn::AttentionOptions options = {
        .causal = p.causal, .offset = each_item(p.offsets()), .length = lengths};
    if (p.window < p.keys) options.window = p.window;
    if (p.capped) {
      options.score = [&p](const Expr& s, const Expr& i, const Expr& j) {
        return 3 * tanh(s / 3) - (p.dtype == f16 ? i - j : abs(i - j)) / 16.0;
      };
    }
    const Expr y =
        nn::attention(cast(x[0], p.dtype), cast(x[1], p.dtype), cast(x[2], p.dtype), options);
    std::vector<Expr> results = vjp({cast(y, stored)}, {x[0], x[1], x[2]}, {x[3]});
    results.insert(results.begin(), y);
    const Machine compiled = machine(Graph(x, results));
    EXPECT_TRUE(contains(compiled.explain(), p.method));

    const Attended exact = PlainAttention(p, given).run();
    const std::vector<Tensor> found = compiled.run(data);
    const double tolerance = p.dtype == f32 ? 6e-7 : p.dtype == f16 ? 5e-4 : 4e-3;
    for (std::size_t i = 0; i < exact.size(); ++i)
      EXPECT_LT(relative_error(found[i].to_vector<double>(), exact[i]), tolerance)
          << "result " << i;
    for (int run = 0; run < 3; ++run) {
      const std::vector<Tensor> again = compiled.run(data);
      for (std::size_t i = 0; i < exact.size(); ++i)
        EXPECT_TRUE(again[i].to_vector<double>() == found[i].to_vector<double>()) << "result " << i;
    }
  }
};

class GpuAttention : public AttentionTest, public testing::WithParamInterface<AttentionSetting> {};
INSTANTIATE_TEST_SUITE_P(
    , GpuAttention,
    testing::Values(AttentionSetting{"mma tiles", f16, 150, 333, 64, 56},
                    AttentionSetting{"mma tiles", bf16, 300, 333, 64, 56, true, 70},
                    AttentionSetting{"mma tiles", bf16, 260, 140, 8, 8, true, 1 << 20, false, 40},
                    AttentionSetting{"mma tiles", bf16, 131, 140, 128, 120, true, 1 << 20, true},
                    AttentionSetting{"mma tiles", bf16, 70, 75, 256, 184, true},
                    AttentionSetting{"parts", bf16, 40, 1100, 64, 56, true},
                    AttentionSetting{"parts", bf16, 3, 1100, 21, 7, true},
                    AttentionSetting{"mma tiles", f32, 77, 150, 32, 44, true, 90},
                    AttentionSetting{"parts", f16, 1, 9000, 32, 48},
                    AttentionSetting{"parts", f16, 1, 1100, 32, 48, true, 100},
                    AttentionSetting{"mma tiles", bf16, 30, 100, 64, 56, true, 1 << 20, true},
                    AttentionSetting{"128 x 64", bf16, 260, 140, 20, 12, true, 100, true, 60},
                    AttentionSetting{"mma tiles", f16, 131, 140, 128, 120, true, 1 << 20, true}),
    [](const auto& each) { return std::to_string(each.index); });

TEST_P(GpuAttention, AgreesWithPlainLoopsAndGivesTheSameBitsEachTime) { check(GetParam()); }

using F16AttentionGradient = AttentionTest;

// With so many keys, the weights too are below the range of f16.
TEST_F(F16AttentionGradient, IsAccurateWhateverTheSizeOfEachQuerysGradient) {
  for (const auto& [queries, keys] : {std::pair{150, 333}, {2, 100'000}}) {
    AttentionSetting setting = {"mma tiles", f16, queries, keys, 32, 48};
    for (const std::array<double, 3> sizes :
         {std::array{1e-25, 0.0, 1e-22}, {1e20, 1e25, 1.0}, {1e-3, 1e3, 1e-12}}) {
      setting.gradient_sizes = sizes;
      check(setting);
    }
  }
}

using OlderCardAttention = AttentionTest;

// The architecture is fixed by the first kernel, so these need a process of their own.
TEST_F(OlderCardAttention, RunsWithoutHoppersFeaturesAndIsExpandedBeforeAmpere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [this](const char* architecture, const char* method) {
    setenv("MURICEA_CUDA_ARCHITECTURE", architecture, 1);
    check({method, bf16, 131, 140, 64, 56, true, 100});
    std::exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(child("80", " mma tiles"), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(child("75", "expanded"), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace muricea::test
