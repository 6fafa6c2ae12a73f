#include <cmath>
#include <set>

#include "muricea/api/machine_state.h"
#include "muricea/ops/transforms/loops/stretches.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Scans, Target::cpu, Target::fake_gpu, Target::cuda);

Scanned running_sum(const Exprs& s, const Exprs& rows) {
  const Expr total = s[0] + rows[0];
  return {{total}, {total}};
}

const Program& program_of(const Machine& machine) {
  return *MachineState::of(machine).lowered.program;
}

TEST_P(Scans, ReadAndStackRowsOfAnySize) {
  const Expr xs = reshape(arange(12, i32), {4, 3});
  const Scanned sums =
      scan({zeros({3}, i32)}, {xs, vec<bool>({true, false, false, true})},
           [](const Exprs& s, const Exprs& rows) {
             const Expr total = s[0] + rows[0];
             return Scanned{{total}, {total, where(rows[1], take(s[0], 2), -1), zeros({0})}};
           });
  EXPECT_EQ(values(sums.state[0]), (Doubles{18, 22, 26}));
  EXPECT_EQ(values(sums.outputs[0]), (Doubles{0, 1, 2, 3, 5, 7, 9, 12, 15, 18, 22, 26}));
  EXPECT_EQ(values(sums.outputs[1]), (Doubles{0, -1, -1, 15}));
  EXPECT_EQ(sums.outputs[2].shape(), (Shape{4, 0}));
}

TEST_P(Scans, NeedNoStateAndNoSteps) {
  const Scanned squares =
      scan_steps(4, {}, [](const Exprs&, const Expr& i) { return Scanned{{}, {i * i}}; });
  EXPECT_EQ(values(squares.outputs[0]), (Doubles{0, 1, 4, 9}));
  const Scanned none = scan({vec({1, 2})}, {zeros({0, 2})}, running_sum);
  EXPECT_EQ(values(none.state[0]), (Doubles{1, 2}));
  EXPECT_EQ(none.outputs[0].shape(), (Shape{0, 2}));
}

TEST_P(Scans, DrawAfreshInEachStepAndTheirGradientsSeeTheSameDraws) {
  const Random rng(3);
  const Expr xs = ones({50}, f64);
  const Expr drawn = scan({}, {xs}, [&](const Exprs&, const Exprs& rows) {
                       return Scanned{{}, {rows[0] * uniform(rng, {}, f64)}};
                     }).outputs[0];
  const std::vector<Tensor> results = machine(Graph({}, {drawn, grad(sum(drawn), xs)})).run();
  const Doubles all = results[0].to_vector<double>();
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 50);
  EXPECT_EQ(results[1].to_vector<double>(), all);
}

TEST(ScanPrecision, IsNotLostForWantOfADtype) {
  const Expr times = linspace(0, 1, 11);
  const Expr total = scan({zeros({}, f64)}, {times}, running_sum).state[0];
  EXPECT_NEAR(eval(total).item<double>(), 5.5, 1e-14);
  const Expr tenths = scan_steps(3, {}, [](const Exprs&, const Expr& i) {
                        return Scanned{{}, {i * 0.1}};
                      }).outputs[0];
  EXPECT_EQ(tenths.dtype(), f32);
  EXPECT_EQ(eval(cast(tenths, f64)).to_vector<double>(), (Doubles{0, 0.1, 0.2}));
}

