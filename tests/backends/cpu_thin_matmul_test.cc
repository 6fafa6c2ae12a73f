// The CPU's matmuls of few rows. The reference multiplies weights that were computed op by op, and
// the sums stay in f32, so a weight that is rounded differently shows.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <sstream>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// Its arrays are Variables, so that no work on them is done by the compiler.
class WeightMaker {
 public:
  Expr floats(DType dtype, const Shape& shape) {
    return Variable(
        to_tensor(random_array(dtype, {shape.begin(), shape.end()}, Fill::moderate, random_)));
  }
  Expr bits(DType dtype, const Shape& shape) {
    std::vector<std::uint64_t> words(shape.count());
    std::ranges::generate(words, std::ref(random_));
    return Variable(tensor(dtype, shape, static_cast<const void*>(words.data()), shape.count()));
  }
  Expr quantized(DType dtype, const Shape& shape, int bits, std::int64_t group) {
    return nn::quantize(eval(floats(dtype, shape)), {.bits = bits, .group = group});
  }

 private:
  std::mt19937_64 random_{2};
};

struct WeightFormat {
  /// Makes a matrix, whose lines serve as columns in one test and as rows in another.
  Expr (*make)(WeightMaker& make);
  bool is_streamed = true;
  bool is_tabulated = false;
};

Expr nibbles_of(const Expr& packed, std::int64_t count, DType shifts) {
  return expand_dims(packed, -1) >> arange(0, 4 * count, 4, shifts) & 15;
}

std::map<std::string, WeightFormat> plain_and_own_formats() {
  using M = WeightMaker;
  return {
      {"F32OfOddSizes", {[](M& make) { return make.floats(f32, {67, 283}); }}},
      {"F16OfOddSizes", {[](M& make) { return make.floats(f16, {130, 111}); }}},
      {"Bf16OfLongLines", {[](M& make) { return make.floats(bf16, {35, 4203}); }}},
      {"Bf16OfManyLines", {[](M& make) { return make.floats(bf16, {2051, 104}); }}},
      {"UnalignedSlice", {[](M& make) { return slice(make.floats(bf16, {64, 133}), 1, 1, 129); }}},
      {"CastFromF32", {[](M& make) { return cast(make.floats(f32, {70, 100}), bf16); }}},
      {"EightBits", {[](M& make) { return make.quantized(bf16, {71, 288}, 8, 32); }}},
      {"EightBitsInOddGroups", {[](M& make) { return make.quantized(f16, {50, 147}, 8, 21); }}},
      {"FourBits", {[](M& make) { return make.quantized(bf16, {71, 288}, 4, 32); }}},
      {"FourBitsInF32", {[](M& make) { return make.quantized(f32, {33, 256}, 4, 128); }}},
      {"FourBitsInShortGroups", {[](M& make) { return make.quantized(bf16, {41, 176}, 4, 16); }}},
      {"FourBitsInWholeLines", {[](M& make) { return make.quantized(bf16, {34, 600}, 4, 600); }}},
      {"FourBitsInTinyGroups",
       {[](M& make) { return make.quantized(bf16, {41, 120}, 4, 6); }, false}},
  };
}

std::map<std::string, WeightFormat> other_formats() {
  using M = WeightMaker;
  return {
      {"NeighbouringNibblesWithOffsets", {[](M& make) {
         const Expr codes = cast(nibbles_of(make.bits(u8, {45, 3, 32}), 2, u8), bf16);
         return reshape(codes * make.floats(bf16, {45, 3, 1, 1}) + make.floats(bf16, {45, 3, 1, 1}),
                        {45, 192});
       }}},
      {"NibblesOfWords", {[](M& make) {
         const Expr codes = cast(nibbles_of(make.bits(u32, {45, 5, 4}), 8, u32), f32) - 8;
         return reshape(cast(codes * make.floats(f16, {45, 5, 1, 1}), bf16), {45, 160});
       }}},
      {"NibblesOfWordsAcrossLines", {[](M& make) {
         const Expr words = make.bits(i32, {3, 2, 1, 100});
         const Expr codes = words >> reshape(arange(0, 32, 4), {8, 1}) & 15;
         return reshape((cast(codes, f16) - 8) * make.floats(f16, {3, 1, 1, 100}), {48, 100});
       }}},
      {"ConcatenatedNibbles", {[](M& make) {
         const Expr packed = make.bits(i8, {48, 8, 16});
         const Expr scales = make.floats(bf16, {48, 8, 1});
         const auto half = [&](const Expr& codes) { return cast(codes, bf16) * scales; };
         return reshape(concat({half(packed << 4 >> 4), half(packed >> 4)}, 2), {48, 256});
       }}},
      {"CodesOfATable", {[](M& make) {
         const Expr codes = cast(nibbles_of(make.bits(u8, {40, 2, 32}), 2, u8), i32);
         return reshape(take(make.floats(bf16, {16}), codes, 0) * make.floats(bf16, {40, 2, 1, 1}),
                        {40, 128});
       }}},
      {"ScalesOfSquareBlocks", {[](M& make) {
         return reshape(cast(make.bits(i8, {3, 18, 4, 32}), f32) * make.floats(f32, {3, 1, 4, 1}),
                        {54, 128});
       }}},
      {"SignsAndARectifier", {[](M& make) {
         const Expr scales = make.floats(bf16, {66, 1});
         return relu(where(make.bits(i8, {66, 72}) < 0, make.floats(bf16, {66, 1}), scales) *
                     make.floats(bf16, {72}));
       }}},
      {"ASlowFunction", {[](M& make) { return tanh(make.floats(f32, {66, 72})); }, false}},
  };
}

