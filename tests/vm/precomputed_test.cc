// Work on constants and unchanged Variables is done once.
#include <atomic>
#include <thread>

#include "muricea/api/machine_state.h"
#include "muricea/compiler/precompute.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(PrecomputedWork, Target::cpu, Target::fake_gpu, Target::cuda);

Tensor filled(const Shape& shape, double value) {
  return eval(full(shape, value, f32), {.placement = Placement::cpu});
}

std::size_t precomputations_of(const Machine& machine) {
  return MachineState::of(machine).lowered.program->precomputations.size();
}

// y = x * (a + b) + 1 / c, with a row of Variables for each row of x.
struct Scaling {
  Expr x = input("x", f32, {3, 2});
  Variable a{vec({1, 2})};
  Variable b{vec({3, 4})};
  Variable c{vec({0.5, 0.25})};
  Graph graph{{x}, {x * (a + b) + 1 / c}};
  Tensor twos = filled({3, 2}, 2);

  Doubles first_row(const Machine& machine) const {
    const Doubles all = machine.run({twos})[0].to_vector<double>();
    return {all[0], all[1]};
  }
};

TEST_P(PrecomputedWork, IsRepeatedOnlyForTheVariablesThatChanged) {
  const Scaling s;
  const Machine scale = machine(s.graph);
  const auto kernels_for = [&](const Doubles& expected) {
    const std::uint64_t before = scale.stats().kernels;
    EXPECT_EQ(s.first_row(scale), expected);
    return scale.stats().kernels - before;
  };
  EXPECT_EQ(instructions(scale), Strings{"multiply, add"});
  EXPECT_TRUE(contains(scale.explain(), "precomputed when its Variables change"));
  EXPECT_TRUE(contains(scale.explain(), "precomputed values: 2, of 16 B in all, from 24 B"));
  EXPECT_EQ(kernels_for({10, 16}), 3);
  EXPECT_EQ(kernels_for({10, 16}), 1);
  s.a.assign(vec({2, 3}));
  EXPECT_EQ(kernels_for({12, 18}), 2);

  // Two updates bring the Variable back to the same memory.
  const Machine doubling = machine(Graph({}, {}, {{s.c, s.c * 2}}));
  for (int i = 0; i < 4; ++i) {
    doubling.run();
    doubling.run();
    const double c = 2 << (2 * i);
    EXPECT_EQ(kernels_for({10 + 1 / c, 14 + 2 / c}), 2);
    EXPECT_EQ(kernels_for({10 + 1 / c, 14 + 2 / c}), 1);
  }
  EXPECT_EQ(scale.stats().runs, 11);
}

TEST_P(PrecomputedWork, SeesWritesInPlaceAndDoesNotHinderThem) {
  const Variable table(filled({2048, 1024}, 0));
  const Expr x = input("x", f32, {2, 1024});
  const Machine read = machine(Graph({x}, {x + max(table, 0)}));
  const Machine whole = machine(Graph({}, {}, {{table, table + 1}}));
  const Expr row = input("row", i64, {});
  const Machine patch = machine(
      Graph({row}, {}, {{table, dynamic_update_slice(table, 0, row, full({1, 1024}, 9, f32))}}));
  ASSERT_EQ(precomputations_of(read), 1);
  const auto largest = [&] { return read.run({filled({2, 1024}, 0)})[0].to_vector<double>()[5]; };
  const auto address = [&] { return snapshot({state_of(table)})[0]->first().data(); };
  whole.run();
  const void* const place = address();
  for (int i = 1; i < 4; ++i) {
    EXPECT_EQ(largest(), i);
    whole.run();
    EXPECT_EQ(address(), place);
  }
  EXPECT_EQ(largest(), 4);
  patch.run({7});
  EXPECT_EQ(address(), place);
  EXPECT_EQ(largest(), 9);
}

