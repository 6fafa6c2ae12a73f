// Writes in place, into a loop's state and into a Variable.
#include <atomic>
#include <thread>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(InPlace, Target::cpu, Target::fake_gpu, Target::cuda);

constexpr std::int64_t kRows = 1024;
constexpr std::int64_t kWidth = 257;

Expr table(DType dtype = f32) {
  return cast(reshape(arange(kRows * kWidth) % 97, {kRows, kWidth}), dtype);
}

std::size_t bytes_moved(const Machine& machine) {
  std::size_t bytes = 0;
  for (const Instruction& each : MachineState::of(machine).lowered.program->instructions)
    bytes += each.work.bytes;
  return bytes;
}

// Each writes a few slices of x, at places that depend on i.
using Write = std::function<Expr(const Expr& x, const Expr& i)>;
std::vector<Write> writes() {
  const auto places = [](const Expr& i) { return stack({i, -1 - i, i, cast(3, i64)}); };
  const auto rows = [](const Expr& x, const Expr& i) {
    return dynamic_slice(x, 0, i + 1, 4) * 3 - 90;
  };
  return {[=](const Expr& x, const Expr& i) { return dynamic_update_slice(x, 0, i, rows(x, i)); },
          [=](const Expr& x, const Expr& i) { return scatter_add(x, places(i), rows(x, i)); },
          [=](const Expr& x, const Expr& i) {
            return dynamic_update_slice(x, 1, -2 - i, dynamic_slice(x, 1, i, 2));
          },
          [=](const Expr& x, const Expr& i) { return scatter(x, places(i), rows(x, i)); },
          [=](const Expr& x, const Expr& i) { return scatter_max(x, places(i), rows(x, i)); },
          [=](const Expr& x, const Expr& i) { return scatter_min(x, places(i), 40, 1); },
          [=](const Expr& x, const Expr& i) { return scatter_add(x, i, take(x, i + 1, 0)); },
          [=](const Expr& x, const Expr& i) {
            return reshape(scatter(reshape(x, -1), i * 1000, 7), x.shape());
          }};
}

// A GPU compiles kernels for each, and the first three use all that is new on it.
std::vector<Write> writes_for(Target target) {
  std::vector<Write> all = writes();
  if (target == Target::cuda) all.resize(3);
  return all;
}

TEST_P(InPlace, StatesAndVariablesCostWhatIsWrittenAndGetTheSameValues) {
  constexpr int kSteps = 5;
  for (const Write& write : writes_for(GetParam())) {
    const Tensor first = eval(table(), {.placement = Placement::cpu});
    Expr unrolled = first;
    for (int i = 0; i < kSteps; ++i) unrolled = write(unrolled + 0, cast(i, i64));
    const Array expected = to_array(eval(unrolled, {.placement = Placement::cpu}));
    const std::size_t whole = byte_size(f32, first.shape());

    const Expr x = input("x", f32, first.shape());
    const Machine looping = machine(Graph({x}, {repeat(kSteps, x, write)}));
    const Tensor given = resident(first);
    for (int run = 0; run < 2; ++run) EXPECT_TRUE(matches(looping.run({given})[0], expected));
    EXPECT_LT(bytes_moved(looping), whole) << looping.explain();

    const Variable variable(first);
    const Expr i = input("i", i64, {});
    const Machine updating = machine(Graph({i}, {}, {{variable, write(variable, i)}}));
    for (int step = 0; step < kSteps; ++step) updating.run({step});
    EXPECT_TRUE(matches(variable.value(), expected));
    EXPECT_LT(bytes_moved(updating), whole / 4) << updating.explain();
    const auto plan = MachineState::of(updating).executor.plan();
    EXPECT_LT(plan->memory.host.peak_bytes + plan->memory.device.peak_bytes, 2 * whole);
  }
}

