// Each kind of work that has to run in tiles without falling back.
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "muricea/tests/support/cases/op_cases.h"
#include "muricea/tests/tiles/limited.h"

namespace muricea::test {
namespace {

constexpr std::size_t kSmallLimit = 96 << 10;

class InTiles : public OnTargets {
 protected:
  // Operands hold small whole numbers, so that no sum depends on its order.
  Limited check(const std::vector<Operand>& operands,
                const std::function<Exprs(const Exprs&)>& build, std::size_t limit = kSmallLimit) {
    std::mt19937_64 random(operands.size());
    std::vector<Tensor> tensors;
    tensors.reserve(operands.size());
    for (const Operand& operand : operands) {
      tensors.push_back(to_tensor(
          reference::cast(random_array(i32, operand.shape, operand.fill, random), operand.dtype)));
    }
    const Exprs inputs = inputs_for(operands);
    const Graph graph(inputs, build(inputs));
    const std::vector<Tensor> whole = Machine(graph, {.placement = Placement::cpu}).run(tensors);
    Limited under(GetParam(), graph, limit, Placement::require_cuda);
    const std::vector<Tensor> results = under.run(tensors);
    EXPECT_GT(under.tiles(), 2) << under.machine.explain();
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(matches(results[i], to_array(whole[i]))) << i << '\n' << under.machine.explain();
    }
    return under;
  }

