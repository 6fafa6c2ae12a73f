// Networks whose channels the compiler moves to the end, against the same on the CPU as they are
// written. The sweeps compare that with the plain loops.
#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/convolutions.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

constexpr std::int64_t kWidth = 8;

// What stands between two convolutions. It keeps the number of channels.
struct Between {
  const char* name;
  std::function<Expr(const nn::Module&, const Expr&)> apply;
};

Expr normalised(const nn::Module& module, const Expr& x, nn::Mode mode) {
  nn::Context context(mode);
  return nn::BatchNorm(module, kWidth)(x, context);
}

const std::vector<Between>& layers_between() {
  using nn::Module;
  static const std::vector<Between> all = {
      {"a batch norm", [](auto& m, auto& x) { return normalised(m, x, nn::Mode::evaluation); }},
      {"one that trains", [](auto& m, auto& x) { return normalised(m, x, nn::Mode::training); }},
      {"a group norm", [](auto& m, auto& x) { return nn::GroupNorm(m, 2, kWidth)(x); }},
      {"a max pool",
       [](auto&, auto& x) { return nn::max_pool2d(x, 3, {.stride = 2, .padding = 1}); }},
      {"a mean pool", [](auto&, auto& x) { return nn::avg_pool2d(x, 2); }},
      {"a gate", [](auto&, auto& x) { return x * sigmoid(mean(x, {2, 3}, true)); }},
      {"a softmax", [](auto&, auto& x) { return softmax(x, 1); }},
      {"a depthwise and a 1 x 1 layer",
       [](const Module& m, const Expr& x) {
         const nn::Conv2d depth(m / "depth", kWidth, kWidth, 3, {.stride = 2, .groups = kWidth});
         return nn::Conv2d(m / "point", kWidth, kWidth, 1)(tanh(depth(x)));
       }},
      {"a split and a concatenation",
       [](auto&, const Expr& x) {
         const Exprs halves = split(x, 2, 1);
         return concat({tanh(halves[1]), halves[0]}, 1);
       }},
      {"upsampling", [](auto&, auto& x) { return nn::upsample_nearest(x, 2); }},
      {"a crop with a step", [](auto&, auto& x) { return tanh(slice(x, 2, 1, INT64_MAX, 2)); }},
      {"a shift", [](auto&, auto& x) { return x + shift(x, {0, 0, 0, 1}); }},
      {"a linear layer", [](const Module& m, const Expr& x) {
         return x + moveaxis(nn::Linear(m, kWidth, kWidth)(tanh(moveaxis(x, 1, -1))), -1, 1);
       }}};
  return all;
}

// The graph gives a loss, and the gradients of all parameters.
Graph network_round(std::span<const Between> layers, DType dtype) {
  const nn::Module module(Random(0), dtype);
  const Expr x = input("x", dtype, {2, 3, 13, 11});
  Expr y = nn::Conv2d(module / "first", 3, kWidth, 3, {.padding = 1})(x);
  for (const Between& layer : layers) {
    const nn::Module part = module / std::to_string(&layer - layers.data());
    y = nn::Conv2d(part / "next", kWidth, kWidth, 3, {.padding = 1})(layer.apply(part, y));
  }
  Exprs results = {mean(square(cast(y, f32)))};
  const std::vector<Variable> parameters = module.parameters();
  for (const Expr& g : grad(results[0], Exprs(parameters.begin(), parameters.end())))
    results.push_back(g);
  return Graph({x}, results);
}

void expect_as_written(const Graph& graph, const Machine& machine, double tolerance) {
  const Expr& x = graph.inputs()[0];
  const Tensor images = eval(normal(Random(1), x.shape(), x.dtype()));
  const std::vector<Tensor> found = machine.run({images});
  const std::vector<Tensor> expected = Machine(graph, {.placement = Placement::cpu}).run({images});
  // The gradient of a bias before a norm is only rounding, so all are compared by one scale.
  double largest = 0;
  for (const Tensor& each : expected)
    largest = std::max(largest, eval(max(abs(each))).item<double>());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Expr errors = abs(cast(found[i], f64) - cast(expected[i], f64));
    EXPECT_LE(eval(max(errors)).item<double>(), tolerance * largest) << "result " << i;
  }
}

TEST(ChannelsLast, ChangesNoResult) {
  for (const Between& layer : layers_between()) {
    SCOPED_TRACE(layer.name);
    const Graph graph = network_round({&layer, 1}, f32);
    expect_as_written(graph, on_an_old_card(graph), 1e-5);
  }
}

// Whether a kernel steps through some large array by other than the channels, where it steps
// through another by them.
bool transposes_images(const Program& program, const Instruction& instruction) {
  const Fused* fused = only_kernel_of(instruction.operation);
  if (fused == nullptr) return false;
  const auto fastest_axis = [](const IndexMap& map) {
    return std::ranges::find(map.strides, 1) - map.strides.begin();
  };
  std::set<std::ptrdiff_t> axes;
  const auto note = [&](ValueId value, const IndexMap& map) {
    constexpr std::int64_t kLargerThanWeights = 9 * kWidth * kWidth + 1;
    if (program.values[value].type.shape.count() >= kLargerThanWeights &&
        distinct_indices(fused->space, map) >= kLargerThanWeights) {
      axes.insert(fastest_axis(map));
    }
  };
  for (const Step& step : fused->steps) {
    if (const int* number = step.input()) note(instruction.inputs[*number], step.map);
  }
  for (const Store& store : fused->stores) note(instruction.outputs[store.output], store.map);
  return axes.size() > 1;
}

TEST(ChannelsLast, TransposesOnlyTheFirstImages) {
  for (const Between& layer : layers_between()) {
    const Machine machine = on_an_old_card(network_round({&layer, 1}, f32));
    const Program& program = *MachineState::of(machine).lowered.program;
    const auto transposes = [&](const Instruction& each) {
      return transposes_images(program, each);
    };
    EXPECT_EQ(std::ranges::count_if(program.instructions, transposes), 1) << layer.name << '\n'
                                                                          << machine.explain();
  }
}

MURICEA_TEST_ON(ChannelsLastNetworks, Target::cuda);

TEST_P(ChannelsLastNetworks, AgreeWithTheCpu) {
  const Graph graph = network_round(std::span(layers_between()).subspan(1, 3), f32);
  expect_as_written(graph, machine(graph), 1e-5);
}

MURICEA_TEST_ON(DepthwiseEpilogues, Target::cpu, Target::cuda);

// The weights pick each element's left neighbour, so the result is known without a convolution.
TEST_P(DepthwiseEpilogues, ReadAMaskAtEachPosition) {
  const Expr x = input("x", f32, {2, 3, 5, 16});
  const Expr mask = eval(normal(Random(2), {5, 16}));
  const Expr w = tile(tensor<float>({1, 1, 1, 3}, {1, 0, 0}), {3, 1, 1, 1});
  const Expr y = mask * nn::conv2d(x, w, {}, {.padding = {0, 1}, .groups = 3});
  const Tensor images = eval(normal(Random(1), x.shape()));
  const Expr expected = mask * pad(slice(images, 3, 0, 15), {{0, 0}, {0, 0}, {0, 0}, {1, 0}});
  EXPECT_EQ(machine(Graph({x}, {y})).run({images})[0].to_vector<double>(),
            eval(expected).to_vector<double>());
}

}  // namespace
}  // namespace muricea::test
