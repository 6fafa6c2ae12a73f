#include <cmath>
#include <set>

#include "muricea/graph/carried_updates.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(WhileLoops, Target::cpu, Target::fake_gpu, Target::cuda);
MURICEA_TEST_ON(Conds, Target::cpu, Target::fake_gpu, Target::cuda);

// Doubles x until the sum of its elements reaches 100, and counts the steps.
Exprs doubled(const Expr& x, const WhileOptions& options = {}) {
  return while_loop(
      {x, 0}, [](const Exprs& s) { return sum(s[0]) < 100; },
      [](const Exprs& s) { return Exprs{2 * s[0], s[1] + 1}; }, options);
}

CustomOp counter_of(int& calls) {
  return {.name = "count",
          .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
          .cpu =
              [&calls](const std::vector<Tensor>& x, const Tensor& out) {
                ++calls;
                *out.data<float>() = x[0].item<float>();
              }};
}

TEST_P(WhileLoops, TakeAsManyStepsAsEachRunNeeds) {
  const Expr x = input("x", f32, {2});
  const Machine doubling = machine(Graph({x}, doubled(x)));
  for (const int steps : {0, 1, 2, 7, 0, 4}) {
    const std::vector<Tensor> last = doubling.run({vec({0, std::ldexp(128.0F, -steps)})});
    EXPECT_EQ(last[0].to_vector<double>(), (Doubles{0, 128}));
    EXPECT_EQ(last[1].item<std::int64_t>(), steps);
  }
  EXPECT_TRUE(contains(doubling.explain(), "while_loop"));
}

TEST_P(WhileLoops, FailPastMaxStepsAndThenUpdateNothing) {
  const Expr x = input("x", f32, {2});
  const Variable total(zeros({}, i64));
  const Expr steps = doubled(x, {.max_steps = 3})[1];
  const Machine doubling = machine(Graph({x}, {steps}, {{total, total + steps}}));
  for (int run = 1; run <= 3; ++run) {
    EXPECT_EQ(doubling.run({vec({0, 16})})[0].item<std::int64_t>(), 3);
    EXPECT_ERROR(NumericError, "while_loop: the condition still holds after max_steps, 3",
                 doubling.run({vec({0, 8})})[0].wait());
    EXPECT_EQ(total.value().item<std::int64_t>(), 3 * run);
  }
}

TEST_P(WhileLoops, StopAtABadIndex) {
  const Expr table = named(vec({1, 1, 1}), "table");
  const Expr start = input("start", i64, {});
  const Exprs end = while_loop(
      {start}, [&](const Exprs& s) { return take(table, s[0]) > 0; },
      [](const Exprs& s) { return Exprs{s[0] + 1}; });
  const Machine searching = machine(Graph({start}, end));
  for (const int first : {0, 1, 3})
    EXPECT_ERROR(IndexError, "the index 3 is out of range", searching.run({first})[0].wait());
}

TEST_P(WhileLoops, HaveGradientsOfAnyOrderHoweverLooseTheBound) {
  const Expr x = input("x", f64, {});
  for (const std::int64_t max_steps : {6, 10'000'000}) {
    const Expr power = while_loop(
        {x}, [](const Exprs& s) { return s[0] < 100; },
        [&](const Exprs& s) { return Exprs{s[0] * x}; }, {.max_steps = max_steps})[0];
    const Expr slope = grad(power, x);
    const Machine powers = machine(Graph({x}, {stack({power, slope, grad(slope, x)})}));
    EXPECT_EQ(powers.run({2.0})[0].to_vector<double>(), (Doubles{128, 7 * 64, 42 * 32}));
    EXPECT_EQ(powers.run({5.0})[0].to_vector<double>(), (Doubles{125, 75, 30}));
    EXPECT_EQ(powers.run({200.0})[0].to_vector<double>(), (Doubles{200, 1, 0}));
  }
}

TEST_P(WhileLoops, DrawAfreshInTheirConditions) {
  const Random rng(4);
  const Exprs tosses = while_loop(
      {0}, [&](const Exprs&) { return bernoulli(rng, {}, 0.75); },
      [](const Exprs& s) { return Exprs{s[0] + 1}; }, {.max_steps = 200});
  const Machine tossing = machine(Graph({}, tosses));
  double total = 0;
  for (int run = 0; run < 400; ++run) total += tossing.run()[0].to_vector<double>()[0];
  EXPECT_NEAR(total / 400, 3, 0.7);
}

TEST_P(Conds, GiveTheResultsOfOneBranch) {
  const Expr which = input("which", boolean, {});
  const Expr x = input("x", f32, {2});
  const Exprs both = cond(
      which, [&] { return Exprs{x * 2, 1, zeros({0})}; },
      [&] { return Exprs{-x, sum(x), zeros({0})}; });
  const Exprs one = cond(which, [&] { return Exprs{x}; }, [&] { return Exprs{x + 1}; });
  const Machine choosing =
      machine(Graph({which, x}, {concat({both[0], stack({both[1]}), one[0]})}));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(choosing.run({true, vec({3, 4})})[0].to_vector<double>(), (Doubles{6, 8, 1, 3, 4}));
    EXPECT_EQ(choosing.run({false, vec({3, 4})})[0].to_vector<double>(),
              (Doubles{-3, -4, 7, 4, 5}));
  }
  EXPECT_TRUE(contains(choosing.explain(), "cond"));
}

