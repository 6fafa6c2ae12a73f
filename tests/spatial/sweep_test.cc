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
  c.groups = seed % 4 == 1 || is_depthwise ? from(2, 5) : 1;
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

using MachineMaker = std::function<Machine(const Graph&)>;

void check_convolution(const reference::Convolution& c, DType dtype, const MachineMaker& make) {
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
      make(Graph(in, {y, gradients[0], gradients[1], convolved_back(c, in[2], in[1])}))
          .run({to_tensor(x), to_tensor(w), to_tensor(g)});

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

void sweep_convolutions(int count, const MachineMaker& make) {
  for (int seed = 0; seed < count; ++seed) {
    check_convolution(drawn_convolution(seed),
                      std::array{f32, f32, bf16, f32, f16, f32, f64}[seed % 7], make);
  }
}

MURICEA_TEST_ON(ConvolutionSweep, Target::cpu, Target::cpu_baseline, Target::cpu_avx2,
                Target::cuda);

// On a GPU each convolution compiles about six kernels of its own, so it takes only one of each
// kind.
TEST_P(ConvolutionSweep, AgreesWithTheReference) {
  const int count = GetParam() == Target::cuda ? 8 : GetParam() == Target::cpu ? 140 : 40;
  sweep_convolutions(count, [this](const Graph& graph) { return machine(graph); });
}

TEST(ConvolutionExpansions, AgreeWithTheReference) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->expands_composites = true;
  sweep_convolutions(140, [&gpu](const Graph& graph) {
    return machine_with(gpu, graph, {.placement = Placement::require_cuda});
  });
}

}  // namespace
}  // namespace muricea::test