TEST(ScanCost, AndThatOfItsGradientGrowInProportionToTheSteps) {
  const auto bytes_moved = [](std::int64_t steps) {
    const Expr xs = input("xs", f32, {steps, 63});
    const Expr path = scan({zeros({63})}, {xs}, [](const Exprs& s, const Exprs& rows) {
                        const Expr next = tanh(s[0] * sum(s[0]) + rows[0]);
                        return Scanned{{next}, {next}};
                      }).outputs[0];
    const Machine machine(Graph({xs}, {path, grad(sum(square(path)), xs)}),
                          {.placement = Placement::cpu});
    double bytes = 0;
    for (const Instruction& each : program_of(machine).instructions)
      bytes += static_cast<double>(each.work.bytes);
    return bytes;
  };
  EXPECT_NEAR(bytes_moved(100'000) / bytes_moved(1000), 100, 1);
}

TEST(ScanGradients, RunTheForwardStepsOnceIfTheirStatesFit) {
  const auto loops = [](std::int64_t width) {
    const Expr start = input("start", f32, {width});
    const Expr xs = input("xs", f32, {10'000});
    const Expr last = scan({start}, {xs}, [](const Exprs& s, const Exprs& rows) {
                        return Scanned{{tanh(s[0] * sum(s[0]) + rows[0])}};
                      }).state[0];
    const Machine machine(Graph({start, xs}, {last, grad(sum(last), xs)}),
                          {.placement = Placement::cpu, .threads = 1});
    EXPECT_LT(MachineState::of(machine).executor.plan()->memory.host.peak_bytes, 256 << 20);
    return std::ranges::count(program_of(machine).instructions, "scan 10000", &Instruction::label);
  };
  EXPECT_EQ(loops(1000), 2);
  // Only the loop for the value is left whole, and the gradient's go by stretches.
  EXPECT_EQ(loops(1 << 18), 1);
}

TEST(Stretches, GiveTheResultsAndTheGradientsOfTheWholeLoop) {
  for (const bool backwards : {false, true}) {
    for (const int steps : {9, 11}) {
      const Expr xs = sin(reshape(arange(3 * steps, f64), {steps, 3}));
      const Expr last = scan({ones({3}, f64)}, {xs}, [](const Exprs& s, const Exprs& rows) {
                          return Scanned{{cos(s[0] * rows[0])}, {sum(s[0] + rows[0])}};
                        }).state[0];
      const Node& node = Node::of(last).operand(0);
      op::Loop loop = *node.as<op::Loop>();
      loop.backwards = backwards;
      const auto all_of = [&](Exprs results) {
        results.push_back(grad(sum(results[0]) + sum(square(results[1])), xs));
        return Machine(Graph({}, results), {.placement = Placement::cpu}).run();
      };
      const std::vector<Tensor> expected = all_of(loop_results(loop, node.operands));
      const std::vector<Tensor> found = all_of(in_stretches(loop, node.operands));
      for (std::size_t i = 0; i < found.size(); ++i)
        EXPECT_TRUE(matches(found[i], to_array(expected[i]))) << steps << " steps, result " << i;
    }
  }
}

TEST(ScanResults, ThatNothingUsesAreNotComputed) {
  const Expr xs = input("xs", f32, {1000, 1000});
  const Scanned all = scan({zeros({1000}), ones({1000})}, {xs}, [](const Exprs& s, const Exprs& x) {
    return Scanned{{s[0] + x[0], erf(s[1] + s[0])}, {s[0]}};
  });
  const Machine machine(Graph({xs}, {all.state[0]}), {.placement = Placement::cpu, .threads = 1});
  EXPECT_FALSE(contains(machine.explain(), "erf"));
  EXPECT_LT(MachineState::of(machine).executor.plan()->memory.host.arena_bytes, 1 << 20);
}

TEST(ScanErrors, NameTheCause) {
  const Expr x = input("x", f32, {3});
  EXPECT_ERROR(ShapeError, "use scan_steps", scan({x}, {}, running_sum));
  EXPECT_ERROR(ShapeError, "an axis 0, of one size", scan({x}, {x, zeros({4})}, running_sum));
  EXPECT_ERROR(ShapeError, "an axis 0, of one size", scan({x}, {1.0}, running_sum));
  EXPECT_ERROR(ShapeError, "scan: state 0 is f32[3], and the body makes it f32[3,3]",
               scan({x}, {zeros({2, 3, 3})}, running_sum));
  EXPECT_ERROR(Error, "scan: the body is empty", scan({x}, {x}, nullptr));
  Expr leaked;
  const auto leak = [&](const Exprs& s, const Expr& step) {
    return Scanned{s, {leaked = step + 1}};
  };
  EXPECT_ERROR(Error, "scan_steps: the count, -1, is negative", scan_steps(-1, {x}, leak));
  scan_steps(2, {x}, leak);
  EXPECT_ERROR(Error, "depends on scan_steps's step is used outside", Graph({x}, {leaked}));
}

TEST(ScanOutputs, ThatEqualAStateNeedNoKernelToCopyThem) {
  const Expr x = input("x", f32, {3, 2});
  const Scanned all = scan({zeros({2})}, {x}, [](const Exprs& s, const Exprs& rows) {
    const Expr next = 2 * s[0] + rows[0];
    return Scanned{{next}, {next}};
  });
  const Machine stepwise(Graph({x}, {all.state[0], all.outputs[0]}),
                         {.placement = Placement::cpu, .steps_per_pass = 1});
  const std::vector<Tensor> results = stepwise.run({tensor<float>({3, 2}, {1, 2, 1, 2, 1, 2})});
  EXPECT_EQ(results[0].to_vector<double>(), (Doubles{7, 14}));
  EXPECT_EQ(results[1].to_vector<double>(), (Doubles{1, 2, 3, 6, 7, 14}));
  EXPECT_FALSE(contains(stepwise.explain(), "copy"));
}

}  // namespace
}  // namespace muricea::test