TEST_P(Conds, CheckNoIndexOfTheOtherBranch) {
  const Expr i = input("i", i64, {});
  const Expr found =
      cond(i < 2, [&] { return Exprs{take(vec({5, 6}), i)}; }, [] { return Exprs{-1}; })[0];
  const Machine looking = machine(Graph({i}, {found}));
  EXPECT_EQ(looking.run({1})[0].item<float>(), 6);
  EXPECT_EQ(looking.run({9})[0].item<float>(), -1);
  EXPECT_ERROR(IndexError, "the index -3", looking.run({-3})[0].wait());
}

TEST_P(Conds, LetNoNaNOfTheOtherBranchIntoAGradient) {
  const Expr x = input("x", f64, {});
  const Expr w = ones({2, 2}, f64);
  const Expr outside = matmul(broadcast_to(log(x), {2, 2}), w);
  const Expr y = cond(
      x > 0, [&] { return Exprs{sqrt(x) + 0 * sum(outside)}; }, [&] { return Exprs{x * x}; })[0];
  const Exprs g = grad(y, {x, w});
  const Machine slopes = machine(Graph({x}, {stack({g[0], sum(g[1]), grad(g[0], x)})}));
  EXPECT_EQ(slopes.run({-3.0})[0].to_vector<double>(), (Doubles{-6, 0, 2}));
  EXPECT_EQ(slopes.run({0.0})[0].to_vector<double>(), (Doubles{0, 0, 2}));
  EXPECT_EQ(slopes.run({4.0})[0].to_vector<double>(), (Doubles{0.25, 0, -1.0 / 32}));
}

TEST_P(Conds, MakeOnlyTheUpdatesOfTheBranchThatIsTaken) {
  const Expr which = input("which", boolean, {});
  const Variable total(zeros({}));
  const auto adding = [&](int amount) {
    return [&total, amount] { return Exprs{carrying(total * 2, {{total, total + amount}})}; };
  };
  const Machine choosing = machine(Graph({which}, cond(which, adding(1), adding(10))));
  for (const bool each : {true, false, true}) choosing.run({each});
  EXPECT_EQ(total.value().item<float>(), 12);
}

TEST_P(Conds, DrawAfreshInEachStepOfALoop) {
  const Random rng(8);
  const Scanned drawn = scan_steps(20, {}, [&](const Exprs&, const Expr& step) {
    return Scanned{{},
                   cond(
                       step < 10, [&] { return Exprs{uniform(rng, {}, f64)}; },
                       [&] { return Exprs{-uniform(rng, {}, f64)}; })};
  });
  const Doubles all = values(drawn.outputs[0]);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 20);
  EXPECT_EQ(std::ranges::count_if(all, [](double x) { return x < 0; }), 10);
}

TEST(CondBranches, ThatAreNotTakenRunNothingEvenInALoop) {
  int calls = 0;
  const CustomOp count = counter_of(calls);
  const Expr x = input("x", f32, {});
  const Expr last = repeat(10, x, [&](const Expr& total, const Expr& step) {
    return total +
           cond(step < 3, [&] { return Exprs{custom(count, {x})}; }, [] { return Exprs{0}; })[0];
  });
  const Machine machine(Graph({x}, {last}), {.placement = Placement::cpu});
  EXPECT_EQ(machine.run({2})[0].item<float>(), 8);
  EXPECT_EQ(calls, 3);
}

TEST(CondPrecision, IsNotLostForWantOfADtype) {
  for (const bool which : {false, true}) {
    const Expr tenth =
        cond(which, [] { return Exprs{0.1}; }, [] { return Exprs{ones({}) / 10}; })[0];
    EXPECT_EQ(tenth.dtype(), f32);
    EXPECT_EQ(eval(cast(tenth, f64)).item<double>(), 0.1);
  }
}

TEST(ControlErrors, NameTheCause) {
  const Expr x = input("x", f32, {2});
  const auto same = [](const Exprs& s) { return s; };
  const auto giving = [](const Exprs& results) { return [results] { return results; }; };
  EXPECT_ERROR(TypeError, "the condition has to be a boolean",
               while_loop({x}, [](const Exprs& s) { return sum(s[0]); }, same));
  EXPECT_ERROR(ShapeError, "the condition has to have rank 0",
               while_loop({x}, [](const Exprs& s) { return s[0] > 0; }, same));
  EXPECT_ERROR(Error, "while_loop: max_steps is -1", doubled(x, {.max_steps = -1}));
  EXPECT_ERROR(Error, "grad: the gradient of while_loop needs a bound on its steps; set max_steps",
               grad(sum(doubled(x)[0]), x));
  EXPECT_ERROR(ShapeError, "the predicate has to have rank 0",
               cond(x > 0, giving({x}), giving({x})));
  EXPECT_ERROR(ShapeError, "if_true returns 1 values, and if_false 2",
               cond(true, giving({x}), giving({x, x})));
  EXPECT_ERROR(TypeError, "cond: result 0 is x f32[2] if true, and f64[2] if false",
               cond(true, giving({x}), giving({cast(x, f64)})));
  EXPECT_ERROR(ShapeError, "of another shape", cond(true, giving({x}), giving({sum(x)})));
  Expr inner;
  const Expr y = cond(sum(x) > 0, [&] { return Exprs{(inner = sin(x)) * 2}; }, giving({x}))[0];
  EXPECT_ERROR(Error, "makes an equal value of its own", grad(sum(y + inner), inner));
}

}  // namespace
}  // namespace muricea::test
