// Seeded convolutions of every kind, with both gradients, against the plain loops.
#include <algorithm>
#include <cmath>
#include <memory>
#include <random>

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

using GraphRunner = std::function<std::vector<Tensor>(const Graph&, const std::vector<Tensor>&)>;

void check_convolution(const reference::Convolution& c, DType dtype, const GraphRunner& run) {
  SCOPED_TRACE(to_string(dtype) + " " + describe(c));
  std::mt19937_64 random(reference::count(c.input_shape()));
  const Array x = random_array(dtype, c.input_shape(), Fill::moderate, random);
  const Array w = random_array(dtype, c.weight_shape(), Fill::moderate, random);
  const Array g = random_array(dtype, c.output_shape(), Fill::moderate, random);
  const std::vector<Expr> in = {input("x", dtype, x.shape), input("w", dtype, w.shape),
                                input("g", dtype, g.shape)};
  const Expr y = convolved(c, in[0], in[1]);
  const std::vector<Expr> gradients = vjp({y}, {in[0], in[1]}, {in[2]});
  const std::vector<Tensor> found =
      run(Graph(in, {y, gradients[0], gradients[1], convolved_back(c, in[2], in[1])}),
          {to_tensor(x), to_tensor(w), to_tensor(g)});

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

void sweep_convolutions(int count, const GraphRunner& run) {
  for (int seed = 0; seed < count; ++seed) {
    check_convolution(drawn_convolution(seed),
                      std::array{f32, f32, bf16, f32, f16, f32, f64}[seed % 7], run);
  }
}

MURICEA_TEST_ON(ConvolutionSweep, Target::cpu, Target::cpu_baseline, Target::cpu_avx2,
                Target::cuda);

// On a GPU each convolution compiles about six kernels of its own, so it takes only one of each
// kind.
TEST_P(ConvolutionSweep, AgreesWithTheReference) {
  const int count = GetParam() == Target::cuda ? 8 : GetParam() == Target::cpu ? 140 : 40;
  sweep_convolutions(count, [this](const Graph& graph, const std::vector<Tensor>& inputs) {
    return machine(graph).run(inputs);
  });
}

// These are large enough for several blocks of channels, of places and of filters, and for several
// bands.
TEST(ConvolutionSweeps, InManyTilesHaveTheSameBitsOnAnyThreads) {
  for (const reference::Convolution& c : std::vector<reference::Convolution>{
           {1, 47, 53, 1, {21, 19}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
           {3, 401, 103, 1, {3, 2}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
           {2, 3, 7, 1, {90, 70}, {3, 5}, {2, 1}, {1, 2}, {1, 0}, {0, 3}},
           {2, 19, 19, 19, {70, 64}, {3, 3}, {1, 2}, {1, 1}, {1, 1}, {1, 1}}}) {
    std::vector<Doubles> first;
    const auto on = [&first](int threads, const Graph& graph, const std::vector<Tensor>& inputs) {
      std::vector<Tensor> results =
          Machine(graph, {.placement = Placement::cpu, .threads = threads}).run(inputs);
      first.resize(results.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (threads == 1) first[i] = results[i].to_vector<double>();
        EXPECT_EQ(results[i].to_vector<double>(), first[i]) << threads << " threads";
      }
      return results;
    };
    check_convolution(c, f32, [&](const Graph& graph, const std::vector<Tensor>& inputs) {
      for (const int threads : {1, 2, 7}) on(threads, graph, inputs);
      return on(16, graph, inputs);
    });
  }
}

TEST(ConvolutionExpansions, AgreeWithTheReference) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->expands_composites = true;
  sweep_convolutions(140, [&gpu](const Graph& graph, const std::vector<Tensor>& inputs) {
    return machine_with(gpu, graph, {.placement = Placement::require_cuda}).run(inputs);
  });
}

}  // namespace
}  // namespace muricea::test
