// recompute changes no result, and lowers the memory that a gradient takes.
#include "muricea/tests/support/every_node.h"
#include "muricea/tests/support/transforms.h"
#include "muricea/tests/tiles/limited.h"

namespace muricea::test {
namespace {

using Wrapper = std::function<Exprs(const GraphFunction&, const Exprs&)>;

Exprs called_plainly(const GraphFunction& f, const Exprs& x) { return f(x); }

// Blocks of layers on the data x[0], with the weight x[1] captured.
GraphFunction blocks_of_layers(int blocks, int layers, const Wrapper& call) {
  return [=](const Exprs& x) {
    const auto block = [&](Exprs h) {
      for (int i = 0; i < layers; ++i) h[0] = tanh(matmul(h[0], x[1]));
      return h;
    };
    Exprs h = {x[0]};
    for (int i = 0; i < blocks; ++i) h = call(block, h);
    return Exprs{sum(square(h[0]))};
  };
}

Tensors data_and_weight(DType dtype) {
  std::mt19937_64 random(1);
  return {to_tensor(random_array(dtype, {20, 16}, Fill::moderate, random)),
          to_tensor(random_array(dtype, {16, 16}, Fill::moderate, random))};
}

using Recomputing = WithRunner<OnTargets>;
INSTANTIATE_TEST_SUITE_P(, Recomputing, testing::Values(Target::cpu, Target::fake_gpu),
                         testing::PrintToStringParamName());

TEST_P(Recomputing, ChangesNoBitOfAGradient) {
  for (const DType dtype : {f32, bf16, f16}) {
    EXPECT_TRUE(runner.are_equal(gradients_of(blocks_of_layers(3, 2, recompute)),
                                 gradients_of(blocks_of_layers(3, 2, called_plainly)),
                                 data_and_weight(dtype), Tolerance{}));
  }
}

TEST_P(Recomputing, HasSecondDerivativesByAnInnerValue) {
  Expr q;
  const auto quartic = [&q](const Exprs& p) {
    q = p[0] * 2;
    return Exprs{sum(cube(q) * q)};
  };
  const Expr z = recompute(quartic, {vec({1.0, 2.0})})[0];
  EXPECT_EQ(values(hessian(z, q)), (std::vector<double>{48, 0, 0, 192}));
  EXPECT_EQ(values(grad(sum(grad(z + sum(cube(q)), q)), q)), (std::vector<double>{60, 216}));
}

TEST_P(Recomputing, NestsWithItselfAndWithLoops) {
  const auto program = [](const Wrapper& call) {
    return [call](const Exprs& x) {
      const auto step = [&](const Exprs& h) {
        return call(
            [&](const Exprs& y) {
              return Exprs{sin(y[0] * blocks_of_layers(2, 1, call)({y[0], x[1] / 4})[0])};
            },
            h);
      };
      return repeat(8, Exprs{x[0] / 100}, step);
    };
  };
  EXPECT_TRUE(runner.are_equal(gradients_of(program(recompute)),
                               gradients_of(program(called_plainly)), data_and_weight(f64)));
}

TEST_P(Recomputing, UsesTheSameDrawsAgainAndRepeatsNoEffect) {
  const Random rng(2);
  int calls = 0;
  CustomOp counted = reversal_op();
  counted.has_effects = true;
  counted.cpu = [&calls, plain = counted.cpu](const Tensors& x, const Tensor& y) {
    ++calls;
    plain(x, y);
  };
  const Expr x = vec<double>({1, 2, 3});
  const auto noisy = [&](const Exprs& in) {
    return Exprs{in[0] * exp(normal(rng, {3}, f64)) * custom(counted, {in[1]})};
  };
  const Expr y = recompute(noisy, {x, vec<double>({4, 5, 6})})[0];
  EXPECT_LT(values(max(abs(grad(sum(y), x) * x / y - 1)))[0], 1e-14);
  EXPECT_EQ(calls, 1);
}

TEST_P(Recomputing, GivesTheGradientOfAnInnerValueToo) {
  const Expr x = vec<double>({1, 2});
  Expr inner;
  const Expr y = recompute([&](const Exprs& in) { return Exprs{cube(inner = 2 * in[0])}; }, {x})[0];
  EXPECT_EQ(values(grad(sum(y), inner)), (Doubles{12, 48}));
}

TEST_P(Recomputing, MakesALayersUpdatesOnce) {
  const nn::BatchNorm norm(nn::Module(Random(0)), 1);
  nn::Context context(nn::Mode::training);
  const Expr x = tensor<float>({2, 1}, {0, 20});
  const Expr y =
      recompute([&](const Exprs& in) { return Exprs{sin(norm(in[0], context))}; }, {x})[0];
  evaluate(grad(sum(y), norm.weight));
  EXPECT_EQ(values(norm.running_mean), Doubles{1});
  EXPECT_EQ(values(norm.num_batches_tracked), Doubles{1});
}

TEST(RecomputedGradients, KeepOnlyTheInputsOfEachBlock) {
  const Exprs x = {input("x", f32, {2048, 32}), input("w", f32, {32, 32})};
  const auto peak_bytes = [&](const Wrapper& call) {
    const Graph graph(x, grad(blocks_of_layers(8, 8, call)(x)[0], x));
    return plan_of(Machine(graph, {.placement = Placement::cpu}))->memory.host.arena_bytes;
  };
  EXPECT_LT(peak_bytes(recompute), peak_bytes(called_plainly) / 3);
}

TEST_P(Recomputing, KeepsThePrecisionAndSavesTheMemoryOfValuesWithNoNamedDtype) {
  const Expr x = linspace(0, 1, 1 << 12);
  const auto result = [&](const Wrapper& call) {
    const auto block = [](Exprs h) {
      for (int i = 0; i < 8; ++i) h[0] = sin(cumsum(h[0]) / 4096);
      return h;
    };
    Exprs h = {x};
    for (int i = 0; i < 8; ++i) h = call(block, h);
    return h[0];
  };
  for (const DType dtype : {f32, f64}) {
    const auto slopes = [&](const Wrapper& call) {
      return machine(Graph({}, {cast(grad(sum(result(call)), x), dtype),
                                cast(grad(sum(cast(result(call), dtype)), x), dtype)}));
    };
    const Machine lean = slopes(recompute);
    const Machine plain = slopes(called_plainly);
    for (const int i : {0, 1}) EXPECT_TRUE(matches(lean.run()[i], to_array(plain.run()[i]), {}));
    if (GetParam() == Target::cpu) {
      EXPECT_LT(plan_of(lean)->memory.host.arena_bytes,
                plan_of(plain)->memory.host.arena_bytes / 2);
    }
  }
}

TEST(RecomputeErrors, NameTheCause) {
  EXPECT_ERROR(Error, "recompute: the function is empty", recompute({}, {}));
  EXPECT_ERROR(Error, "recompute: operand 0", recompute([](const Exprs&) { return Exprs(1); }, {}));
}

}  // namespace
}  // namespace muricea::test