TEST_P(InPlace, OtherResultsSeeTheOldValueOrTheNewAsTheyAsk) {
  const Variable variable(zeros({kRows, kWidth}));
  const Variable other(zeros({}));
  const Expr i = input("i", i64, {});
  const Expr next = dynamic_update_slice(variable, 0, i, ones({1, kWidth}));
  const Machine updating = machine(Graph({i}, {sum(next), sum(next - variable), next, variable},
                                         {{variable, next}, {other, sum(variable)}}));
  std::vector<std::vector<Tensor>> runs;
  for (const int row : {0, 1, 2}) runs.push_back(updating.run({row}));
  for (int run = 0; run < 3; ++run) {
    EXPECT_EQ(runs[run][0].item<float>(), (run + 1) * kWidth);
    EXPECT_EQ(runs[run][1].item<float>(), kWidth);
    EXPECT_EQ(std::ranges::count(runs[run][2].to_vector<float>(), 1), (run + 1) * kWidth);
    EXPECT_EQ(std::ranges::count(runs[run][3].to_vector<float>(), 1), run * kWidth);
  }
  EXPECT_EQ(other.value().item<float>(), 2 * kWidth);
  EXPECT_TRUE(contains(updating.explain(), "in place"));
}

TEST_P(InPlace, AStateMayBeWrittenTwiceInAStepOfAnyLoopWithGradients) {
  const Expr x = input("x", f32, {kRows, kWidth});
  const Expr count = input("count", i64, {});
  const auto swap_rows = [](const Expr& u, const Expr& i) {
    const Expr moved = dynamic_update_slice(u, 0, i, dynamic_slice(u, 0, i + 1, 1));
    return dynamic_update_slice(moved, 0, i + 1, dynamic_slice(u, 0, i, 1));
  };
  const Expr sunk = while_loop(
      {x, 0}, [&](const Exprs& s) { return s[1] < count; },
      [&](const Exprs& s) { return Exprs{swap_rows(s[0], s[1]), s[1] + 1}; }, {.max_steps = 5})[0];
  const Expr sunk_row = dynamic_slice(sunk, 0, count, 1);
  const Machine sinking = machine(Graph({x, count}, {sunk_row, sum(grad(sum(sunk_row), x), 1)}));
  const Tensor given = resident(eval(table(), {.placement = Placement::cpu}));
  Doubles only_the_first(kRows);
  only_the_first[0] = kWidth;
  for (const int steps : {3, 0, 4, 5}) {
    const std::vector<Tensor> results = sinking.run({given, steps});
    EXPECT_TRUE(matches(results[0], counting(f32, {1, kWidth}, 97)));
    EXPECT_EQ(results[1].to_vector<double>(), only_the_first);
  }
  EXPECT_TRUE(contains(sinking.explain(), "in place"));
}

TEST_P(InPlace, ABadIndexBeforeTheWriteOrAfterItChangesNothing) {
  const Variable variable(table());
  const Array before = to_array(variable.value());
  const Expr i = input("i", i64, {});
  const Expr j = input("j", i64, {});
  const Expr next = scatter_add(variable, i, ones({kWidth}));
  const Machine updating = machine(Graph({i, j}, {take(next, j, 0)}, {{variable, next}}));
  const Machine undoing =
      machine(Graph({i}, {}, {{variable, scatter_add(variable, i, -ones({kWidth}))}}));
  for (int round = 0; round < 3; ++round) {
    // The first two runs lead to a replay.
    for (const Machine* each : {&updating, &updating}) each->run({5, 5});
    for (const Machine* each : {&undoing, &undoing}) each->run({5});
    EXPECT_ERROR(IndexError, "scatter_add: the index 1024 is out of range",
                 updating.run({kRows, 0})[0].wait());
    EXPECT_ERROR(IndexError, "take: the index 1024 is out of range",
                 updating.run({7, kRows})[0].wait());
    EXPECT_TRUE(matches(variable.value(), before));
  }
}

TEST_P(InPlace, ABadIndexKeepsTheRunsOtherUpdatesBackToo) {
  const Variable variable(table());
  const Variable copy(zeros({kRows, kWidth}));
  const Variable runs(zeros({}));
  const Array before = to_array(variable.value());
  const Expr i = input("i", i64, {});
  const Expr next = dynamic_update_slice(variable, 0, 3, full({1, kWidth}, 5000));
  const std::vector<Update> updates = {{variable, next}, {copy, next}, {runs, runs + 1}};
  // The second index is known only when the slice has been written.
  for (const Expr& index : {i, i + cast(max(slice(next, 0, 3, 4)), i64)}) {
    const Machine failing = machine(Graph({i}, {take(next, index, 0)}, updates));
    for (int run = 0; run < 3; ++run)
      EXPECT_ERROR(IndexError, "out of range", failing.run({kRows})[0].wait());
    EXPECT_TRUE(matches(variable.value(), before));
    EXPECT_EQ(eval(max(abs(copy)) + runs).item<int>(), 0);
  }
}

