// The product templates, launched directly, since the default choice would give most of these
// shapes to cuBLAS.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "muricea/backends/cuda/matmul/choice.h"
#include "muricea/backends/cuda/matmul/tensor_launches.h"
#include "muricea/backends/cuda/matmul_kernel.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/matmuls.h"

namespace muricea::test {
namespace {

using Launches = std::function<cuda::MatmulLaunches(const Matmul&)>;
using Floats = std::vector<float>;

class MatmulTemplates : public TargetTest {
 protected:
  Target target() const override { return Target::cuda; }

  struct Gpu {
    cuda::Context context{0};
    cuda::Modules modules{context};
  };
  static Gpu& gpu() {
    static auto* const started = new Gpu;
    return *started;
  }

  static cuda::MatmulLaunches split(const Matmul& product) {
    return cuda::split_launches(bare_stage(product), gpu().context.multiprocessors());
  }

  /// Each operand is `stored` transposed if its flag says so.
  Tensor multiply(const Launches& launches, const std::array<Tensor, 2>& stored,
                  bool turn_a = false, bool turn_b = false) {
    const auto turned = [](const Expr& x, bool turn) {
      return !turn ? x : x.shape().rank() == 2 ? transpose(x) : transpose(x, {0, 2, 1});
    };
    const Expr a = input("a", stored[0].dtype(), stored[0].shape());
    const Expr b = input("b", stored[1].dtype(), stored[1].shape());
    const Expr c = matmul(turned(a, turn_a), turned(b, turn_b));
    Counters counters;
    const auto kernel =
        cuda::matmul_kernel(launches(first_matmul(Graph({a, b}, {c}))), {gpu().modules, counters});

    const std::array on_gpu = {resident(stored[0]), resident(stored[1]),
                               evaluate(full(c.shape(), 77, c.dtype())),
                               evaluate(full({kernel->scratch_bytes() + 1}, 255, u8))};
    std::array<std::byte*, 4> addresses{};
    for (std::size_t i = 0; i < addresses.size(); ++i) {
      on_gpu.at(i).wait();
      addresses.at(i) = static_cast<std::byte*>(on_gpu.at(i).data());
    }
    kernel->run({std::span(addresses).first(2), std::span(addresses).subspan(2, 1), addresses[3]});
    const cuda::Context::Scope scope(gpu().context);
    gpu().context.synchronize();
    return on_gpu[2];
  }

  // Small integers, so that every method is exact.
  void check_layouts(const Launches& launches, DType dtype, const reference::Sizes& sizes) {
    const auto [batch, m, n, k] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
    std::mt19937_64 random(m);
    const Array a = reference::cast(random_array(i8, {batch, m, k}, Fill::indices, random), dtype);
    const Array b = reference::cast(random_array(i8, {batch, k, n}, Fill::indices, random), dtype);
    const Array expected = reference::matmul(a, b);
    const auto stored = [](const Array& x, bool turn) {
      return to_tensor(turn ? reference::transpose(x, {0, 2, 1}) : x);
    };
    for (const bool turn_a : {false, true}) {
      for (const bool turn_b : {false, true}) {
        EXPECT_TRUE(matches(
            multiply(launches, {stored(a, turn_a), stored(b, turn_b)}, turn_a, turn_b), expected))
            << dtype << Shape(sizes) << turn_a << turn_b;
      }
    }
  }
};

TEST_F(MatmulTemplates, PlainOnesAreRightForEachLayout) {
  const Blocking unbuffered = {.columns = 128, .depth = 4, .unroll = 2, .prefetch = false};
  for (const Blocking blocking : {Blocking{}, unbuffered}) {
    const Launches plain = [blocking](const Matmul& p) {
      return cuda::plain_launches(bare_stage(p), blocking);
    };
    check_layouts(plain, f32, {2, 132, 68, 20});
    check_layouts(plain, f32, {1, 67, 131, 19});
    check_layouts(plain, f32, {3, 1, 5, 1});
  }
}

TEST_F(MatmulTemplates, PlainOnesTakeEveryDtype) {
  const Launches usual = [](const Matmul& p) {
    return cuda::plain_launches(bare_stage(p), cuda::usual_blocking(p, 1));
  };
  for (const DType dtype : {boolean, i8, u32, i64, bf16, f64, c64, c128}) {
    check_layouts(usual, dtype, {2, 9, 68, 12});
  }
}

// On a card of 16 multiprocessors, the shapes take the largest tile, a middle one and the smallest.
TEST_F(MatmulTemplates, SlicedOnesAreRightForEachLayout) {
  const Launches sliced = [](const Matmul& p) { return cuda::sliced_launches(bare_stage(p), 16); };
  check_layouts(sliced, f32, {2, 36, 68, 516});
  check_layouts(sliced, f32, {1, 35, 47, 301});
  check_layouts(sliced, f32, {3, 1, 5, 1});
}

// The parameter is the architecture whose template runs.
class TensorTiles : public MatmulTemplates, public testing::WithParamInterface<int> {
 protected:
  void SetUp() override {
    MatmulTemplates::SetUp();
    if (IsSkipped() || HasFailure()) return;
    const int architecture = gpu().context.architecture();
    if (GetParam() == cuda::kHopper ? architecture != GetParam() : architecture < GetParam())
      GTEST_SKIP() << "not for this card";
  }

