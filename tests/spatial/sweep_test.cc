// Seeded convolutions of every kind, with both gradients, against the plain loops.
#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <random>

#include <cstdlib>
#include "muricea/api/machine_state.h"
#include "muricea/tests/support/convolutions.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

// The seeds take turns at being dense, grouped, depthwise and 1 × 1.
reference::Convolution drawn_convolution(int seed) {
  std::mt19937_64 random(seed);
  const auto from = [&random](std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random() % (most - least + 1));
  };
  const bool is_depthwise = seed % 4 == 2;
  const bool is_pointwise = seed % 4 == 3;
  const int spatial = std::array{2, 1, 3, 2, 2}[seed % 5];
  reference::Convolution c = {};
  c.batch = from(1, 3);
  c.groups = is_depthwise ? from(2, 11) : seed % 4 == 1 ? from(2, 5) : 1;
  c.channels = c.groups * (is_depthwise ? 1 : from(1, 19 / c.groups));
  c.outputs =
      c.groups * (is_depthwise ? std::max<std::int64_t>(from(0, 2), 1) : from(1, 27 / c.groups));
  const bool keeps_size = from(0, 2) == 0;
  for (int axis = 0; axis < spatial; ++axis) {
    c.kernel.push_back(is_pointwise ? 1 : from(1, spatial == 3 ? 3 : 7));
    c.stride.push_back(keeps_size ? 1 : from(1, 3));
    c.dilation.push_back(std::max<std::int64_t>(from(-1, 3), 1));
    const std::int64_t span = (c.kernel[axis] - 1) * c.dilation[axis] + 1;
    c.before.push_back(keeps_size ? span / 2 : from(0, 3));
    c.after.push_back(keeps_size ? (span - 1) / 2 : from(0, 3));
    const std::int64_t least = std::max<std::int64_t>(span - c.before[axis] - c.after[axis], 1);
    c.lengths.push_back(least + from(0, std::array{70, 17, 4}[spatial - 1]));
  }
  return c;
}

using Compiled = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;
using GraphCompiler = std::function<Compiled(const Graph&)>;

Compiled running(const Machine& machine) {
  return [machine](const std::vector<Tensor>& inputs) { return machine.run(inputs); };
}

// Moves the channels of x and of y's gradient to the end.
Compiled with_images_moved(const Compiled& run) {
  return [run](std::vector<Tensor> inputs) {
    for (const int i : {0, 2})
      inputs[i] = eval(moveaxis(inputs[i], 1, -1), {.placement = Placement::cpu});
    return run(inputs);
  };
}

void check_values(const reference::Convolution& c, const std::array<Array, 3>& tensors,
                  const Compiled& run) {
  const auto& [x, w, g] = tensors;
  const DType dtype = x.dtype;
  const std::vector<Tensor> found = run({to_tensor(x), to_tensor(w), to_tensor(g)});

  // A sum of n terms is about √n in size, and 16 bits round it only once.
  const auto of_sums = [dtype](std::int64_t terms) {
    const double size = std::sqrt(static_cast<double>(terms));
    return is_half(dtype) ? Tolerance{0.51, size} : Tolerance{32, 2 * size};
  };
  const std::int64_t taps = reference::count(c.kernel);
  const Array of_input = c.input_gradient(w, g);
  EXPECT_TRUE(matches(found[0], c.output(x, w), of_sums(c.channels / c.groups * taps)));
  EXPECT_TRUE(matches(found[1], of_input, of_sums(c.outputs / c.groups * taps)));
  EXPECT_TRUE(
      matches(found[2], c.weight_gradient(x, g), of_sums(std::ssize(g.values) / c.outputs)));
  EXPECT_TRUE(matches(found[3], of_input, of_sums(c.outputs / c.groups * taps)));
}

// Runs finite values first. Then each tensor in turn gets infinities of both signs and a NaN, at
// its first and last elements, which meet the padding, and anywhere. The same kernels serve for
// all.
void check_convolution(const reference::Convolution& c, DType dtype, const GraphCompiler& compile,
                       bool spoils = true, bool channels_last = false) {
  SCOPED_TRACE(to_string(dtype) + " " + describe(c));
  std::mt19937_64 random(reference::count(c.input_shape()));
  const std::array tensors = {random_array(dtype, c.input_shape(), Fill::moderate, random),
                              random_array(dtype, c.weight_shape(), Fill::moderate, random),
                              random_array(dtype, c.output_shape(), Fill::moderate, random)};
  const Compiled run = channels_last ? with_images_moved(compile(with_gradients(c, dtype, true)))
                                     : compile(with_gradients(c, dtype));
  check_values(c, tensors, run);

  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < tensors.size() && spoils; ++i) {
    SCOPED_TRACE(std::string("not finite in ") + "xwg"[i]);
    std::array spoilt = tensors;
    reference::Values& values = spoilt[i].values;
    values.front() = kInfinity;
    values.back() = -kInfinity;
    values[random() % values.size()] = kInfinity;
    values[random() % values.size()] = std::numeric_limits<double>::quiet_NaN();
    check_values(c, spoilt, run);
  }
}