TEST_P(PrecomputedWork, ComesFromTheSnapshotOfItsRun) {
  const Variable a(vec({0, 0}));
  const Variable b(vec({0, 0}));
  const Expr x = input("x", f32, {3, 2});
  // a and b are always equal. a is read both directly and through a precomputed value.
  const Machine read = machine(Graph({x}, {x + a + a * 2 - b * 3}));
  const Machine write = machine(Graph({}, {}, {{a, a + 1}, {b, b + 1}}));
  ASSERT_EQ(precomputations_of(read), 2);
  const Tensor ones = filled({3, 2}, 1);
  std::atomic<int> wrong = 0;
  const auto keep_reading = [&] {
    for (int i = 0; i < 300; ++i) wrong += read.run({ones})[0].to_vector<double>() != Doubles(6, 1);
  };
  std::atomic<int> readers = 2;
  const auto reader = [&] {
    keep_reading();
    --readers;
  };
  const std::jthread first(reader);
  const std::jthread second(reader);
  for (int i = 0; i < 100'000 && readers > 0; ++i) write.run();
  while (readers > 0) std::this_thread::yield();
  EXPECT_EQ(wrong, 0);
}

TEST_P(PrecomputedWork, KeepsTheBitsOfABatchNorm) {
  const nn::Module module{Random(3)};
  const nn::BatchNorm norm(module, 40);
  const Random random(1);
  norm.running_var.assign(uniform(random, {40}));
  norm.running_mean.assign(normal(random, {40}));
  const Tensor x = eval(normal(random, {2, 40, 9}));
  const Expr given = input("x", f32, x.shape());
  nn::Context context(nn::Mode::evaluation);
  const Machine kept = machine(Graph({given}, {norm(given, context)}));
  EXPECT_EQ(precomputations_of(kept), 1);
  EXPECT_EQ(instructions(kept).size(), 1);
  EXPECT_EQ(kept.run({x})[0].to_vector<float>(),
            machine(Graph({}, {norm(x, context)})).run()[0].to_vector<float>());
}

TEST(Precomputing, LeavesWhatWouldGainNothingOrHoldAWeightTwice) {
  const Expr x = input("x", f32, {8, 256});
  const Variable row(ones(256));
  const Variable same_shape(ones({8, 256}));
  const Variable weight(ones({256, 256}));
  const Variable narrow(ones({256, 8}, bf16));
  const auto count = [&x](const Expr& y, const std::vector<Update>& updates = {},
                          const Options& options = {.placement = Placement::cpu}) {
    return precomputations_of(Machine(Graph({x}, {y}, updates), options));
  };
  EXPECT_EQ(count(x * exp(row)), 1);
  EXPECT_EQ(count(x * sum(weight, 0)), 1);
  EXPECT_EQ(count(matmul(x, transpose(same_shape * 2))), 1);
  EXPECT_EQ(count(x * exp(row) + sin(exp(row))), 1);
  EXPECT_EQ(count(x * exp(row), {{row, row + 1}}), 0);
  EXPECT_EQ(count(x * exp(same_shape)), 0);
  EXPECT_EQ(count(matmul(x, weight * 2)), 0);
  EXPECT_EQ(count(matmul(x, cast(narrow, f32))), 0);
  EXPECT_EQ(count(x * take(row, arange(256))), 0);
  EXPECT_EQ(count(x * exp(row), {}, {.placement = Placement::cpu, .watch = true}), 0);
}

TEST(Precomputing, TakesRequestsAndSharesTheirResults) {
  const Expr x = input("x", f32, {256, 128});
  const Variable weight(cast(reshape(arange(128 * 256), {128, 256}), f32));
  const Variable trained(ones({128, 256}));
  const auto compile_plainly = [](std::span<const Expr> roots) {
    return lower({}, roots, {}, fuse(roots, true), {}).program;
  };
  const auto with_requests = [&] {
    const Exprs requested = {transpose(weight), transpose(trained), x * 2, weight + 1};
    const Exprs roots = {requested[0] + requested[1] + requested[2]};
    const Exprs updated = {trained};
    return precompute(roots, {updated, requested, /*is_automatic=*/false, compile_plainly});
  };
  const Precomputed first = with_requests();
  ASSERT_EQ(first.precomputations.size(), 1);
  EXPECT_EQ(first.precomputations[0]->program->variables, VariableStates{state_of(weight)});
  EXPECT_EQ(first.precomputations[0]->placeholders[0]->type().shape, x.shape());
  EXPECT_EQ(with_requests().precomputations, first.precomputations);
}

TEST(Precomputing, DoesLargeWorkOnConstantsOnceOnAGpuForAllMachines) {
  const auto gpu = std::make_shared<FakeGpu>();
  const Expr table = filled({512, 512}, 3);
  const auto scaling = [&](std::int64_t batch, std::size_t limit = 0) {
    const Expr x = input("x", f32, {batch, 512, 512});
    return machine_with(gpu, Graph({x}, {max(x * square(table))}),
                        {.placement = Placement::require_cuda, .device_memory_limit = limit});
  };
  constexpr std::size_t kTableBytes = sizeof(float) * 512 * 512;
  {
    const Machine first = scaling(1);
    const Machine second = scaling(2);
    EXPECT_TRUE(contains(first.explain(), "precomputed once"));
    EXPECT_EQ(first.run({gpu->upload(filled({1, 512, 512}, 2))})[0].item<double>(), 18);
    EXPECT_EQ(second.run({gpu->upload(filled({2, 512, 512}, 3))})[0].item<double>(), 27);
    EXPECT_EQ(second.stats().kernels + 1, first.stats().kernels);
    EXPECT_LT(gpu->bytes_in_use(), kTableBytes * 3 / 2);
  }
  EXPECT_EQ(gpu->bytes_in_use(), 0);
  const Machine limited = scaling(2, 2 * kTableBytes);
  EXPECT_EQ(precomputations_of(limited), 0);
  EXPECT_EQ(limited.run({filled({2, 512, 512}, 3)})[0].item<double>(), 27);
}

TEST(Precomputing, SharesResultsExceptInRealTime) {
  const Expr x = input("x", f32, {2, 8192});
  const Variable w(zeros(8192));
  for (const int threads : {1, 2}) {
    const Options options = {.placement = Placement::cpu, .threads = threads};
    const Machine first(Graph({x}, {x * exp(w)}), options);
    const Machine second(Graph({x}, {x + exp(w)}), options);
    EXPECT_EQ(first.run({filled(x.shape(), 3)})[0].to_vector<double>()[0], 3);
    EXPECT_EQ(second.run({filled(x.shape(), 3)})[0].to_vector<double>()[0], 4);
    EXPECT_EQ(second.stats().kernels, threads == 1 ? 2 : 1);
  }
}

TEST(Precomputing, SurvivesEachFailureOfAGpu) {
  for (const auto fuse :
       {&FakeGpu::allocations, &FakeGpu::copies, &FakeGpu::compiles, &FakeGpu::launches}) {
    for (int failing = 0; failing < 12; ++failing) {
      SCOPED_TRACE(failing);
      const auto gpu = std::make_shared<FakeGpu>();
      ((*gpu).*fuse).failing = failing;
      const Scaling s;
      const Machine scale = machine_with(gpu, s.graph, {.placement = Placement::prefer_cuda});
      const Tensor result = filled({3, 2}, 0);
      scale.run_into({s.twos}, {result});
      EXPECT_EQ(result.to_vector<double>()[1], 16);
      s.b.assign(vec({4, 5}));
      scale.run_into({s.twos}, {result});
      EXPECT_EQ(result.to_vector<double>()[1], 18);
    }
  }
}

TEST(Precomputing, LeavesARunOneLaunchOfTheSameRecording) {
  const auto gpu = std::make_shared<FakeGpu>();
  const Expr x = input("x", f32, {2, 2});
  const Variable w(ones({2, 2}));
  const Machine layer = machine_with(gpu, Graph({x}, {sum(matmul(x, w * 2))}),
                                     {.placement = Placement::require_cuda});
  const Tensor ones = gpu->upload(filled({2, 2}, 1));
  for (int i = 1; i <= 20; ++i) {
    w.assign(filled({2, 2}, i));
    EXPECT_EQ(layer.run({ones})[0].item<double>(), 16 * i);
  }
  EXPECT_EQ(precomputations_of(layer), 1);
  EXPECT_EQ(layer.stats().graph_launches, 19);
  EXPECT_EQ(layer.stats().graph_captures, 1);
}

}  // namespace
}  // namespace muricea::test
