// What convolution, pooling and resampling promise beyond their values.
#include <algorithm>
#include <cmath>

#include "muricea/tests/support/convolutions.h"
#include "muricea/tests/tiles/limited.h"

namespace muricea::test {
namespace {

using Exprs = std::vector<Expr>;

Tensor wavy(const Shape& shape, DType dtype = f64) {
  return eval(cast(round(4 * sin(reshape(arange(shape.count(), f64), shape))), dtype));
}

TEST(ConvolutionPadding, MayBeUnevenOrTheSame) {
  const Expr x = wavy({1, 2, 7, 6});
  const Expr w = wavy({3, 2, 4, 2});
  const auto padded_by = [&](std::int64_t top, std::int64_t bottom, std::int64_t right,
                             int stride) {
    const Expr all = pad(x, {{0, 0}, {0, 0}, {top, bottom}, {0, right}});
    return eval(nn::conv2d(all, w, {}, {.stride = stride})).to_vector<double>();
  };
  const auto with = [&](const nn::Padding& padding, int stride) {
    return eval(nn::conv2d(x, w, {}, {.stride = stride, .padding = padding})).to_vector<double>();
  };
  EXPECT_EQ(with({{3, 1}, {0, 2}}, 1), padded_by(3, 1, 2, 1));
  EXPECT_EQ(with("same", 1), padded_by(1, 2, 1, 1));
  EXPECT_EQ(with("same", 2), padded_by(1, 2, 0, 2));
  EXPECT_EQ(with("valid", 1), padded_by(0, 0, 0, 1));
}

TEST(ConvolutionPadding, MayHaveAModeForEachAxis) {
  const Expr x = tensor<float>({1, 1, 2, 2}, {1, 2, 3, 4});
  const Expr y = nn::conv2d(x, ones({1, 1, 1, 1}), {},
                            {.padding = 1, .padding_mode = Border{Border::clamp, Border::wrap}});
  EXPECT_EQ(eval(y).to_vector<double>(), (Doubles{2, 1, 2, 1, 2, 1, 2, 1, 4, 3, 4, 3, 4, 3, 4, 3}));
  EXPECT_ERROR(ShapeError, "a pair for each",
               nn::conv2d(x, ones({1, 1, 1, 1}), {}, {.padding = {{0, 2}}}));
  EXPECT_FALSE(nn::Padding("same") == nn::Padding(0));
  EXPECT_TRUE(nn::ConvOptions{.padding = 1}.padding == AxisList{1});
}

TEST(ConvolutionsOnTheCpu, NeedNoMemoryForAHugeStride) {
  constexpr std::int64_t kFar = 100'000'000;
  const Expr y = nn::conv1d(ones({1, 2, 4}), ones({2, 1, 1}), {},
                            {.stride = kFar, .padding = kFar, .groups = 2});
  const Machine machine(Graph({}, {y}), {.placement = Placement::cpu});
  EXPECT_FALSE(contains(machine.explain(), "depthwise"));
  EXPECT_EQ(machine.run({})[0].to_vector<double>(), (Doubles{0, 1, 0, 0, 1, 0}));
}

TEST(SpatialLayers, SayWhatTheyRefuse) {
  const nn::Module m(Random(1));
  const Expr x = input("x", f32, {2, 4, 5, 5});
  const Expr w = input("w", f32, {4, 2, 3, 3});
  EXPECT_ERROR(ShapeError, "4 outputs do not divide into 3 groups",
               nn::conv2d(x, w, {}, {.groups = 3}));
  EXPECT_ERROR(ShapeError, "the weight takes 8 in 4 groups", nn::conv2d(x, w, {}, {.groups = 4}));
  EXPECT_ERROR(ShapeError, "is not [batch, channels, depth, height, width]", nn::conv3d(x, w));
  EXPECT_ERROR(ShapeError, "Conv2d: 4 inputs and 6 outputs", nn::Conv2d(m, 4, 6, 3, {.groups = 4}));
  EXPECT_ERROR(Error, "only for a transposed",
               nn::conv2d(x, w, {}, {.groups = 2, .output_padding = 1}));
  EXPECT_ERROR(ShapeError, "below neither", nn::conv_transpose2d(x, w, {}, {.output_padding = 1}));
  EXPECT_ERROR(ShapeError, "leaves nothing", nn::conv_transpose2d(x, w, {}, {.padding = 4}));
  EXPECT_ERROR(Error, "neither the padding", nn::conv_transpose2d(x, w, {}, {.padding = "same"}));
  EXPECT_ERROR(Error, "\"full\" is neither", nn::Padding("full"));
  EXPECT_ERROR(Error, "no dilation", nn::avg_pool2d(x, 2, {.dilation = 2}));
  EXPECT_ERROR(ShapeError, "adaptive_avg_pool2d: x", nn::adaptive_avg_pool2d(x, INT64_MAX));
  EXPECT_ERROR(ShapeError, "interpolate: x", nn::interpolate(x, INT32_MAX));
  EXPECT_ERROR(Error, "only for the modes", nn::interpolate(x, 3, {.antialias = true}));
  EXPECT_ERROR(TypeError, "it takes floats",
               nn::interpolate(x > 0, 3, {.mode = nn::Interpolation::cubic}));
  EXPECT_ERROR(ShapeError, "the grid is not [2, places…, 2]", nn::grid_sample(x, x));
  EXPECT_ERROR(ShapeError, "no edge to extend", pad(zeros({0}), {{1, 1}}, Border::clamp));
}

MURICEA_TEST_ON(SpatialOnTargets, Target::cpu, Target::cuda);

TEST_P(SpatialOnTargets, ANanThatTheLossMasksSpoilsNoWeight) {
  const Expr clean = wavy({2, 4, 9}, f32);
  const Expr spoilt = eval(where(arange(9) < 7, clean, NAN));
  for (const std::int64_t groups : {1, 4}) {
    const Expr w = wavy({4, 4 / groups, 3}, f32);
    const auto gradient = [&](const Expr& x) {
      return values(
          grad(sum(where(arange(7) < 5, nn::conv1d(x, w, {}, {.groups = groups}), 0)), w));
    };
    EXPECT_EQ(gradient(spoilt), gradient(clean));
    const Expr y = nn::conv1d(spoilt, w, {}, {.groups = groups});
    EXPECT_TRUE(std::isnan(values(grad(sum(where(arange(7) < 6, y, 0)), w))[2]));
  }
}

TEST_P(SpatialOnTargets, AGridPointThatIsNotFiniteSamplesNothing) {
  const Expr grid = reshape(vec<float>({NAN, INFINITY, -1e30F, 0}), {1, 4, 1});
  EXPECT_EQ(values(nn::grid_sample(ones({1, 1, 3}), grid)), (Doubles{0, 0, 0, 1}));
}

// The gradients are convolutions again, so theirs have to equal those of the same sums written out.
TEST(ConvolutionDerivatives, AreRightToTheSecondOrder) {
  const Expr x = wavy({2, 3, 8});
  const Expr w = wavy({2, 3, 3});
  const auto second_order = [&](const Expr& y) {
    const Exprs first = grad(sum(cube(y)), {x, w});
    const Exprs second = grad(sum(square(first[0])) + sum(square(first[1])), {x, w});
    return eval(concat({reshape(second[0], -1), reshape(second[1], -1)})).to_vector<double>();
  };
  EXPECT_EQ(second_order(nn::conv1d(x, w, {}, {.stride = 2, .padding = 1})),
            second_order(einsum("ncpk,ock->nop", {windows(x, 3, {.stride = 2, .padding = 1}), w})));
}

std::int64_t most_elements_in(const Machine& machine) {
  std::int64_t most = 0;
  for (const Value& value : MachineState::of(machine).lowered.program->values)
    most = std::max(most, value.type.shape.count());
  return most;
}

// The convolution, and the gradients that its square gives.
Graph with_both_gradients(const reference::Convolution& c, DType dtype = f32) {
  const Exprs in = {input("x", dtype, c.input_shape()), input("w", dtype, c.weight_shape())};
  const Expr y = convolved(c, in[0], in[1]);
  const Exprs gradients = vjp({y}, in, {y});
  return {in, {y, gradients[0], gradients[1]}};
}

TEST(ConvolutionExpansions, HoldNoPatchesIfDepthwiseOrPointwise) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->expands_composites = true;
  for (const reference::Convolution& c : std::vector<reference::Convolution>{
           {4, 8, 8, 8, {40, 40}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
           {4, 8, 8, 8, {40, 40}, {7, 7}, {1, 1}, {1, 1}, {3, 3}, {3, 3}},
           {4, 8, 8, 8, {40, 40}, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}},
           {4, 8, 8, 8, {1600}, {4}, {1}, {1}, {0}, {0}},
           {4, 8, 8, 1, {40, 40}, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}}) {
    const Machine expanded =
        machine_with(gpu, with_both_gradients(c), {.placement = Placement::require_cuda});
    EXPECT_EQ(most_elements_in(expanded), reference::count(c.input_shape())) << describe(c) << '\n'
                                                                             << expanded.explain();
  }
}

TEST(BatchNorms, HaveTheGradientsOfTheirFormulaThroughTheRunningStatisticsToo) {
  const Random random(3);
  const nn::BatchNorm norm(nn::Module(random, f64), 3, {.eps = 0.01, .momentum = 0.25});
  norm.weight.assign(eval(normal(random, 3, f64)));
  const Expr x = eval(normal(random, {4, 3, 5}, f64) * 3 + 1);
  const auto gradients = [&](const Expr& y, const Expr& means, const Expr& variances) {
    const Expr loss = sum(sin(y)) + sum(square(means)) + sum(log(variances));
    return concat({reshape(grad(loss, x), -1), grad(loss, norm.weight), grad(loss, norm.bias)}, 0);
  };
  nn::Context context(nn::Mode::training);
  const Expr y = norm(x, context);
  const Expr found =
      gradients(y, context.latest(norm.running_mean), context.latest(norm.running_var));

  const Expr centre = sum(x, {0, 2}, true) / 20;
  const Expr squares = sum(square(x - centre), {0, 2}, true);
  const Expr unit = (x - centre) / sqrt(squares / 20 + 0.01);
  const Expr expected = gradients(unit * expand_dims(norm.weight, 1) + expand_dims(norm.bias, 1),
                                  0.25 * centre, 0.75 + 0.25 * squares / 19);
  EXPECT_LT(eval(max(abs(found - expected))).item<double>(), 1e-12);
}

TEST(ConvolutionsOnTheCpu, HoldNoPatches) {
  for (const reference::Convolution& c : std::vector<reference::Convolution>{
           {64, 32, 32, 1, {40, 40}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
           {64, 32, 32, 2, {12, 12, 12}, {3, 3, 3}, {2, 1, 2}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}},
           {64, 32, 32, 32, {40, 40}, {7, 7}, {2, 2}, {1, 1}, {3, 3}, {3, 3}}}) {
    const Machine whole(with_both_gradients(c), {.placement = Placement::cpu, .threads = 2});
    EXPECT_LE(plan_of(whole)->memory.host.arena_bytes, 2 * byte_size(f32, c.input_shape()))
        << describe(c) << '\n'
        << whole.explain();
  }
}

TEST(ConvolutionsOnTheCpu, TakeABatchNormAndAResidualAsTheirEpilogue) {
  const nn::Module m(Random(1));
  const Expr x = input("x", f32, {5, 8, 5, 5});
  nn::Context context;
  for (const std::int64_t groups : {1, 8}) {
    const nn::Module part = m / std::to_string(groups);
    const nn::Conv2d conv(part / "conv", 8, 8, 3, {.padding = 1, .groups = groups});
    const Expr sums = conv(x);
    const Expr y = relu(nn::BatchNorm(part / "norm", 8)(sums, context) + x);
    const Machine merged(Graph({x}, {y}), {.placement = Placement::cpu});
    EXPECT_TRUE(contains(merged.explain(), "conv2d; add, subtract"));

    const Tensor given = wavy(x.shape(), f32);
    const Expr stored = Machine(Graph({x}, {sums}), {.placement = Placement::cpu}).run({given})[0];
    const Expr apart = relu(nn::BatchNorm(part / "again", 8)(stored, context) + given);
    EXPECT_EQ(merged.run({given})[0].to_vector<float>(), eval(apart).to_vector<float>());
  }
}

MURICEA_TEST_ON(SpatialInTiles, Target::fake_gpu, Target::cuda);

TEST_P(SpatialInTiles, ConvolutionsAndTheirGradientsKeepToALimit) {
  for (const reference::Convolution& c : std::vector<reference::Convolution>{
           {24, 2, 4, 2, {6, 6, 6}, {3, 2, 3}, {1, 2, 1}, {1, 1, 1}, {1, 0, 1}, {1, 0, 1}},
           {24, 4, 4, 4, {20, 20}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}}) {
    const Graph graph = with_both_gradients(c);
    const std::vector<Tensor> inputs = {wavy(c.input_shape(), f32), wavy(c.weight_shape(), f32)};
    const Limited limited(GetParam(), graph, byte_size(f32, c.input_shape()));
    const std::vector<Tensor> found = limited.run(inputs);
    const std::vector<Tensor> whole = Machine(graph, {.placement = Placement::cpu}).run(inputs);
    EXPECT_EQ(limited.machine.stats().fallbacks, 0) << limited.machine.explain();
    for (std::size_t i = 0; i < whole.size(); ++i)
      EXPECT_EQ(found[i].to_vector<double>(), whole[i].to_vector<double>()) << describe(c);
  }
}

}  // namespace
}  // namespace muricea::test
