// Matmuls of few rows: which instructions become one kernel, and that it computes what they do.
#include <cmath>
#include <map>

#include "muricea/api/machine_state.h"
#include "muricea/backends/cuda/jit/nvrtc.h"
#include "muricea/backends/cuda/thin_matmul/launch.h"
#include "muricea/compiler/planning/merge_matmuls.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// Makes a graph's inputs, with random values for them.
class ThinOperands {
 public:
  Expr floats(DType dtype, const Shape& shape) {
    return given(
        to_tensor(random_array(dtype, {shape.begin(), shape.end()}, Fill::moderate, random_)));
  }
  Expr bytes(DType dtype, const Shape& shape) {
    std::vector<std::uint8_t> values(shape.count());
    for (std::uint8_t& value : values) value = static_cast<std::uint8_t>(random_());
    return given(tensor(dtype, shape, values.data(), shape.count()));
  }
  Expr quantized(DType dtype, const Shape& shape, int bits, std::int64_t group = 32) {
    return nn::quantize(
        to_tensor(random_array(dtype, {shape.begin(), shape.end()}, Fill::moderate, random_)),
        {.bits = bits, .group = group});
  }
  Expr given(const Tensor& value) {
    values.push_back(value);
    return inputs.emplace_back(
        input("x" + std::to_string(inputs.size()), value.dtype(), value.shape()));
  }

  Exprs inputs;
  std::vector<Tensor> values;

 private:
  std::mt19937_64 random_{1};
};

Expr by_rms(const Expr& x, const Expr& gain) {
  const Expr wide = cast(x, f32);
  return cast(wide * rsqrt(mean(square(wide), -1, true)), x.dtype()) * gain;
}

// Rotates the halves of each head of [rows, heads, 32], by a table of angles.
Expr turned(const Expr& x, const Expr& cosines, const Expr& sines) {
  const Expr pairs = reshape(x, {x.shape()[0], -1, 2, 16});
  return pairs * cosines + flip(pairs, 2) * sines;
}

struct ThinCase {
  /// The launches of the whole graph, of which one is the ThinMatmul.
  std::size_t kernels;
  Exprs (*build)(ThinOperands& make);
};

using ThinCases = std::map<std::string, ThinCase>;

ThinCases cases_of_layers() {
  return {
      {"ColumnsThatFillNoTile",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {nn::linear(make.floats(bf16, {1, 608}), make.floats(bf16, {1003, 608}))};
        }}},
      {"ManyColumnsAndThirteenRowsWithABias",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {nn::linear(make.floats(f16, {13, 64}), make.floats(f16, {40'001, 64}),
                             make.floats(f16, {40'001}))};
        }}},
      {"ResidualNormAndGate",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr x = make.floats(bf16, {3, 576}) + make.floats(bf16, {3, 576});
          const Expr both =
              nn::linear(by_rms(x, make.floats(bf16, {576})), make.floats(bf16, {400, 576}));
          const Exprs halves = split(both, 2, -1);
          return {nn::silu(halves[0]) * halves[1], x};
        }}},
      {"GateOfTwoMatricesAtFourBits",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr x = by_rms(make.floats(bf16, {7, 1152}), make.floats(bf16, {1152}));
          return {nn::silu(nn::linear(x, make.quantized(bf16, {72, 1152}, 4))) *
                  nn::linear(x, make.quantized(bf16, {72, 1152}, 4))};
        }}},
      {"ThreeMatricesWithRotations",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr x = by_rms(make.floats(f16, {2, 192}), make.floats(f16, {192}));
          const Expr cosines = make.floats(f16, {2, 1, 1, 16});
          const Expr sines = make.floats(f16, {2, 1, 2, 16});
          return {turned(nn::linear(x, make.quantized(f16, {192, 192}, 8)), cosines, sines),
                  turned(nn::linear(x, make.quantized(f16, {64, 192}, 4, 64)), cosines, sines),
                  nn::linear(x, make.floats(f16, {64, 192}))};
        }}},
      {"RotationOfNeighbours",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr y = nn::linear(make.floats(bf16, {2, 64}), make.floats(bf16, {96, 64}));
          const Exprs pairs = split(reshape(y, {2, 48, 2}), 2, -1);
          return {concat({pairs[0] - pairs[1], pairs[0] + pairs[1]}, -1)};
        }}},
      {"ResultThatIsAlsoReadLater",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr all = nn::linear(make.floats(bf16, {5, 128}), make.floats(bf16, {160, 128}));
          return {
              turned(slice(all, 1, 32, 96), make.floats(bf16, {16}), make.floats(bf16, {2, 16})),
              all};
        }}},
  };
}

