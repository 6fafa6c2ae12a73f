#include <algorithm>
#include <cmath>
#include <set>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/neighbours.h"

namespace muricea::test {
namespace {

using States = std::vector<Expr>;

MURICEA_TEST_ON(Loops, Target::cpu, Target::fake_gpu, Target::cuda);

Expr smoothed(const Expr& u) { return (shift(u, -1) + u + shift(u, 1)) / 3; }

// The same in the reference, rounded to f32 after each op as the engine's is.
Array smoothed_by_reference(const Array& u) {
  const reference::Rims zeros = {{reference::Beyond::constant}};
  const auto rounded = [](reference::Value x) { return reference::cast(x, f32, f32); };
  return reference::map(f32, {reference::shift(u, {-1}, zeros), u, reference::shift(u, {1}, zeros)},
                        [&](const reference::Values& x) {
                          return rounded(rounded(rounded(x[0] + x[1]) + x[2]) / 3.0L);
                        });
}

std::size_t peak_bytes(const Graph& graph) {
  const Machine machine(graph, {.placement = Placement::cpu, .threads = 1});
  return MachineState::of(machine).executor.plan()->memory.host.peak_bytes;
}

TEST_P(Loops, CarryStatesOfSeveralTypesAndNumberTheirSteps) {
  const States last = repeat(10, {cast(0, i32), cast(1, i32), vec({0, 0}), zeros({0})},
                             [](const States& s, const Expr& step) {
                               return States{s[1], s[0] + s[1], s[2] + step, s[3]};
                             });
  EXPECT_EQ(values(last[0]), Doubles{55});
  EXPECT_EQ(values(last[2]), (Doubles{45, 45}));
  EXPECT_EQ(values(last[3]), Doubles{});
  EXPECT_EQ(values(repeat(3, 1.5, [](const auto& x) { return x * 2; })), Doubles{12});
  EXPECT_EQ(values(repeat(3, Variable(vec({4})), [](const Expr&) { return vec({5}); })),
            Doubles{5});
  EXPECT_EQ(values(repeat(3, {vec({4})}, [](const States& s) { return s; })[0]), Doubles{4});
}

TEST_P(Loops, HoldProductsAndReductions) {
  const Tensor matrix = tensor<float>({2, 2}, {2, 1, 1, 2});
  const Doubles direction = values(repeat(40, vec({1, 0}), [&](const Expr& v) {
    const Expr image = matmul(matrix, v);
    return image / norm(image);
  }));
  for (const double part : direction) EXPECT_NEAR(part, std::sqrt(0.5), 1e-6);
}

TEST_P(Loops, TakeTheirCountFromAnInput) {
  const Expr count = input("count", i32, {});
  const Expr start = arange(50, f32);
  const Machine any = machine(Graph({count}, {repeat(count, start, smoothed)}));
  Array expected = counting(f32, {50});
  for (int steps = 0; steps < 20; ++steps) {
    EXPECT_TRUE(matches(any.run({steps})[0], expected)) << steps;
    expected = smoothed_by_reference(expected);
  }
  EXPECT_ERROR(Error, "repeat: the count, -2, is negative", any.run({-2}));
}

TEST_P(Loops, NestWithCountsThatTheOuterOneComputes) {
  const Expr triangle = repeat(10, cast(0, i64), [](const Expr& total, const Expr& step) {
    return repeat(step, total, [](const Expr& x) { return x + 1; });
  });
  EXPECT_EQ(values(triangle), Doubles{45});
}

TEST_P(Loops, TakeSeveralStepsInAPassAndChangeNoBit) {
  std::mt19937_64 random(2);
  const Tensor given = to_tensor(random_array(f16, {90, 372}, Fill::moderate, random));
  const Expr u = input("u", f16, given.shape());
  const Expr source = sin(u) / 8;
  const Graph wave({u}, repeat(19, {u, u}, [&](const States& s) {
                     const Expr pull = shift(s[0], {-1, 0}) + shift(s[0], {1, 0}) + smoothed(s[0]);
                     return States{pull / 4 + s[0] - s[1] + source, s[0]};
                   }));
  const Machine several = machine(wave);
  const Machine single = machine(wave, {.steps_per_pass = 1});
  EXPECT_TRUE(matches(several.run({given})[0], to_array(single.run({given})[0])));
  EXPECT_TRUE(contains(several.explain(), "steps a pass"));
  EXPECT_EQ(single.stats().kernels, 1 + 19);
  EXPECT_LE(several.stats().kernels, 1 + 5);
  EXPECT_TRUE(contains(machine(wave, {.steps_per_pass = 3}).explain(), "loop, 3 steps a pass"));
}

TEST_P(Loops, HandAStateOnWithoutCopyingIt) {
  const Expr start = input("start", i32, {300});
  const Expr count = input("count", i64, {});
  const auto step = [](const Exprs& s, const Expr& number) {
    return Exprs{shift(s[0], 1) - s[1] + cast(number, i32), s[0], s[2] + max(s[1])};
  };
  const Exprs states = {start, 2 * start, zeros({}, i32)};
  Exprs ends = repeat(count, states, step);
  std::ranges::copy(repeat(5, states, step), std::back_inserter(ends));
  const Graph graph({start, count}, ends);
  const Machine forwarding = machine(graph);
  const Machine copying = machine(graph, {.steps_per_pass = 1});
  EXPECT_TRUE(contains(forwarding.explain(), "2 steps a pass"));
  const Tensor given = eval(arange(300, i32));
  for (const int steps : {0, 1, 2, 7}) {
    const std::vector<Tensor> found = forwarding.run({given, steps});
    const std::vector<Tensor> expected = copying.run({given, steps});
    for (std::size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(matches(found[i], to_array(expected[i]))) << steps << " steps, result " << i;
  }
}

TEST_P(Loops, DrawAfreshInEachStepAndRunButNotWhatTheyCapture) {
  const Random rng(5);
  const Expr outside = uniform(rng, {1}, f64);
  const States last = repeat(3, {zeros({6}, f64), zeros({3}, f64)}, [&](const States& s) {
    const Expr drawn = repeat(2, s[0], [&](const Expr& list) {
      return concat({slice(list, 0, 1, 6), uniform(rng, {1}, f64)});
    });
    return States{drawn, concat({slice(s[1], 0, 1, 3), outside})};
  });
  const Machine draws = machine(Graph({}, last));
  std::set<double> fresh;
  for (int run = 0; run < 2; ++run) {
    const std::vector<Tensor> results = draws.run();
    for (const double value : results[0].to_vector<double>()) fresh.insert(value);
    const Doubles same = results[1].to_vector<double>();
    EXPECT_EQ(same, Doubles(3, same[0]));
  }
  EXPECT_EQ(fresh.size(), 12);
}

TEST_P(Loops, GradientsSeeTheForwardDraws) {
  const Random rng(6);
  const Expr x = ones({5}, f64);
  const Expr y = repeat(23, x, [&](const Expr& u) { return u * (0.5 + uniform(rng, {5}, f64)); });
  const std::vector<Tensor> results = machine(Graph({}, {y, grad(sum(y), x)})).run();
  EXPECT_TRUE(matches(results[1], to_array(results[0]), {.ulps = 32}));
}

TEST_P(Loops, GradientsEqualThoseOfTheUnrolledSteps) {
  const Expr x = linspace(0.5, 1.5, 6, f64);
  const Expr rate = cast(0.25, f64);
  const Expr view = reshape(x, {2, 3});
  const Expr doubled = view * 2;
  // The third state's derivative is infinite, and bears on nothing.
  const auto step = [&](const States& s) {
    const Expr y = sin(s[0]);
    const Expr steep = with_derivative(
        y, {s[0]}, [y](const States&, const Expr&, const Expr& g) { return States{g * y}; });
    return States{steep * rate + s[1] * view / 2, named(doubled, "d") - s[0], sqrt(s[0] * 0)};
  };
  States unrolled = {view, view, view};
  for (int i = 0; i < 10; ++i) unrolled = step(unrolled);
  const States xs = {x, rate, view, doubled};
  const States expected = grad(sum(unrolled[0]), xs);
  const States found = grad(sum(repeat(10, {view, view, view}, step)[0]), xs);
  const std::vector<Tensor> results = machine(Graph({}, found)).run();
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const Tensor wanted = eval(expected[i], {.placement = Placement::cpu});
    EXPECT_TRUE(matches(results[i], to_array(wanted), {.ulps = 256, .scale = 1})) << i;
  }
}

TEST_P(Loops, GiveADerivativeTheStepAndFreshDrawsThatTheBodyDoesNotUse) {
  const Random rng(7);
  const Expr x = ones({200}, f64);
  const auto gradient_with = [&](const std::function<Expr(const Expr&)>& factor) {
    const Expr last = repeat(8, x, [&](const Expr& u, const Expr& step) {
      return with_derivative(u, {u}, [f = factor(step)](const auto&, const Expr&, const Expr& g) {
        return States{g * f};
      });
    });
    return values(grad(sum(last), x));
  };
  EXPECT_EQ(gradient_with([](const Expr& step) { return step + 1; }), Doubles(200, 40320));
  const Doubles signs =
      gradient_with([&](const Expr&) { return where(bernoulli(rng, {200}), 1, -1); });
  EXPECT_NEAR(static_cast<double>(std::ranges::count(signs, -1)), 100, 30);
}

TEST(LoopGradients, OfATableThatEachStepReadsARowOfMoveLittleMoreThanTheTable) {
  const Expr table = input("table", f32, {10'000, 100});
  const Expr last = repeat(10'000, zeros({100}), [&](const Expr& s, const Expr& step) {
    return sin(s + take(table, step, 0));
  });
  const Machine machine(Graph({table}, {grad(sum(last), table)}), {.placement = Placement::cpu});
  std::size_t bytes = 0;
  for (const Instruction& each : MachineState::of(machine).lowered.program->instructions) {
    bytes += each.work.bytes;
  }
  // A few tables for each of 100 stretches, rather than for each step.
  EXPECT_LT(bytes, std::size_t{600} * 4'000'000);
}

// Step i adds i times each of the rows that it reads, in a branch or an inner loop.
Exprs totals_of_nested_lookups(const Expr& table) {
  const std::int64_t steps = table.shape()[0] - 1;
  using Rows = std::function<Expr(const Expr&)>;
  const auto row = [&](const Expr& i) { return take(table, i, 0); };
  const auto only_if = [&](const Expr& holds, const Expr& i) {
    return cond(holds, [&] { return Exprs{row(i)}; }, [&] { return Exprs{zeros({2}, f64)}; })[0];
  };
  const std::vector<Rows> ways = {
      [&](const Expr& i) { return only_if(i >= 0, i) + only_if(i < 0, i + steps) + row(i + 1); },
      [&](const Expr& i) {
        return cond(
            i % 2 < 1, [&] { return Exprs{sum(dynamic_slice(table, 0, i, 2), 0)}; },
            [&] { return Exprs{row(i) + only_if(i > 0, i + 1)}; })[0];
      },
      [&](const Expr& i) {
        return repeat(2, zeros({2}, f64),
                      [&](const Expr& s, const Expr& j) { return s + row(i + j); });
      },
      [&](const Expr& i) {
        return while_loop(
            {zeros({2}, f64), i}, [&](const Exprs& s) { return s[1] < i + 2; },
            [&](const Exprs& s) { return Exprs{s[0] + row(s[1]), s[1] + 1}; }, {.max_steps = 3})[0];
      }};
  Exprs totals;
  totals.reserve(ways.size());
  for (const Rows& rows : ways) {
    totals.push_back(sum(repeat(steps, zeros({2}, f64),
                                [&](const Expr& s, const Expr& i) { return s + i * rows(i); })));
  }
  return totals;
}

TEST(LoopGradients, OfATableThatInnerLoopsAndBranchesReadAreRight) {
  const Expr table = input("table", f64, {20, 2});
  Doubles expected(40);
  for (int i = 0; i < 19; ++i) {
    for (int place = 2 * i; place < 2 * i + 4; ++place) expected[place] += i;
  }
  for (const Expr& total : totals_of_nested_lookups(table)) {
    // The total is linear in the table, so the second derivative of its square is known too.
    const Expr slopes = grad(square(total), table);
    const Machine machine(Graph({table}, {grad(total, table), grad(take(slopes, 2), table) / 2}),
                          {.placement = Placement::cpu});
    for (const Tensor& found : machine.run({tensor<double>({20, 2}, Doubles(40, 1))}))
      EXPECT_EQ(found.to_vector<double>(), expected);
  }
}

TEST(LoopGradients, OfATableThatInnerLoopsAndBranchesReadGrowInProportionToTheSteps) {
  const auto bytes_moved = [](std::int64_t steps, std::size_t way) {
    const Expr table = input("table", f64, {steps + 1, 2});
    const Machine machine(Graph({table}, {grad(totals_of_nested_lookups(table)[way], table)}),
                          {.placement = Placement::cpu});
    std::size_t bytes = 0;
    for (const Instruction& each : MachineState::of(machine).lowered.program->instructions)
      bytes += each.work.bytes;
    return bytes;
  };
  for (std::size_t way = 0; way < 4; ++way)
    EXPECT_LT(bytes_moved(100'000, way), 110 * bytes_moved(1000, way)) << way;
}

TEST_P(Loops, MakeAnUpdateInEachStepEvenIfItsValueIsTheSameInAll) {
  const Variable calls(zeros({}, i64));
  const Expr count = input("count", i64, {});
  const Expr rate = vec({2});
  const Expr last = repeat(count, zeros({1}), [&](const Expr& s) {
    return s + 3 * with_updates(rate, {{calls, calls + 1}});
  });
  const Machine counting = machine(Graph({count}, {last}));
  for (const std::int64_t steps : {0, 5}) {
    EXPECT_EQ(counting.run({steps})[0].to_vector<double>(),
              Doubles{6.0 * static_cast<double>(steps)});
    EXPECT_EQ(values(calls), Doubles{static_cast<double>(steps)});
  }
}

TEST_P(Loops, MayTakeGradientsThemselves) {
  const Expr target = vec({3, -1});
  const Doubles fitted = values(repeat(
      60, zeros({2}), [&](const Expr& w) { return w - 0.25 * grad(sum(square(w - target)), w); }));
  EXPECT_EQ(fitted, (Doubles{3, -1}));
}

TEST_P(Loops, ABadIndexIsAnErrorAndUpdatesNothing) {
  const Expr first = input("first", i64, {});
  const Expr table = named(vec({1, 2, 4, 8}), "table");
  const Variable total(zeros({}));
  const Expr more = repeat(3, take(vec({0, 0, 0}), first), [&](const Expr& sum, const Expr& step) {
    return sum + take(table, first + step);
  });
  const Machine add = machine(Graph({first}, {more}, {{total, total + more}}));
  EXPECT_EQ(add.run({1})[0].item<float>(), 14);
  EXPECT_ERROR(IndexError, "the index 4 is out of range for table", add.run({2})[0].wait());
  EXPECT_EQ(total.value().item<float>(), 14);
}

TEST(LoopCost, DoesNotGrowWithTheCount) {
  const Expr u = input("u", f32, {100});
  const auto lines = [&](std::int64_t root) {
    const Expr later = repeat(root * root, u, [](const Expr& x) { return tanh(smoothed(x)); });
    const Machine machine(Graph({u}, {grad(sum(later), u)}), {.placement = Placement::cpu});
    return std::ranges::count(machine.explain(), '\n');
  };
  EXPECT_EQ(lines(1'000'000), lines(10'000));
  EXPECT_EQ(lines(1000), lines(16));
}

TEST(LoopGradients, KeepAboutTwiceTheRootOfTheCountOfStatesAndForLinearStepsNone) {
  const Expr u = input("u", f32, {1 << 18});
  const auto states_kept = [&](const std::function<Expr(const Expr&)>& step) {
    return peak_bytes(Graph({u}, {grad(sum(repeat(10'000, u, step)), u)})) >> 20;
  };
  EXPECT_NEAR(static_cast<double>(states_kept([](const Expr& x) { return tanh(x); })), 205, 10);
  EXPECT_LE(states_kept(smoothed), 8);
}

TEST(LoopPlacement, FallsBackWhole) {
  const CustomOp twice = {
      .name = "twice",
      .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
      .cpu = [](const std::vector<Tensor>& x,
                const Tensor& out) { *out.data<float>() = 2 * x[0].item<float>(); }};
  const Expr x = input("x", f32, {});
  const Options prefer = {.placement = Placement::prefer_cuda};
  const auto through = [&](const std::function<Expr(const Expr&)>& step) {
    return Graph({x}, {repeat(20, x + 1, step) - 1});
  };
  const Machine refused =
      machine_with(std::make_shared<FakeGpu>(),
                   through([&](const Expr& y) { return custom(twice, {y}); }), prefer);
  EXPECT_EQ(refused.run({0})[0].item<float>(), (1 << 20) - 1);
  EXPECT_TRUE(contains(refused.explain(), "fallback: twice in it: the op has no CUDA kernel"));
  EXPECT_EQ(refused.stats().fallbacks, 1);

  const auto failing = std::make_shared<FakeGpu>();
  failing->launches.failing = 2;
  const Machine failed =
      machine_with(failing, through([](const Expr& y) { return y * 2; }), prefer);
  EXPECT_EQ(failed.run({0})[0].item<float>(), (1 << 20) - 1);
  EXPECT_EQ(failed.stats().fallbacks, 1);
}

TEST(LoopWatch, NamesTheNodeInTheBody) {
  const Expr falling = repeat(5, vec({3}), [](const Expr& x) { return named(log(x), "logged"); });
  EXPECT_ERROR(NumericError, "watch: logged = log(repeat's state 0) f32[1] made a NaN",
               eval(falling, {.watch = true}));
  const Expr dilated = repeat(2, vec({1, 3, 2}), [](const Expr& x) {
    return maximum(x, shift(x, 1, Border::constant(-INFINITY)));
  });
  EXPECT_EQ(eval(dilated, {.watch = true}).to_vector<double>(), (Doubles{3, 3, 2}));
}

TEST(LoopErrors, NameTheCause) {
  const Expr x = input("x", f32, {3});
  const auto same = [](const Expr& y) { return y; };
  EXPECT_ERROR(Error, "repeat: the number -1: the count is negative", repeat(-1, x, same));
  EXPECT_ERROR(TypeError, "the count has to be an integer", repeat(2.0, x, same));
  EXPECT_ERROR(ShapeError, "has to have rank 0", repeat(arange(2), x, same));
  EXPECT_ERROR(ShapeError,
               "repeat: state 0 is f32[3], and the body makes it f32[], of another shape",
               repeat(2, x, [](const Expr& y) { return sum(y); }));
  EXPECT_ERROR(TypeError, "of another dtype", repeat(0, x, [](const Expr& y) { return y > 0; }));
  EXPECT_ERROR(ShapeError, "the body takes 2 states and returns 1",
               repeat(2, {x, x}, [](const States& s) { return States{s[0]}; }));
  EXPECT_ERROR(ShapeError, "there is no state",
               repeat(2, States{}, [](const States& s) { return s; }));
  EXPECT_ERROR(Error, "grad: the gradient of repeat needs a count that is a number",
               grad(sum(repeat(input("n", i64, {}), x, same)), x));
  EXPECT_ERROR(Error, "steps_per_pass is -1", eval(1, {.steps_per_pass = -1}));
  Expr leaked;
  const Expr last = repeat(2, x, [&](const Expr& y) { return leaked = y + 1; });
  EXPECT_ERROR(Error, "Graph: an Expr that depends on repeat's state 0 is used outside the body",
               Graph({x}, {leaked}));
  EXPECT_ERROR(Error, "grad: an Expr that depends on repeat's state 0", grad(sum(last), leaked));
}

}  // namespace
}  // namespace muricea::test
