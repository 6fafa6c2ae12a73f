// Loops that run as one kernel, against the same loops run step by step.
#include "muricea/graph/node.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class FusedLoops : public OnTargets {
 protected:
  /// Expects that many loops to be one kernel each, and the results of single steps.
  void expect_fused(int loops, const std::function<Exprs(const Random&)>& outputs,
                    Tolerance tolerance = {}) {
    const Machine fused = machine(Graph({}, outputs(Random(1))));
    const Machine stepping = machine(Graph({}, outputs(Random(1))), {.steps_per_pass = 1});
    // The later runs are replayed.
    for (int run = 0; run < 3; ++run) {
      const std::vector<Tensor> found = fused.run();
      const std::vector<Tensor> expected = stepping.run();
      for (std::size_t i = 0; i < found.size(); ++i)
        EXPECT_TRUE(matches(found[i], to_array(expected[i]), tolerance)) << "result " << i;
    }
    const std::string plan = fused.explain();
    int count = 0;
    for (std::size_t at = 0; (at = plan.find("one kernel", at)) != std::string::npos; ++at) ++count;
    EXPECT_EQ(count, loops) << plan;
  }

  static Expr values_of(DType dtype, const reference::Sizes& shape) {
    std::mt19937_64 random(shape.size());
    return to_tensor(random_array(dtype, shape, Fill::moderate, random));
  }
};
INSTANTIATE_TEST_SUITE_P(, FusedLoops,
                         testing::Values(Target::cpu, Target::cpu_baseline, Target::fake_gpu,
                                         Target::cuda),
                         testing::PrintToStringParamName());

Expr column(const Expr& x, int i) { return slice(x, -1, i, i + 1); }

TEST_P(FusedLoops, CarryStatesOfAnyDtypeBesideBroadcastsAndDraws) {
  // On a GPU so many points give each thread several, and the last thread fewer.
  const std::int64_t rows = GetParam() == Target::cuda ? 7001 : 37;
  expect_fused(1, [&](const Random& rng) {
    const Expr x = values_of(f32, {rows, 101});
    const Expr across = values_of(f32, {101});
    const Exprs first = {x, cast(x, f16), x > 0, zeros(x.shape(), u8), 0.5};
    return repeat(7, first, [&](const Exprs& s, const Expr& step) {
      const Expr next = sin(s[0] + across * cast(s[4], f32)) + uniform(rng, x.shape());
      return Exprs{next, cast(next, f16) * s[1], logical_or(s[2], next > 1), s[3] * 7 + 3,
                   s[4] + step};
    });
  });
}

TEST_P(FusedLoops, ReadAndWriteRowsInBothDirections) {
  expect_fused(2, [&](const Random&) {
    const Exprs given = {values_of(f32, {2501}), values_of(f32, {9, 2501}), values_of(f32, {9})};
    const Scanned all = scan({given[0]}, {given[1], given[2]}, [](const Exprs& s, const Exprs& x) {
      return Scanned{{tanh(s[0] * x[1] + x[0])}, {s[0] * x[0], x[1] * 2}};
    });
    const Exprs slopes = grad(sum(all.outputs[0]), {given[0], given[1]});
    return Exprs{all.state[0], all.outputs[0], all.outputs[1], slopes[0], slopes[1]};
  });
}

TEST_P(FusedLoops, WriteOutShortAxesAndSumAParametersGradientAfterwards) {
  for (const std::int64_t points : {1, 1500}) {
    expect_fused(2,
                 [&](const Random&) {
                   const Expr start = values_of(f64, {points, 3});
                   const Expr rates = values_of(f64, {2});
                   const Expr last = repeat(8, start, [&](const Expr& u) {
                     const Expr pull =
                         concat({column(rates, 0) * column(u, 1), -column(u, 2), column(u, 0)}, 1);
                     return u + 0.1 * (pull + column(rates, 1) * roll(u, 1, 1)) /
                                    sum(u * u + 1, 1, true);
                   });
                   const Exprs slopes = grad(sum(last * start), {start, rates});
                   return Exprs{last, slopes[0], slopes[1]};
                 },
                 {.ulps = 1000, .scale = 1});
  }
}