ThinCases cases_of_formats_and_layouts() {
  return {
      {"HalfWeightsForF32Rows",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr x = relu(make.floats(f32, {7, 320}));
          return {make.floats(f32, {7, 100}) +
                  nn::linear(x, cast(make.floats(bf16, {100, 320}), f32))};
        }}},
      {"MatrixTimesVectorFromATable",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr packed = make.bytes(u8, {90, 128, 1});
          const Expr codes = cast(packed >> arange(0, 8, 4, u8) & 15, i32);
          const Expr weights = reshape(take(make.floats(f32, {16}), codes, 0), {90, 256});
          return {matmul(weights * make.floats(f32, {90, 1}), make.floats(f32, {256}))};
        }}},
      {"ConcatenatedNibblesWithOffsets",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr packed = make.bytes(u8, {48, 8, 16});
          const Expr scales = make.floats(f16, {48, 8, 1});
          const Expr offsets = make.floats(f16, {48, 8, 1});
          const auto half = [&](const Expr& codes) { return cast(codes, f16) * scales + offsets; };
          const Expr weights = concat({half(packed & 15), half(packed >> 4)}, 2);
          return {nn::linear(make.floats(f16, {4, 256}), reshape(weights, {48, 256}))};
        }}},
      {"WeightsByRowsWithAGate",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr x = by_rms(make.floats(bf16, {3, 200}), make.floats(bf16, {200}));
          const Exprs halves = split(matmul(x, make.floats(bf16, {200, 8720})), 2, -1);
          return {sigmoid(halves[0]) * halves[1]};
        }}},
      {"BytesByRowsWithAScaleForEachColumn",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr weights = cast(make.bytes(i8, {136, 52}), f32) * make.floats(f32, {52});
          return {matmul(make.floats(f32, {8, 136}), weights)};
        }}},
      {"NibblesOfWords",
       {1,
        [](ThinOperands& make) -> Exprs {
          const Expr words =
              make.given(eval(cast(randint(Random(1), {512, 16, 4, 1}, 0, UINT32_MAX), u32)));
          const Expr codes = cast(words >> arange(0, 32, 4, u32) & 15, f32);
          const Expr weights = (codes - 8) * make.floats(f32, {512, 16, 1, 1});
          return {nn::linear(make.floats(f32, {1, 512}), reshape(weights, {512, 512}))};
        }}},
      {"SliceOfQuantizedHalvesForF32Rows",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {nn::linear(make.floats(f32, {2, 256}),
                             slice(make.quantized(bf16, {192, 256}, 4), 0, 64, 128))};
        }}},
      {"UnalignedSlices",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {nn::linear(slice(make.floats(bf16, {2, 131}), 1, 3, 131),
                             slice(make.floats(bf16, {64, 133}), 1, 1, 129))};
        }}},
      {"RowsThatSharedMemoryCannotHold",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {
              nn::linear(make.floats(bf16, {15, 8192}), cast(make.bytes(i8, {256, 8192}), bf16))};
        }}},
      {"MoreRowsThanPlainWeightsTake",
       {1,
        [](ThinOperands& make) -> Exprs {
          return {nn::linear(make.floats(bf16, {27, 512}), make.quantized(bf16, {136, 512}, 8))};
        }}},
      {"NormThatIsTooLargeToRepeat",
       {2,
        [](ThinOperands& make) -> Exprs {
          const Expr x = by_rms(make.floats(bf16, {16, 2048}), make.floats(bf16, {2048}));
          return {nn::linear(x, make.quantized(bf16, {64, 2048}, 8))};
        }}},
  };
}

const ThinCases& thin_cases() {
  static const ThinCases kCases = [] {
    ThinCases all = cases_of_layers();
    all.merge(cases_of_formats_and_layouts());
    return all;
  }();
  return kCases;
}

Strings thin_case_names() {
  Strings names;
  names.reserve(thin_cases().size());
  for (const auto& [name, each] : thin_cases()) names.push_back(name);
  return names;
}