  // With so few multiprocessors, each block of the persistent kernel takes several tiles.
  static cuda::MatmulLaunches tiles(const Matmul& product) {
    return cuda::tensor_launches(bare_stage(product), GetParam(), 2);
  }
};

TEST_P(TensorTiles, AreRightForEachLayout) {
  check_layouts(tiles, bf16, {2, 136, 264, 456});
  check_layouts(tiles, bf16, {3, 8, 8, 8});
}

TEST_P(TensorTiles, RepackWhatTheyCannotReadInPlace) {
  check_layouts(tiles, f16, {2, 131, 67, 75});
  check_layouts(tiles, i8, {1, 144, 48, 272});
}

INSTANTIATE_TEST_SUITE_P(Sm, TensorTiles, testing::Values(80, cuda::kHopper),
                         testing::PrintToStringParamName());

class SplitMatmuls : public MatmulTemplates {
 protected:
  void SetUp() override {
    MatmulTemplates::SetUp();
    if (!IsSkipped() && !HasFailure() && gpu().context.architecture() != 90)
      GTEST_SKIP() << "not sm_90";
  }

  using Draw = std::function<float(std::int64_t line, std::int64_t i)>;

  struct Errors {
    double split = 0;
    double sequential = 0;
  };

  // Checks each result against the bound, and returns the RMS errors relative to |A||B|.
  Errors check_bound(std::int64_t side, std::int64_t k, const Draw& of_a, const Draw& of_b) {
    Floats a(side * k);
    Floats b(side * k);
    for (std::int64_t i = 0; i < side * k; ++i) {
      a[i] = of_a(i / k, i % k);
      b[i] = of_b(i / k, i % k);
    }
    const Floats c =
        multiply(split, {tensor<float>({side, k}, a), tensor<float>({side, k}, b)}, false, true)
            .to_vector<float>();
    Errors squares;
    for (std::int64_t at = 0; at < side * side; ++at) {
      const float* row = &a[at / side * k];
      const float* column = &b[at % side * k];
      double exact = 0;
      double size = 0;
      float sequential = 0;
      for (std::int64_t i = 0; i < k; ++i) {
        const double term = double{row[i]} * column[i];
        exact += term;
        size += term < 0 ? -term : term;
        sequential += row[i] * column[i];
      }
      if (!std::isfinite(exact)) {
        EXPECT_EQ(std::to_string(std::isnan(exact) ? NAN : exact),
                  std::to_string(std::isnan(c[at]) ? NAN : c[at]));
        continue;
      }
      if (!(std::abs(c[at] - exact) <= static_cast<double>(k) * (0x1p-24 * size + 0x1p-149))) {
        ADD_FAILURE() << "element " << at << " is " << c[at] << ", not " << exact
                      << ", at k = " << k;
        break;
      }
      squares.split += std::pow((c[at] - exact) / size, 2);
      squares.sequential += std::pow((sequential - exact) / size, 2);
    }
    return {std::sqrt(squares.split), std::sqrt(squares.sequential)};
  }

  float gaussian() { return std::normal_distribution<float>()(random); }
  float fraction() { return std::uniform_real_distribution<float>()(random); }