  Tensor under_a_limit(const Expr& x) {
    const Limited under(GetParam(), Graph({}, {x}), kSmallLimit, Placement::require_cuda);
    EXPECT_GT(under.tiles(), 2) << under.machine.explain();
    return under.run({})[0];
  }
};
INSTANTIATE_TEST_SUITE_P(, InTiles, testing::Values(Target::fake_gpu, Target::cuda),
                         testing::PrintToStringParamName());

TEST_P(InTiles, ProductsAlongEveryAxis) {
  const auto product = [](const Exprs& x) { return Exprs{matmul(x[0], x[1])}; };
  check({{f64, {301, 250}}, {f64, {250, 203}}}, product);
  check({{f32, {8, 40000}}, {f32, {40000, 5}}}, product);
  check({{i32, {37, 30, 40}}, {i32, {37, 40, 20}}}, product);
  check({{c64, {130, 170}}, {c64, {150, 130}}},
        [](const Exprs& x) { return Exprs{matmul(conj(transpose(x[0])), transpose(x[1])) * 2}; });
}

TEST_P(InTiles, AProductOfFloatsIsNotCutWhereItsPartsWouldOverflow) {
  std::vector<float> factors(1 << 18, 2);
  std::fill(factors.begin() + (1 << 17), factors.end(), 0.5F);
  const Expr x = input("x", f32, {factors.size()});
  const Limited under(GetParam(), Graph({x}, {prod(x)}), kSmallLimit);
  EXPECT_EQ(under.run({vec(factors)})[0].item<double>(), 1);
}

TEST_P(InTiles, ElementwiseWorkOnViewsAndPositions) {
  check({{f32, {300, 211}}, {f32, {211, 600}}, {f32, {211}}}, [](const Exprs& x) {
    const Expr other = transpose(slice(x[1], 1, 599, -601, -2));
    return Exprs{x[0] * other + x[2] + reshape(arange(300 * 211, f32), {300, 211})};
  });
  check({{i32, {200, 300}}, {i32, {200, 100}}},
        [](const Exprs& x) { return Exprs{concat({x[0], x[1] * 2}, 1)}; });
  check({{i32, {3, 7}}, {i64, {20000}, Fill::indices}},
        [](const Exprs& x) { return Exprs{take(x[0], x[1], 0)}; });
}

TEST_P(InTiles, Reductions) {
  check({{i32, {100003}}}, [](const Exprs& x) {
    return Exprs{sum(x[0]), max(x[0]), argmin(x[0] * x[0] - 9 * x[0], 0)};
  });
  check({{f32, {2000, 70}}},
        [](const Exprs& x) { return Exprs{sum(x[0], 0) * 2, min(x[0], 1), argmax(x[0], 0)}; });
  check({{f64, {500, 64}}}, [](const Exprs& x) { return Exprs{x[0] - max(x[0], 1, true)}; });
  check({{i64, {300000}}}, [](const Exprs& x) { return Exprs{x[0] - sum(x[0])}; });
}

TEST_P(InTiles, HistogramsScansAndSorts) {
  check({{f32, {100001}}}, [](const Exprs& x) { return Exprs{histogram(x[0], 7, -5.5, 8.5)}; });
  check({{i32, {3, 40000}}, {f64, {3, 40000}}}, [](const Exprs& x) {
    return Exprs{bincount(abs(x[0]), 10, {.axes = 1, .weights = x[1]})};
  });
  check({{f32, {400, 150}}},
        [](const Exprs& x) { return Exprs{cumsum(x[0], 0), top_k(x[0], 3).indices}; });
}

TEST_P(InTiles, Scatters) {
  check({{f32, {20}}, {i32, {100001}}, {f32, {100001}}}, [](const Exprs& x) {
    return Exprs{scatter_add(x[0], x[1], x[2]), scatter_max(x[0], x[1], x[2])};
  });
  check({{f32, {20, 3001}}, {i32, {30}}, {f32, {30, 3001}}}, [](const Exprs& x) {
    return Exprs{scatter_add(x[0], x[1], x[2]), scatter(x[0], x[1], x[2])};
  });
  check({{f32, {1 << 19}}, {i32, {30}}, {f32, {30}}},
        [](const Exprs& x) { return Exprs{scatter_add(x[0], x[1], x[2])}; });
}

TEST_P(InTiles, StencilsWithEveryBorder) {
  for (const Border& border : {Border::constant(3), Border::clamp, Border::mirror, Border::wrap}) {
    const Tensor weights = tensor<float>({3, 3}, {1, 2, 0, -1, 3, 1, 0, 2, -2});
    check({{f32, {260, 190}}}, [&](const Exprs& x) {
      return Exprs{stencil(stencil(x[0], weights, border), weights, border)};
    });
  }
  // No three rows fit, so both axes have halos.
  check({{f64, {40, 3000}}}, [](const Exprs& x) {
    return Exprs{x[0] + shift(x[0], {1, -2}, Border::wrap) - shift(x[0], {-1, 1}, Border::wrap)};
  });
}

TEST_P(InTiles, FarShiftsPaddingAndConvolution) {
  for (const Border& border : {Border::constant(3), Border::clamp, Border::mirror}) {
    check({{i32, {500, 60}}},
          [&](const Exprs& x) { return Exprs{shift(x[0], {-40, 25}, border)}; });
  }
  check({{i32, {500, 60}}}, [](const Exprs& x) { return Exprs{pad(x[0], {{3, 2}, {1, 4}}, 7)}; });
  check({{f32, {24, 2, 20, 20}}, {f32, {3, 2, 3, 3}}},
        [](const Exprs& x) { return Exprs{nn::conv2d(x[0], x[1], std::nullopt, {.padding = 1})}; });
}

TEST_P(InTiles, LoopsWhoseStatesAreTooLarge) {
  check({{i32, {300, 200}}}, [](const Exprs& x) {
    return Exprs{repeat(11, x[0], [](const Expr& u) {
      return shift(u, {1, 0}, Border::wrap) - shift(u, {-1, 1}, Border::wrap);
    })};
  });
}

TEST_P(InTiles, TheFirstExtremeOrNanWins) {
  std::vector<float> values(100000, 1);
  values[70001] = values[99000] = -2;
  EXPECT_EQ(under_a_limit(argmin(vec(values), 0)).item<int>(), 70001);
  EXPECT_EQ(under_a_limit(argmax(vec(values), 0)).item<int>(), 0);
  values[40000] = values[90000] = std::nanf("");
  EXPECT_EQ(under_a_limit(argmin(vec(values), 0)).item<int>(), 40000);
  EXPECT_TRUE(std::isnan(under_a_limit(max(vec(values))).item<float>()));
}

TEST_P(InTiles, SumsLoseNothingFromTileToTile) {
  // Each tile adds less than half a unit in the last place of the total.
  std::vector<float> values(1 << 21, 0x1p-16F);
  values[0] = 0x1p23F;
  EXPECT_NEAR(under_a_limit(sum(vec(values))).item<double>(), 0x1p23 + 32, 1);
  values[1 << 20] = std::numeric_limits<float>::infinity();
  EXPECT_EQ(under_a_limit(sum(vec(values))).item<float>(), values[1 << 20]);
}

TEST_P(InTiles, DrawsAreThoseOfAWholeRun) {
  const auto draw = [] { return uniform(Random(7), {300, 400}); };
  EXPECT_TRUE(
      matches(under_a_limit(draw()), to_array(eval(draw(), {.placement = Placement::cpu}))));
}

TEST_P(InTiles, TrainingUpdatesItsVariables) {
  const auto train = [this](std::size_t limit) {
    const Variable w(tensor(f64, {120, 100}), "w");
    const Expr x = input("x", f64, {200, 120});
    const Expr loss = mean(square(tanh(matmul(x, w)) - 0.5));
    const Limited step(GetParam(), Graph({x}, {loss}, {{w, w - 0.5 * grad(loss, {w})[0]}}), limit,
                       Placement::require_cuda);
    std::mt19937_64 random(1);
    const Tensor data = to_tensor(random_array(f64, {200, 120}, Fill::moderate, random));
    for (int i = 0; i < 3; ++i) limit > 0 ? step.run({data}) : step.machine.run({data});
    EXPECT_EQ(step.tiles() > 0, limit > 0);
    return w.value();
  };
  EXPECT_TRUE(matches(train(kSmallLimit), to_array(train(0)), {.ulps = 64, .scale = 0.01}));
}

TEST_P(InTiles, InputsOnTheDeviceAreReadThere) {
  const Expr x = input("x", i32, {6, 100, 120});
  const Tensor data = to_tensor(counting(i32, {6, 100, 120}));
  const Graph graph({x}, {sum(slice(transpose(x, {2, 0, 1}), 0, 0, 120, 3), 2), x + 1});
  const auto fake = std::make_shared<FakeGpu>();
  fake->needs_no_scratch = true;
  const bool is_fake = GetParam() == Target::fake_gpu;
  const Options options = {.placement = Placement::require_cuda,
                           .device_memory_limit = kSmallLimit / 2};
  const Machine machine = is_fake ? machine_with(fake, graph, options) : Machine(graph, options);
  const std::vector<Tensor> results =
      machine.run({is_fake ? fake->upload(data) : copy_to(data, Device::cuda(0))});
  const std::vector<Tensor> whole = Machine(graph, {.placement = Placement::cpu}).run({data});
  for (const int i : {0, 1}) EXPECT_TRUE(matches(results[i], to_array(whole[i])));
  EXPECT_FALSE(contains(machine.explain(), "download"));
}

TEST_P(InTiles, ABadIndexIsAnError) {
  std::vector<std::int64_t> indices(40000, 1);
  indices[33333] = 5;
  EXPECT_ERROR(IndexError, "the index 5 is out of range",
               under_a_limit(take(vec({1, 2, 3}), vec(indices))));
}

MURICEA_TEST_ON(LargeValues, Target::cpu, Target::fake_gpu, Target::cuda);

TEST_P(LargeValues, BetweenNeighboursNeverExistWhole) {
  constexpr std::int64_t kCount = 1500;
  // Point i is (i, 0), and the queries lie a little above them in reverse order.
  const Expr points = input("points", f64, {kCount, 20});
  const Expr queries = input("queries", f64, {kCount, 20});
  const Graph graph({points, queries},
                    {argmin(sum(points * points, 1) - 2 * matmul(queries, transpose(points)), 1)});
  const std::vector data = {tensor(f64, points.shape()), tensor(f64, points.shape())};
  std::vector<std::int64_t> expected;
  for (std::int64_t i = 0; i < kCount; ++i) {
    data[0].data<double>()[20 * i] = static_cast<double>(i);
    data[1].data<double>()[20 * i] = static_cast<double>(kCount - 1 - i) + 0.25;
    expected.push_back(kCount - 1 - i);
  }
  const Limited under(GetParam(), graph, 1 << 20, Placement::require_cuda);
  EXPECT_EQ(under.run(data)[0].to_vector<std::int64_t>(), expected);
  EXPECT_LT(plan_of(under.machine)->memory.host.arena_bytes, kCount * kCount * sizeof(double) / 2)
      << under.machine.explain();
}

TEST(HostTiles, DoNotDependOnTheThreads) {
  std::mt19937_64 random(1);
  const Expr x = to_tensor(random_array(f32, {1200, 30}, Fill::moderate, random));
  const auto with = [&x](int threads) {
    const Machine machine = MachineState::make(Graph({}, {sum(tanh(matmul(x, transpose(x))), 0)}),
                                               {.placement = Placement::cpu, .threads = threads},
                                               {.host_tile_bytes = 1 << 19});
    EXPECT_TRUE(contains(machine.explain(), "tiles of"));
    return machine.run()[0].to_vector<float>();
  };
  EXPECT_EQ(with(1), with(5));
}

// Each tile's sum is large, and they nearly cancel.
TEST(WeightedBincountInTiles, IsRoundedOnlyOnce) {
  constexpr std::int64_t kCount = 1 << 16;
  const Expr half = uniform(Random(1), {kCount}) + 1;
  const Tensor weights =
      eval(concat({half, 0x1p-20 - flip(half, 0)}), {.placement = Placement::cpu});
  const Expr x = input("x", f32, weights.shape());
  const Expr bins = abs(2 * arange(2 * kCount) - (2 * kCount - 1)) % 3;
  const Graph graph({x}, {bincount(bins, 3, {.weights = x})});
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->needs_no_scratch = true;
  const Machine limited = machine_with(
      gpu, graph, {.placement = Placement::require_cuda, .device_memory_limit = 128 << 10});
  EXPECT_NE(limited.explain().find("combining tiles"), std::string::npos) << limited.explain();
  EXPECT_EQ(limited.run({weights})[0].to_vector<double>(),
            Machine(graph, {.placement = Placement::cpu}).run({weights})[0].to_vector<double>());
}

}  // namespace
}  // namespace muricea::test