// The kernels that a card would run the graph by: a source for each ThinMatmul, and "" for others.
Strings thin_sources(const Graph& graph, int architecture) {
  const auto layout_of = [=](const ThinMatmul& thin) {
    return cuda::thin_layout(thin, architecture, /*multiprocessors=*/132);
  };
  const Machine machine(graph, {.placement = Placement::cpu});
  const Program& program = *MachineState::of(machine).lowered.program;
  const MatmulMerger merger(program);
  Strings sources;
  for (std::size_t i = 0; i < program.instructions.size();) {
    const auto merged = merger.merge_thin(i, program.instructions.size(), [&](const auto& thin) {
      return layout_of(thin).has_value();
    });
    i += merged ? merged->count : 1;
    std::string& source = sources.emplace_back();
    if (!merged) continue;
    const auto& thin = std::get<ThinMatmul>(merged->instruction.operation);
    source = cuda::thin_launch(thin, layout_of(thin).value()).launches[0].source;
  }
  return sources;
}

void expect_builds(const std::string& source, int architecture) {
  EXPECT_NO_THROW(cuda::build_kernel(source, architecture, cuda::DiskCache(cuda::cache_folder())))
      << source;
}

using ThinKernels = testing::TestWithParam<std::string>;

TEST_P(ThinKernels, AreMergedAndCompile) {
  ThinOperands make;
  const Exprs outputs = thin_cases().at(GetParam()).build(make);
  const Strings sources = thin_sources(Graph(make.inputs, outputs), 90);
  ASSERT_EQ(sources.size(), thin_cases().at(GetParam()).kernels);
  ASSERT_FALSE(sources.back().empty());
  expect_builds(sources.back(), 90);
}

INSTANTIATE_TEST_SUITE_P(, ThinKernels, testing::ValuesIn(thin_case_names()),
                         [](const auto& each) { return each.param; });

TEST(ThinMatmul, CompilesForOlderCards) {
  ThinOperands make;
  const Exprs outputs = thin_cases().at("GateOfTwoMatricesAtFourBits").build(make);
  for (const int architecture : {75, 80})
    expect_builds(thin_sources(Graph(make.inputs, outputs), architecture).at(0), architecture);
}

TEST(ThinMatmul, ComputesNoWeightsThatAreAlsoStored) {
  ThinOperands make;
  const Expr weights = make.floats(bf16, {64, 128}) * 2;
  const Exprs outputs = {nn::linear(make.floats(bf16, {1, 128}), weights), weights};
  const Strings sources = thin_sources(Graph(make.inputs, outputs), 90);
  ASSERT_EQ(sources.size(), 2);
  EXPECT_EQ(sources[0], "");
}

TEST(ThinMatmul, TakesNoEpilogueThatReadsAResultTwice) {
  ThinOperands make;
  const Expr y = nn::linear(make.floats(bf16, {1, 128}), make.floats(bf16, {64, 128}));
  const Strings sources = thin_sources(Graph(make.inputs, {y + flip(y, 1)}), 90);
  ASSERT_EQ(sources.size(), 2);
  EXPECT_EQ(sources[1], "");
}

TEST(ThinMatmul, LetsAKernelThatReadsTheWeightsStoreThem) {
  for (const DType dtype : {f32, f64}) {
    ThinOperands make;
    const Expr weights = exp(-make.floats(dtype, {256, 256}));
    const Expr y = matmul(weights, make.floats(dtype, {256, 1}) / sum(weights, 1, true));
    const Machine machine(Graph(make.inputs, {y}), {.placement = Placement::cpu});
    EXPECT_EQ(instructions(machine).size(), 2) << machine.explain();
  }
}

// The left operand leaves room for the sums of one section, but not for those of three.
TEST(ThinMatmul, TakesNoEpilogueThatSharedMemoryCannotHold) {
  const Expr x = input("x", bf16, {8, 12288});
  const Expr weights = input("weights", bf16, {12288, 4224});
  const Exprs thirds = split(matmul(x, weights), 3, -1);
  const Strings sources =
      thin_sources(Graph({x, weights}, {thirds[0] * thirds[1] + thirds[2]}), 90);
  ASSERT_EQ(sources.size(), 2);
  EXPECT_EQ(sources[1], "");
}

using ThinMatmuls = OnTargetsByName;