void sweep_convolutions(int count, const GraphCompiler& compile) {
  // The reference is slow with infinities.
  constexpr int kMostSpoilt = 60;
  for (int seed = 0; seed < count; ++seed) {
    check_convolution(drawn_convolution(seed),
                      std::array{f32, f32, bf16, f32, f16, f32, f64}[seed % 7], compile,
                      /*spoils=*/seed < kMostSpoilt, /*channels_last=*/seed / 4 % 2 == 1);
  }
}

MURICEA_TEST_ON(ConvolutionSweep, Target::cpu, Target::cpu_baseline, Target::cpu_avx2,
                Target::cuda);

// On a GPU each convolution compiles about six kernels of its own, so it takes only one of each
// kind.
TEST_P(ConvolutionSweep, AgreesWithTheReference) {
  const int count = GetParam() == Target::cuda ? 8 : GetParam() == Target::cpu ? 140 : 40;
  sweep_convolutions(count, [this](const Graph& graph) { return running(machine(graph)); });
}

TEST_P(ConvolutionSweep, GivesAnInputNoTermsThatDoNotExist) {
  const float inf = std::numeric_limits<float>::infinity();
  const Expr x = ones({1, 1, 5});
  const Expr w = tensor<float>({2, 1, 3}, {inf, 1, 1, 1, 1, 1});
  EXPECT_EQ(values(grad(sum(nn::conv1d(x, w, {}, {.stride = 2})), x)),
            (Doubles{inf, 2, inf, 2, 2}));
  const Expr taps = tensor<float>({2, 1, 2}, {inf, 1, 1, 1});
  EXPECT_EQ(values(nn::conv_transpose1d(ones({1, 2, 2}), taps, {}, {.stride = 2, .groups = 2})),
            (Doubles{inf, 1, inf, 1, 1, 1, 1, 1}));
}

TEST(TransposedConvolutions, TransposeAnUnchangedWeightOnce) {
  for (int seed = 0; seed < 40; ++seed) {
    const reference::Convolution c = drawn_convolution(seed / 2 * 4 + seed % 2);
    const DType dtype = std::array{f32, bf16, f64}[seed % 3];
    SCOPED_TRACE(to_string(dtype) + " " + describe(c));
    std::mt19937_64 random(seed);
    const Array y = random_array(dtype, c.output_shape(), Fill::moderate, random);
    Array w = random_array(dtype, c.weight_shape(), Fill::moderate, random);
    const Variable weight(to_tensor(w));
    const Expr given = input("y", dtype, y.shape);
    const Machine layer(Graph({given}, {convolved_back(c, given, weight)}),
                        {.placement = Placement::cpu});
    EXPECT_EQ(bool{contains(layer.explain(), "precomputed")},
              c.channels > c.groups
                  ? reference::count(c.kernel) > 1
                  : c.groups == 1 && c.outputs > 1 && reference::count(c.kernel) > 1);
    const Tensor once =
        eval(convolved_back(c, to_tensor(y), weight), {.placement = Placement::cpu});
    EXPECT_TRUE(matches(layer.run({to_tensor(y)})[0], to_array(once)));

    w.values.back() = std::numeric_limits<double>::infinity();
    weight.assign(to_tensor(w));
    EXPECT_TRUE(matches(layer.run({to_tensor(y)})[0], c.input_gradient(w, y),
                        {is_half(dtype) ? 0.51 : 32, 64}));
  }
}

MURICEA_TEST_ON(DepthwiseRows, Target::cpu, Target::cpu_baseline, Target::cpu_avx2);

TEST_P(DepthwiseRows, AgreeWithTheReference) {
  for (int seed = 0; seed < 24; ++seed) {
    reference::Convolution c = drawn_convolution(20 * seed + 10);
    c.batch = 1 + seed % 2;
    c.outputs = c.outputs / c.groups * 2;
    c.channels = c.groups = 2;
    c.stride[1] = 1 + seed / 2 % 2;
    c.lengths[0] += 1;
    c.lengths[1] += 48 * c.stride[1];
    const auto compile = [this](const Graph& graph) {
      const Machine made = machine(graph);
      EXPECT_TRUE(contains(made.explain(), "depthwise, along rows"));
      return running(made);
    };
    check_convolution(c, std::array{f32, bf16, f64}[seed % 3], compile, /*spoils=*/seed < 8);
  }
}