  std::mt19937 random{1};
};

TEST_F(SplitMatmuls, AreRightForEachLayout) {
  check_layouts(split, f32, {2, 8, 132, 260});
  check_layouts(split, f32, {1, 131, 5, 257});
}

TEST_F(SplitMatmuls, AreMoreAccurateThanALoopOnDenseData) {
  const Draw normal = [this](auto, auto) { return gaussian(); };
  const Draw positive = [this](auto, auto) { return fraction(); };
  const Draw scaled = [this](auto line, auto) {
    return gaussian() * std::pow(10.0F, static_cast<float>(line % 7 * 10 - 30));
  };
  const Draw wide = [this](auto, auto) {
    return std::copysign(std::exp2(24 * fraction()), gaussian());
  };
  const Draw alternating = [this](auto, auto i) {
    return (1 + fraction() / 1024) * (i % 2 == 0 ? 1.0F : -1.0F);
  };
  const std::vector<std::pair<Draw, Draw>> kinds = {{normal, normal},
                                                    {positive, positive},
                                                    {scaled, normal},
                                                    {wide, wide},
                                                    {alternating, positive}};
  for (const std::int64_t k : {256, 1000, 65536}) {
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      const Errors errors =
          check_bound(k > 1000 ? 14 : 70, k, kinds[kind].first, kinds[kind].second);
      EXPECT_LE(errors.split, errors.sequential) << "kind " << kind << ", k = " << k;
    }
  }
}

// A line's largest element meets only zeros, so the result rests on the small ones.
TEST_F(SplitMatmuls, KeepTheirBoundAtAnyRangeWithinALine) {
  for (int range = 10; range <= 44; ++range) {
    for (const int other_range : {0, range}) {
      const auto lopsided = [this](int large_at, int bits) {
        return [this, large_at, bits](auto, auto i) {
          return i == large_at ? 1.0F : i < 2 || i % 16 > 2 ? 0 : std::ldexp(1 + fraction(), -bits);
        };
      };
      check_bound(12, 256, lopsided(0, range), lopsided(1, other_range));
    }
  }
}

TEST_F(SplitMatmuls, KeepTheirBoundAtTheEndsOfTheRange) {
  for (const auto& [a, b] : std::vector<std::pair<int, int>>{
           {120, -110}, {-70, -70}, {-140, 100}, {-111, 0}, {56, 56}}) {
    check_bound(
        12, 300, [&, a = a](auto, auto) { return std::ldexp(gaussian(), a); },
        [&, b = b](auto, auto) { return std::ldexp(gaussian(), b); });
  }
}

TEST_F(SplitMatmuls, PutNanAndInfinityWhereALoopDoes) {
  check_bound(
      260, 256, [this](auto line, auto i) { return line == 5 && i == 9 ? INFINITY : gaussian(); },
      [this](auto line, auto i) {
        return i != 9 ? gaussian() : line == 259 ? NAN : line == 7 ? 0 : gaussian();
      });
}

TEST_F(SplitMatmuls, OfIntegersAreExact) {
  const auto up_to = [this](int largest) {
    return [this, largest](auto, auto) {
      return static_cast<float>(std::uniform_int_distribution(0, largest)(random));
    };
  };
  EXPECT_EQ(check_bound(40, 256, up_to(2048), up_to(31)).split, 0);
}

// A costly epilogue runs as a loop over a thread's rows. The infinity leaves one row of tiles to
// the plain template.
TEST_F(SplitMatmuls, GiveEachResultToACostlyEpilogue) {
  const Random rng(5);
  const Expr drawn = normal(rng, {2100, 512});
  const Expr is_first = reshape(arange(2100L * 512) < 1, {2100, 512});
  const Expr a = evaluate(where(is_first, INFINITY, drawn));
  const Expr b = evaluate(normal(rng, {512, 1902}) / 32);
  const Expr bias = evaluate(normal(rng, {1902}));
  for (const Options& options : {Options{}, Options{.blocking = cuda::kLargeBlocks}}) {
    const Expr sums = machine(Graph({}, {matmul(a, b)}), options).run()[0];
    const Machine merged = machine(Graph({}, {tanh(matmul(a, b) + bias)}), options);
    EXPECT_TRUE(contains(merged.explain(), options.blocking ? "tiles of" : "split f32"));
    EXPECT_EQ(values(sum(not_equal(merged.run()[0], tanh(sums + bias)))), Doubles{0});
    EXPECT_EQ(merged.stats().kernels, options.blocking ? 1 : 4);
  }
}

TEST_F(SplitMatmuls, AreTheDefaultForALargeProductAndBeatCublasForAccuracy) {
  const Random rng(3);
  const Expr a = evaluate(normal(rng, {4096, 4096}));
  const Expr b = evaluate(normal(rng, {4096, 4096}));
  const Graph error({}, {norm(matmul(a, b) - matmul(cast(a, f64), cast(b, f64)))});
  const Machine usual = machine(error);
  const Machine ieee = machine(error, {.precision = Precision::ieee});
  EXPECT_TRUE(contains(usual.explain(), "split f32"));
  EXPECT_FALSE(contains(ieee.explain(), "split f32"));
  const auto first = usual.run()[0].item<double>();
  EXPECT_LT(first, ieee.run()[0].item<double>() / 4);
  for (int replay = 0; replay < 2; ++replay) EXPECT_EQ(usual.run()[0].item<double>(), first);
}

}  // namespace
}  // namespace muricea::test