// The sums' order differs, so a 16-bit result may round the other way.
TEST_P(ThinMatmuls, AgreeWithTheirOpsRunApart) {
  ThinOperands make;
  const Exprs outputs = thin_cases().at(name()).build(make);
  const Graph graph(make.inputs, outputs);
  const std::vector<Tensor> expected =
      MachineState::make(graph, {.placement = Placement::cpu}, {.fuse = false}).run(make.values);
  const Machine merged = machine(graph);
  const std::vector<Tensor> results = merged.run(make.values);
  // The CPU takes any left operand, but leaves some matmuls to its GEMM.
  if (target() == Target::cuda || !contains(merged.explain(), "GEMM")) {
    EXPECT_EQ(merged.stats().kernels,
              target() == Target::cuda ? thin_cases().at(name()).kernels : 1);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    double scale = 0;
    for (const double x : expected[i].to_vector<double>()) scale = std::max(scale, std::abs(x));
    EXPECT_TRUE(matches(results[i], to_array(expected[i]),
                        {.ulps = results[i].dtype() == f32 ? 16.0 : 2.0, .scale = scale}));
    EXPECT_EQ(merged.run(make.values)[i].to_vector<double>(), results[i].to_vector<double>());
  }
}

INSTANTIATE_TEST_SUITE_P(, ThinMatmuls,
                         testing::Combine(testing::Values(Target::cpu, Target::cuda),
                                          testing::ValuesIn(thin_case_names())),
                         OnTargetsByName::label);

MURICEA_TEST_ON(ThinChains, Target::cuda);

TEST_P(ThinChains, RunInTilesUnderAMemoryLimit) {
  ThinOperands make;
  const Expr y = nn::linear(make.floats(f32, {2, 1024}), cast(make.bytes(i8, {8192, 1024}), f32));
  const Graph graph(make.inputs, {y});
  const Tensor expected = Machine(graph, {.placement = Placement::cpu}).run(make.values)[0];
  EXPECT_TRUE(matches(machine(graph, {.device_memory_limit = 4 << 20}).run(make.values)[0],
                      to_array(expected), {.ulps = 16, .scale = 1e4}));
}

// Each matmul starts while the one before it runs, and here even its weights come from that one.
// Replays with new inputs would show any value that was read too early.
TEST_P(ThinChains, WaitForWhatEarlierKernelsWrite) {
  const Expr x = input("x", bf16, {16, 512});
  const Expr identity = eval(eye(512, bf16));
  Expr y = x;
  for (int layer = 0; layer < 12; ++layer) y = nn::linear(y, identity) + 1;
  const Machine chain = machine(Graph({x}, {nn::linear(eval(full({1, 512}, 0x1p-9, bf16)), y)}));
  for (int run = 0; run < 20; ++run) {
    EXPECT_EQ(chain.run({resident(eval(full({16, 512}, run, bf16)))})[0].to_vector<double>(),
              Doubles(16, run + 12));
  }
  EXPECT_EQ(chain.stats().graph_launches, 19);
}

// A replayed matmul loads its weights before it waits, and here the run before has written them.
TEST_P(ThinChains, SeeTheUpdatesOfTheirWeights) {
  const Expr x = input("x", bf16, {1, 512});
  const Tensor given = resident(eval(full({1, 512}, 0x1p-9, bf16)));
  const Expr identity = eval(eye(512, bf16));
  for (const bool replay : {true, false}) {
    const Variable weights(zeros({512, 512}, bf16));
    const Machine reading =
        machine(Graph({x}, {nn::linear(nn::linear(x, weights), identity)}), {.replay = replay});
    const Machine writing = machine(Graph({}, {}, {{weights, weights + 1}}));
    std::vector<Tensor> results(20);
    for (Tensor& result : results) {
      writing.run({});
      result = reading.run({given})[0];
    }
    for (int run = 0; run < 20; ++run)
      EXPECT_EQ(results[run].to_vector<double>(), Doubles(512, run + 1));
  }
}

TEST_P(ThinChains, RunInALoopThatIsReplayed) {
  const Expr x = input("x", bf16, {2, 512});
  const Expr identity = eval(eye(512, bf16));
  const Machine loop = machine(
      Graph({x}, while_loop(
                     {x}, [](const Exprs& state) { return max(state[0]) < 40; },
                     [&](const Exprs& state) {
                       return Exprs{nn::linear(nn::linear(state[0], identity) + 1, identity) + 1};
                     })));
  for (int run = 0; run < 4; ++run) {
    EXPECT_EQ(loop.run({resident(eval(full({2, 512}, run, bf16)))})[0].to_vector<double>(),
              Doubles(1024, 40 + run % 2));
  }
  EXPECT_EQ(loop.stats().graph_launches, 3);
}

}  // namespace
}  // namespace muricea::test