// These have enough weights for a table, and all but the last two have the form for one.
std::map<std::string, WeightFormat> large_formats() {
  using M = WeightMaker;
  static const auto of_halves = [](M& make, const auto& first, const auto& second) {
    const Expr packed = make.bits(u8, {131, 8, 32, 1});
    const Expr scales = make.floats(f16, {131, 8, 1, 1});
    const auto scaled = [&](const Expr& codes) { return cast(cast(codes, f32) * scales, bf16); };
    return reshape(concat({scaled(first(packed)), scaled(second(packed))}, 3), {131, 512});
  };
  static const auto low = [](const Expr& packed) { return packed & 15; };
  static const auto high = [](const Expr& packed) { return packed >> 4; };
  std::map<std::string, WeightFormat> formats = {
      {"ManyOfFourBits", {[](M& make) { return make.quantized(bf16, {229, 288}, 4, 32); }}},
      {"ManyOfFourBitsInF16", {[](M& make) { return make.quantized(f16, {171, 384}, 4, 128); }}},
      {"ManyInWholeLines", {[](M& make) { return make.quantized(bf16, {69, 992}, 4, 992); }}},
      {"ManyWithTheHighHalfFirst", {[](M& make) { return of_halves(make, high, low); }}},
      {"ManyForRowsOfF32",
       {[](M& make) { return cast(make.quantized(bf16, {229, 288}, 4, 32), f32); }}},
      {"ManyFromACodebook", {[](M& make) {
         const Expr codes = cast(nibbles_of(make.bits(u8, {131, 8, 32}), 2, u8), i32);
         const Expr entries = take(eval(make.floats(f32, {16})), codes, 0);
         return reshape(cast(entries * make.floats(f16, {131, 8, 1, 1}), bf16), {131, 512});
       }}},
      {"UnfitByUnlikeHalves", {[](M& make) {
         return of_halves(make, low, [](const Expr& packed) { return (packed >> 4) + 1; });
       }}},
      {"UnfitByHalvesThatMix", {[](M& make) {
         return of_halves(make, low,
                          [](const Expr& packed) { return (packed >> 4 ^ packed) & 15; });
       }}},
  };
  for (auto& [name, format] : formats) format.is_tabulated = !name.starts_with("Unfit");
  return formats;
}

const std::map<std::string, WeightFormat>& weight_formats() {
  static const auto kFormats = [] {
    auto all = plain_and_own_formats();
    all.merge(other_formats());
    all.merge(large_formats());
    return all;
  }();
  return kFormats;
}

Strings weight_format_names() {
  Strings names;
  names.reserve(weight_formats().size());
  for (const auto& [name, format] : weight_formats()) names.push_back(name);
  return names;
}

Expr f32_sums(const Expr& x, const Expr& weights) {
  return matmul(cast(x, f32), cast(weights, f32));
}

double largest_in(const Tensor& x) {
  double largest = 0;
  for (const double each : x.to_vector<double>()) largest = std::max(largest, std::abs(each));
  return largest;
}

using CpuWeightFormats = OnTargetsByName;