// These are large enough for several blocks of channels, of places and of filters, and for several
// bands.
TEST(ConvolutionSweeps, InManyTilesHaveTheSameBitsOnAnyThreads) {
  for (const reference::Convolution& c : std::vector<reference::Convolution>{
           {1, 67, 73, 1, {15, 13}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
           {3, 601, 103, 1, {3, 2}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
           {2, 3, 7, 1, {90, 70}, {3, 5}, {2, 1}, {1, 2}, {1, 0}, {0, 3}},
           {2, 19, 19, 19, {70, 64}, {3, 3}, {1, 2}, {1, 1}, {1, 1}, {1, 1}}}) {
    const auto on_any_threads = [](const Graph& graph) -> Compiled {
      return [graph](const std::vector<Tensor>& inputs) {
        const auto on = [&](int threads) {
          return Machine(graph, {.placement = Placement::cpu, .threads = threads}).run(inputs);
        };
        const std::vector<Tensor> first = on(1);
        for (const int threads : {2, 7, 16}) {
          const std::vector<Tensor> results = on(threads);
          for (std::size_t i = 0; i < results.size(); ++i)
            EXPECT_TRUE(matches(results[i], to_array(first[i]))) << threads << " threads";
        }
        return first;
      };
    };
    check_convolution(c, f32, on_any_threads, /*spoils=*/c.outputs == 73);
  }
}

class GpuConvolutions : public TargetTest, public testing::WithParamInterface<std::size_t> {
  Target target() const override { return Target::cuda; }

 protected:
  // These layers are too large for the plain loops. So the CPU's kernels compute them, in f64.
  void check(const GpuLayer& layer) {
    const Graph graph = with_gradients(layer.shape, layer.dtype, /*channels_last=*/true);
    const Options on_the_cpu = {.placement = Placement::cpu};
    std::vector<Tensor> inputs;
    std::vector<Tensor> exact_inputs;
    for (const Expr& x : graph.inputs()) {
      inputs.push_back(eval(normal(Random(inputs.size()), x.shape(), layer.dtype), on_the_cpu));
      exact_inputs.push_back(eval(cast(inputs.back(), f64), on_the_cpu));
    }
    const Machine made = machine(graph);
    EXPECT_FALSE(contains(made.explain(), "matmul")) << made.explain();
    const std::vector<Tensor> found = made.run(inputs);
    const std::vector<Tensor> expected =
        Machine(with_gradients(layer.shape, f64, true), on_the_cpu).run(exact_inputs);
    for (std::size_t i = 0; i < found.size(); ++i) {
      // A result is rounded once, and the errors of its sum are far smaller than a typical result.
      const double rounding = layer.dtype == bf16 ? 0x1p-8 : layer.dtype == f16 ? 0x1p-11 : 0x1p-20;
      const Expr exact = expected[i];
      const Expr allowed = rounding * (abs(exact) + sqrt(mean(square(exact))));
      EXPECT_TRUE(eval(all(abs(cast(found[i], f64) - exact) <= allowed), on_the_cpu).item<bool>())
          << describe(layer.shape) << ", result " << i;
    }
    // A later run is replayed, and its kernels overlap.
    made.run(inputs);
    const std::vector<Tensor> again = made.run(inputs);
    for (std::size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(eval(all(equal(again[i], found[i])), on_the_cpu).item<bool>()) << "result " << i;
  }
};

TEST_P(GpuConvolutions, AgreeWithTheCpuAndGiveTheSameBitsEachTime) {
  check(gpu_layers()[GetParam()]);
}

INSTANTIATE_TEST_SUITE_P(, GpuConvolutions, testing::Range(std::size_t{0}, gpu_layers().size()));

using OlderCardConvolutions = GpuConvolutions;

// The architecture is fixed by the first kernel, so these need a process of their own.
TEST_F(OlderCardConvolutions, RunWithoutHoppersFeaturesAndAreExpandedBeforeAmpere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [this](const char* architecture, int seeds,
                            std::initializer_list<int> layers) {
    setenv("MURICEA_CUDA_ARCHITECTURE", architecture, 1);
    sweep_convolutions(seeds, [this](const Graph& graph) { return running(machine(graph)); });
    for (const int i : layers) check(gpu_layers()[i]);
    std::exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(child("80", 3, {0, 3}), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(child("75", 1, {}), testing::ExitedWithCode(0), "");
}

TEST(ConvolutionExpansions, OfChannelsLastAgreeWithTheReference) {
  sweep_convolutions(60, [](const Graph& graph) { return running(on_an_old_card(graph)); });
}

TEST(ConvolutionExpansions, AgreeWithTheReference) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->expands_composites = true;
  sweep_convolutions(140, [&gpu](const Graph& graph) {
    return running(machine_with(gpu, graph, {.placement = Placement::require_cuda}));
  });
}

}  // namespace
}  // namespace muricea::test
