// Loops and branches within a recording, where the GPU itself decides what runs.
#include "muricea/graph/node.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class ReplayedControlFlow : public OnTargets {
 protected:
  /// Runs the graph for each count, and expects the results of runs that are not replayed.
  /// Returns how many kernels the recording has.
  std::uint64_t expect_replayed(const Expr& count, const Exprs& outputs,
                                const std::vector<int>& counts) {
    const Graph graph({count}, outputs);
    const Machine replaying = machine(graph);
    const Machine launching = machine(graph, {.replay = false});
    replaying.run({1});
    const std::uint64_t launched = replaying.stats().kernels;
    // Results that are kept give each run new addresses.
    std::vector<std::vector<Tensor>> runs;
    runs.reserve(counts.size());
    for (const int each : counts) runs.push_back(replaying.run({each}));
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const std::vector<Tensor> expected = launching.run({counts[run]});
      for (std::size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(matches(runs[run][i], to_array(expected[i])))
            << counts[run] << ", result " << i;
    }
    EXPECT_EQ(replaying.stats().graph_launches, counts.size());
    return (replaying.stats().kernels - launched) / counts.size();
  }
};
INSTANTIATE_TEST_SUITE_P(, ReplayedControlFlow, testing::Values(Target::fake_gpu, Target::cuda),
                         testing::PrintToStringParamName());

Expr mixed_up(const Expr& x) { return sin(x + mean(x)); }

// Takes `count` steps.
Expr counted(const Expr& count, const Expr& first, const std::function<Expr(const Expr&)>& step,
             std::int64_t max_steps = 0) {
  return while_loop(
      {first, 0}, [&](const Exprs& s) { return s[1] < count; },
      [&](const Exprs& s) { return Exprs{step(s[0]), s[1] + 1}; }, {.max_steps = max_steps})[0];
}

TEST_P(ReplayedControlFlow, AWhileLoopStopsAtAnyStepOfATurn) {
  const Expr count = input("count", i64, {});
  // The passes over the smaller state run ahead of the gates.
  for (const std::int64_t size : {100, 1 << 20}) {
    expect_replayed(count, {counted(count, linspace(0, 1, size, f32), mixed_up)},
                    size < 1000 ? std::vector{0, 1, 7, 8, 9, 16, 21} : std::vector{0, 1, 2, 3});
  }
}

TEST_P(ReplayedControlFlow, LoopsAndBranchesNestWithMatmulsAndGradients) {
  const Expr count = input("count", i64, {});
  const Expr w = sin(reshape(arange(256 * 256, f32), {256, 256})) / 16;
  const auto step = [&](const Expr& x) {
    const auto product = [&] { return Exprs{matmul(x, w)}; };
    return cond(count % 2 > 0, product,
                [&] { return Exprs{counted(count - 3, x, mixed_up, 3)}; })[0];
  };
  const Expr last = repeat(2, w, [&](const Expr& x) { return counted(count, x, step, 6); });
  expect_replayed(count, {last, grad(sum(last), w)}, {0, 3, 4, 6});
}

// The rows of 5 floats are padded, and the gradient walks them backwards.
TEST_P(ReplayedControlFlow, ALongScanAndItsGradientAreNotUnrolled) {
  const Expr scale = input("scale", i64, {});
  const Expr w = sin(reshape(arange(25, f32), {5, 5})) / 4;
  const auto step = [&](const Exprs& s, const Exprs& rows) {
    const Expr next = mixed_up(matmul(s[0], w) + rows[0]);
    return Scanned{{next}, {next}};
  };
  for (const std::int64_t steps : {300, 1001}) {
    const Expr xs = cos(reshape(arange(steps * 5, f32), {steps, 5}) * scale);
    const Scanned all = scan({zeros({5})}, {xs}, step);
    const Exprs results = {all.state[0], all.outputs[0], grad(sum(all.outputs[0]), xs)};
    EXPECT_LT(expect_replayed(scale, results, {2, 3}), 600);
  }
}

// One has two versions of its body, one writes in place, and one lies within a while loop.
TEST_P(ReplayedControlFlow, ALongRepeatOfAnyKindIsNotUnrolled) {
  const Expr count = input("count", i64, {});
  const Expr first = linspace(0, 1, 100, f32) * count;
  const auto leapfrog = [](const Exprs& s) { return Exprs{mixed_up(s[0]) - s[1], s[0]}; };
  const auto tally = [](const Expr& x, const Expr& step) {
    return dynamic_update_slice(x, 0, step + 1, dynamic_slice(x, 0, step, 1) + 1);
  };
  const auto inner = [](const Expr& x) {
    return repeat(500, x, [](const Expr& y) { return mixed_up(y) + y; });
  };
  for (const Expr& last :
       {repeat(1003, {first, first}, leapfrog)[0], repeat(1000, zeros({4096}) + count, tally),
        counted(count, first, inner)}) {
    EXPECT_LT(expect_replayed(count, {last}, {0, 3}), 600);
  }
}

TEST_P(ReplayedControlFlow, FailsAsItWouldFromTheHost) {
  const Expr count = input("count", i64, {});
  const Expr first = linspace(0, 1, 100, f32);
  const Machine bounded = machine(Graph({count}, {counted(count, first, mixed_up, 10)}));
  const Exprs end = while_loop(
      {first, count}, [&](const Exprs& s) { return take(vec({0, 1, 1}), s[1]) > 0; },
      [](const Exprs& s) { return Exprs{mixed_up(s[0]), s[1] + 1}; });
  const Machine searching = machine(Graph({count}, end));
  for (int round = 0; round < 2; ++round) {
    bounded.run({10})[0].wait();
    EXPECT_ERROR(NumericError, "still holds after max_steps, 10", bounded.run({11})[0].wait());
    searching.run({0})[0].wait();
    EXPECT_ERROR(IndexError, "the index 3 is out of range", searching.run({1})[0].wait());
  }
  EXPECT_EQ(bounded.stats().graph_launches, 3);
  EXPECT_EQ(searching.stats().graph_launches, 3);
}

}  // namespace
}  // namespace muricea::test