TEST_P(FusedLoops, StopAtAConditionThatAllPointsShareAndLookUpTables) {
  expect_fused(1, [&](const Random&) {
    const Expr lengths = vec({0.5, 1, 2, 4});
    return while_loop(
        {values_of(f32, {3000}), zeros({}, f32), 0}, [](const Exprs& s) { return s[1] < 3; },
        [&](const Exprs& s) {
          const Expr dt = take(lengths, s[2]);
          return Exprs{s[0] - dt * take(lengths, cast(s[0] > 0, i32)), s[1] + dt, s[2] + 1};
        });
  });
}

TEST_P(FusedLoops, MayHaveOnlyOnePointWithValuesOfSeveralSizes) {
  if (GetParam() == Target::cuda) GTEST_SKIP() << "only the CPU treats one point differently";
  expect_fused(1,
               [&](const Random&) {
                 const Expr turn = values_of(f32, {2, 2}) / 8;
                 return while_loop(
                     {values_of(f32, {2, 2}), 0.5, false, cast(1, f16), zeros({}, u8), 0},
                     [](const Exprs& s) { return s[5] < 9; },
                     [&](const Exprs& s) {
                       return Exprs{matmul(turn, s[0]) + transpose(s[0]),
                                    (s[1] + 2 / s[1]) / 2 + sin(s[1]),
                                    s[1] > 1.9,
                                    s[3] * 1.1,
                                    s[4] * 7 + s[2],
                                    s[5] + 1};
                     });
               },
               {4, 1e-6});
}

TEST_P(FusedLoops, AreNotMadeOfPointsThatDependOnEachOther) {
  if (GetParam() == Target::cuda) GTEST_SKIP() << "the compiler decides this, for any device";
  const std::vector<std::function<Expr(const Expr&)>> steps = {
      [](const Expr& u) { return u + transpose(u); }, [](const Expr& u) { return u + flip(u, 0); },
      [](const Expr& u) { return u * column(u, 0); },
      [](const Expr& u) { return take(u, arange(40) * 7 % 40, 1); },
      [](const Expr& u) { return u - mean(u); }};
  for (const auto& step : steps)
    expect_fused(0,
                 [&](const Random&) { return Exprs{repeat(3, values_of(f32, {40, 40}), step)}; });
}

TEST_P(FusedLoops, ReportTheirErrors) {
  const Expr count = input("count", i64, {});
  const Expr table = named(vec({1, 2}), "table");
  const Expr total =
      repeat(count, zeros({5}), [&](const Expr& s, const Expr& i) { return s + take(table, i); });
  const Expr last = while_loop(
      {0}, [&](const Exprs& s) { return s[0] < count; },
      [](const Exprs& s) { return Exprs{s[0] + 1}; }, {.max_steps = 1})[0];
  const Machine adding = machine(Graph({count}, {total}));
  EXPECT_EQ(adding.run({0})[0].to_vector<double>(), Doubles(5, 0));
  EXPECT_EQ(adding.run({2})[0].to_vector<double>(), Doubles(5, 3));
  EXPECT_ERROR(IndexError, "the index 2 is out of range for table", adding.run({3})[0].wait());
  EXPECT_ERROR(Error, "repeat: the count, -1, is negative", adding.run({-1}));
  const Machine counting = machine(Graph({count}, {last}));
  EXPECT_EQ(counting.run({1})[0].item<std::int64_t>(), 1);
  EXPECT_ERROR(NumericError, "still holds after max_steps, 1", counting.run({2})[0].wait());
}

TEST_P(FusedLoops, RunStepByStepInTilesUnderAMemoryLimit) {
  const Expr xs = values_of(f32, {3, 300'000});
  const Graph graph({}, scan({zeros({300'000})}, {xs}, [](const Exprs& s, const Exprs& x) {
                          return Scanned{{s[0] + x[0]}, {s[0] * x[0]}};
                        }).outputs);
  EXPECT_TRUE(matches(machine(graph, {.device_memory_limit = 1 << 20}).run()[0],
                      to_array(machine(graph).run()[0])));
}

}  // namespace
}  // namespace muricea::test