TEST_P(CpuWeightFormats, AgreeWithTheReferenceWithAnyNumberOfThreads) {
  WeightMaker make;
  const WeightFormat& format = weight_formats().at(name());
  const Expr lines = format.make(make);
  const Tensor stored = machine(Graph({}, {cast(lines, f32)}), {}, /*fuse=*/false).run()[0];
  for (const bool are_columns : {true, false}) {
    const Expr weights = are_columns ? transpose(lines) : lines;
    const Array exact =
        are_columns ? reference::transpose(to_array(stored), {1, 0}) : to_array(stored);
    for (const std::int64_t rows : {1, 3, 13}) {
      SCOPED_TRACE(testing::Message() << rows << " rows, columns " << are_columns);
      const Tensor given = eval(make.floats(lines.dtype(), {rows, weights.shape()[0]}));
      const Expr x = input("x", given.dtype(), given.shape());
      const Graph graph({x}, {f32_sums(x, weights)});
      const Machine alone = machine(graph, {.threads = 1});
      const Tensor sums = alone.run({given})[0];
      EXPECT_TRUE(matches(sums, reference::matmul(to_array(eval(cast(given, f32))), exact),
                          {.ulps = 16, .scale = largest_in(sums)}));
      EXPECT_EQ(machine(graph, {.threads = 3}).run({given})[0].to_vector<float>(),
                sums.to_vector<float>());
      const bool streams = format.is_streamed && contains(alone.explain(), "(avx");
      if (!streams && rows > 1) continue;
      EXPECT_EQ(alone.stats().kernels, 1) << alone.explain();
      EXPECT_TRUE(contains(alone.explain(), streams ? "streamed weights" : "weights in blocks"));
      EXPECT_EQ(bool{contains(alone.explain(), "from a table")}, streams && format.is_tabulated);
    }
  }
}

TEST_P(CpuWeightFormats, GiveTheBitsOfStoredWeightsForManyRows) {
  WeightMaker make;
  const Expr lines = weight_formats().at(name()).make(make);
  const Tensor stored = machine(Graph({}, {lines}), {}, /*fuse=*/false).run()[0];
  const Tensor given = eval(make.floats(lines.dtype(), {70, lines.shape()[1]}));
  const Expr x = input("x", given.dtype(), given.shape());
  // Weights of [inputs, outputs] are packed by the plain GEMM, which other tests check.
  const Tensor rows = eval(transpose(Expr(stored)));
  const Tensor expected = machine(Graph({x}, {f32_sums(x, rows)})).run({given})[0];
  for (const int threads : {1, 3}) {
    const Machine layer =
        machine(Graph({x}, {f32_sums(x, transpose(lines))}), {.threads = threads});
    EXPECT_EQ(layer.run({given})[0].to_vector<float>(), expected.to_vector<float>())
        << layer.explain();
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuWeightFormats,
                         testing::Combine(testing::Values(Target::cpu, Target::cpu_baseline,
                                                          Target::cpu_avx2),
                                          testing::ValuesIn(weight_format_names())),
                         OnTargetsByName::label);

MURICEA_TEST_ON(CpuThinMatmuls, Target::cpu, Target::cpu_baseline, Target::cpu_avx2);

float nearest_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

// Each row of an identity picks one weight of each column.
TEST_P(CpuThinMatmuls, RoundEachWeightToTheNearestEven) {
  constexpr std::int64_t kColumns = 1024;
  constexpr std::int64_t kTerms = 32;
  std::vector<std::int8_t> integers(kColumns * kTerms);
  std::vector<float> scales(kColumns);
  std::vector<float> wide(integers.size());
  for (std::uint32_t i = 0; i < integers.size(); ++i) {
    integers[i] = static_cast<std::int8_t>(i);
    scales[i / kTerms] = std::bit_cast<float>(0x3c000000 + (i / 256 << 16));
    // These lie about a tie, and about the next bf16.
    wide[i] = std::bit_cast<float>(0x3f800000 + (i / 128 << 15) + i % 128 - 64);
  }
  const Expr x = input("x", bf16, {1, kTerms});
  const Expr quantized = cast(tensor<std::int8_t>({kColumns, kTerms}, integers), bf16) *
                         eval(cast(tensor<float>({kColumns, 1}, scales), bf16));
  const Expr narrowed = cast(Variable(tensor<float>({kColumns, kTerms}, wide)), bf16);
  const Machine picking =
      machine(Graph({x}, {f32_sums(x, transpose(quantized)), f32_sums(x, transpose(narrowed))}));
  for (std::int64_t term = 0; term < kTerms; ++term) {
    const auto picked = picking.run({eval(slice(eye(kTerms, bf16), 0, term, term + 1))});
    std::vector<float> products(kColumns);
    std::vector<float> casts(kColumns);
    for (std::int64_t i = 0; i < kColumns; ++i) {
      products[i] = nearest_bf16(integers[i * kTerms + term] * scales[i]);
      casts[i] = nearest_bf16(wide[i * kTerms + term]);
    }
    ASSERT_EQ(picked[0].to_vector<float>(), products) << term;
    ASSERT_EQ(picked[1].to_vector<float>(), casts) << term;
  }
}

TEST_P(CpuThinMatmuls, KeepHugeWeightsAndInfinitiesAndNaN) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Doubles scales(128, 1);
  std::ranges::copy(Doubles{0x1p111, 0x1p120, -0x1p127, kInfinity, std::nan(""), 0x1p-133},
                    scales.begin() + 60);
  const Expr weights =
      cast(eval(full({128, 37}, 3, i8)), bf16) * eval(cast(tensor<double>({128, 1}, scales), bf16));
  const Expr x = input("x", bf16, {3, 37});
  const Doubles factors = {0.125, 0, -kInfinity};
  const Tensor given = eval(cast(broadcast_to(tensor<double>({3, 1}, factors), {3, 37}), bf16));
  Doubles expected;
  expected.reserve(factors.size() * scales.size());
  for (const double factor : factors) {
    for (const double scale : scales)
      expected.push_back(37 * factor * (scale == -0x1p127 ? -kInfinity : 3 * scale));
  }
  EXPECT_TRUE(matches(machine(Graph({x}, {f32_sums(x, transpose(weights))})).run({given})[0],
                      to_array(eval(cast(tensor<double>({3, 128}, expected), f32)))));
}