TEST_P(InPlace, AWriteIsUndoneAfterItsGuardsMemoryHasBeenReused) {
  const Variable variable(zeros({kRows, kWidth}));
  const Expr i = input("i", i64, {});
  const Expr j = input("j", i64, {});
  const Expr next = dynamic_update_slice(variable, 0, i, full({1, kWidth}, 7));
  const Expr sums = sum(next, 0);
  const Expr state = cumsum(sums * sums, 0) * 0 + floor(sum(sums));
  const Expr result = repeat(3, state, [&](const Expr& x) { return x + take(x, j, 0); });
  const Machine failing = machine(Graph({i, j}, {result}, {{variable, next}}));
  EXPECT_ERROR(IndexError, "9999", failing.run({5, 9999}));
  EXPECT_EQ(eval(sum(variable)).item<int>(), 0);
}

TEST_P(InPlace, ReadersSeeAllOfARunOrNone) {
  const Variable a(zeros({kRows, kWidth}));
  const Variable b(zeros({kRows, kWidth}));
  const Variable runs(zeros({}));
  const Expr i = input("i", i64, {});
  const Expr row = ones({kWidth});
  const Machine writer = machine(
      Graph({i}, {}, {{a, scatter_add(a, i, row)}, {runs, runs + 1}, {b, scatter_add(b, i, row)}}));
  const Machine reader = machine(Graph({}, {stack({sum(a), sum(b), runs * kWidth})}));
  std::atomic<bool> is_done = false;
  std::thread writing([&] {
    for (int run = 0; run < 50'000 && !is_done; ++run) writer.run({run % kRows});
  });
  for (int read = 0; read < 30; ++read) {
    const Doubles sums = reader.run()[0].to_vector<double>();
    EXPECT_EQ(sums, Doubles(3, sums[0]));
    std::this_thread::yield();
  }
  is_done = true;
  writing.join();
}

TEST(InPlaceUpdates, AreMadeOnceWhateverFailsOnTheDevice) {
  for (const auto fuse : {&FakeGpu::launches, &FakeGpu::copies, &FakeGpu::allocations}) {
    for (int failing = 0; failing < 12; ++failing) {
      const auto gpu = std::make_shared<FakeGpu>();
      const Variable a(zeros({kRows, kWidth}));
      const Variable b(zeros({kRows, kWidth}));
      const Expr i = input("i", i64, {});
      const Expr next = scatter_add(a, i, ones({kWidth}));
      const Machine updating = machine_with(
          gpu, Graph({i}, {sum(next)}, {{a, next}, {b, scatter_add(b, i, take(next, i, 0))}}),
          {.placement = Placement::prefer_cuda, .replay = false});
      updating.run({2});
      ((*gpu).*fuse).failing = ((*gpu).*fuse).count + failing;
      updating.run({2});
      ((*gpu).*fuse).failing = -1;
      EXPECT_EQ(updating.run({2})[0].item<float>(), 3 * kWidth) << failing;
      EXPECT_EQ(eval(sum(b), {.placement = Placement::cpu}).item<float>(), 6 * kWidth) << failing;
    }
  }
}

TEST(InPlaceUpdates, TakeTheVariablesSizeOnce) {
  const auto gpu = std::make_shared<FakeGpu>();
  const Variable variable(table());
  const Expr i = input("i", i64, {});
  const Machine updating = machine_with(
      gpu, Graph({i}, {}, {{variable, dynamic_update_slice(variable, 0, i, ones({1, kWidth}))}}),
      {.placement = Placement::require_cuda});
  for (int run = 0; run < 4; ++run) {
    updating.run({run});
    EXPECT_EQ(variable.value().to_vector<float>()[run * kWidth], 1);
  }
  EXPECT_LT(gpu->bytes_in_use(), byte_size(f32, {kRows, kWidth}) * 5 / 4);
}

TEST(InPlaceUpdates, AreMadeToManySmallVariables) {
  const Expr i = input("i", i64, {});
  std::vector<Update> updates;
  for (int number = 0; number < 16; ++number) {
    const Variable cache(zeros({128, kWidth}));
    updates.push_back({cache, dynamic_update_slice(cache, 0, i, full({1, kWidth}, number))});
  }
  const Machine step(Graph({i}, {}, updates), {.placement = Placement::cpu});
  step.run({3});
  EXPECT_LT(bytes_moved(step), sizeof(float) * 128 * kWidth);
  EXPECT_EQ(eval(sum(updates[5].variable)).item<int>(), 5 * kWidth);
}

TEST(InPlaceUpdates, SaveTheRowsAtOnePositionTogether) {
  const Expr i = input("i", i64, {});
  const Expr row = input("row", f32, {1, kWidth});
  std::vector<Update> updates;
  for (int number = 0; number < 16; ++number) {
    const Variable cache(zeros({128, kWidth}));
    updates.push_back({cache, dynamic_update_slice(cache, 0, i, row)});
  }
  const Machine step(Graph({i, row}, {}, updates), {.placement = Placement::cpu});
  // The others are the position, and an overwrite for each Variable.
  EXPECT_EQ(instructions(step).size(), 18) << step.explain();
  step.run({3, eval(ones({1, kWidth}))});
  EXPECT_ERROR(IndexError, "128", step.run({128, eval(zeros({1, kWidth}))}));
  for (const Update& each : updates) EXPECT_EQ(eval(sum(each.variable)).item<int>(), kWidth);
}

TEST(InPlaceUpdates, LetATraceReadTheVariable) {
  const Variable variable(zeros({kRows, kWidth}));
  const Expr next = scatter_add(variable, 0, ones({kWidth}));
  Doubles seen;
  const auto read = [&](const std::string&, const Tensor&) {
    seen.push_back(variable.value().to_vector<double>()[0]);
  };
  const Machine updating(Graph({}, {}, {{variable, next}}),
                         {.placement = Placement::cpu, .trace = {sum(next)}, .on_trace = read});
  for (int run = 0; run < 2; ++run) updating.run();
  EXPECT_EQ(seen, (Doubles{0, 1}));
}

TEST(InPlaceScatters, TakeNumbersAndWiderRowsInto16Bits) {
  const Variable variable(tile(table(bf16), {2, 1}));
  const Expr i = input("i", i64, {});
  // Row 97 starts with a 0.
  for (const auto& [next, expected] :
       {std::pair{scatter(variable, i, 3), 3.0}, std::pair{scatter_add(variable, i, 0.5), 3.5},
        std::pair{scatter_max(variable, i, full({kWidth}, 8.001, f32)), 8.0}}) {
    const Machine updating(Graph({i}, {}, {{variable, next}}), {.placement = Placement::cpu});
    updating.run({97});
    EXPECT_EQ(variable.value().to_vector<double>()[97 * kWidth], expected);
    EXPECT_LT(bytes_moved(updating), byte_size(bf16, variable.shape()) / 4) << updating.explain();
  }
}

TEST(InPlaceScatters, KeepTheirGradientsAndAreSaved) {
  const Variable variable(table(f64));
  const Expr updates = ones({2, kWidth}, f64);
  const Expr next = scatter(variable, vec<int>({4, 4}), updates);
  const Exprs slopes = grad(sum(next), {variable, updates});
  const std::filesystem::path file = scratch_folder() / "scatter.safetensors";
  save_graph(file, Graph({}, {sum(slopes[0]), sum(slopes[1], 1), sum(next - variable)}));
  const std::vector<Tensor> results =
      Machine(load_graph(file), {.placement = Placement::cpu}).run();
  EXPECT_EQ(results[0].item<double>(), (kRows - 1) * kWidth);
  EXPECT_EQ(results[1].to_vector<double>(), (Doubles{0, kWidth}));
  EXPECT_EQ(results[2].item<double>(), eval(sum(1 - take(table(f64), 4, 0))).item<double>());
}

}  // namespace
}  // namespace muricea::test