TEST_P(CpuThinMatmuls, RefuseACodeBeyondItsTable) {
  const Expr codes = input("codes", u8, {64, 64});
  const Expr weights = take(eval(arange(12, f32)), cast(codes & 15, i32), 0);
  const Machine product = machine(Graph({codes}, {nn::linear(eval(ones({1, 64})), weights)}));
  EXPECT_EQ(product.run({eval(full({64, 64}, 11, u8))})[0].to_vector<double>(), Doubles(64, 704));
  EXPECT_ERROR(IndexError, "12", product.run({eval(full({64, 64}, 12, u8))}));
}

TEST_P(CpuThinMatmuls, SeeAVariableThatHasChanged) {
  for (const std::int64_t rows : {1, 40}) {
    const Variable weights(full({64, 96}, 1, bf16), "weights");
    const Machine layer = machine(Graph({}, {nn::linear(eval(ones({rows, 96}, bf16)), weights)}));
    const auto expect_sums = [&](double weight) {
      EXPECT_EQ(layer.run()[0].to_vector<double>(), Doubles(rows * 64, 96 * weight));
    };
    const auto file = scratch_folder() / "weights.safetensors";
    expect_sums(1);
    Checkpoint({weights}).save(file);
    weights.assign(eval(full({64, 96}, 2, bf16)));
    expect_sums(2);
    machine(Graph({}, {}, {{weights, weights + 1}})).run();
    expect_sums(3);
    Checkpoint({weights}).load(file);
    expect_sums(1);
  }
}

TEST(CpuThinMatmul, NeverStoresQuantisedWeightsForAPrompt) {
  WeightMaker make;
  const Expr x = input("x", bf16, {40, 512});
  for (const int bits : {8, 4}) {
    const Expr up = slice(make.quantized(bf16, {2112, 512}, bits, 32), 0, 64, INT64_MAX);
    const Expr down = make.quantized(bf16, {512, 2048}, bits, 32);
    const Machine block(Graph({x}, {x + nn::linear(relu(nn::linear(x, up)), down)}),
                        {.placement = Placement::cpu, .threads = 1});
    if (!contains(block.explain(), "(avx")) GTEST_SKIP() << "there are no native loops";
    EXPECT_TRUE(contains(block.explain(), "transposed GEMM, unpacking"));
    EXPECT_LT(MachineState::of(block).executor.plan()->memory.host.arena_bytes,
              byte_size(bf16, up.shape()))
        << block.explain();
  }
}

TEST(CpuThinMatmul, UnpacksWeightsThatAreSharedSlicedCastOrInWords) {
  WeightMaker make;
  const Expr q = make.quantized(bf16, {512, 512}, 4, 32);
  const Expr words = reshape(cast(nibbles_of(make.bits(u32, {512, 64}), 8, u32), f32), {512, 512});
  const Expr x = make.floats(bf16, {1, 512});
  const Expr wide = make.floats(f32, {1, 512});
  const Exprs programs = {nn::linear(x, q) + nn::linear(x * x, q),
                          nn::linear(x, slice(q, 0, 128, 320)),
                          nn::linear(wide, slice(q, 0, 511 - 40, 511)), nn::linear(wide, q),
                          nn::linear(wide, words * make.floats(f32, {512, 1}))};
  for (const Expr& y : programs) {
    const Graph graph({}, {y});
    const Machine fused(graph, {.placement = Placement::cpu});
    std::istringstream plan(fused.explain());
    for (std::string line; std::getline(plan, line);) {
      EXPECT_TRUE(contains(line, "matmul") ||
                  !(contains(line, "right_shift") || contains(line, "broadcast")))
          << line;
    }
    const Tensor apart =
        MachineState::make(graph, {.placement = Placement::cpu}, {.fuse = false}).run({})[0];
    EXPECT_TRUE(matches(fused.run({})[0], to_array(apart),
                        {.ulps = 2, .scale = y.dtype() == f32 ? 1e4 : 100}));
  }
}

}  // namespace
}  // namespace muricea::test
