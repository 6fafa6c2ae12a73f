// What runs promise about Variables.
#include <thread>

#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Variables, Target::cpu, Target::fake_gpu, Target::cuda);

Doubles held_by(const Variable& variable) { return variable.value().to_vector<double>(); }

TEST_P(Variables, BehaveAsCopies) {
  const Tensor given = vec({1, 2});
  const Variable w(given);
  given.data<float>()[0] = 9;
  w.value().data<float>()[1] = 9;
  EXPECT_EQ(values(w), (Doubles{1, 2}));
  w.assign(given);
  given.data<float>()[0] = 0;
  EXPECT_EQ(values(w), (Doubles{9, 2}));
  w.assign(resident(vec({3, 4})));
  EXPECT_EQ(held_by(w), (Doubles{3, 4}));
}

TEST_P(Variables, AreAllReadBeforeAnyIsUpdated) {
  const Variable a(vec({0}));
  const Variable b(vec({1}));
  const Machine fibonacci = machine(Graph({}, {a, a + b}, {{a, b}, {b, a + b}}));
  std::vector<std::vector<Tensor>> results(7);
  for (auto& each : results) each = fibonacci.run();
  const Doubles numbers = {0, 1, 1, 2, 3, 5, 8, 13, 21};
  for (std::size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(results[i][0].item<double>(), numbers[i]);
    EXPECT_EQ(results[i][1].item<double>(), numbers[i + 2]);
  }
  EXPECT_EQ(held_by(a), Doubles{13});
  EXPECT_EQ(held_by(b), Doubles{21});
}

TEST_P(Variables, TakeNumbersAndExpressions) {
  const Variable rate(tensor(f16, {}));
  const Variable count(tensor(u8, {}));
  machine(Graph({}, {}, {{rate, 0.5}, {count, 7}})).run();
  EXPECT_EQ(values(rate + count), Doubles{7.5});
  rate.assign(rate * 3);
  count.assign(200);
  EXPECT_EQ(eval({rate})[0].item<double>(), 1.5);
  EXPECT_EQ(held_by(count), Doubles{200});
  EXPECT_ERROR(TypeError, "of another dtype", count.assign(300));
  EXPECT_ERROR(TypeError, "of another dtype", Graph({}, {}, {{count, 0.5}}));
}

TEST_P(Variables, KeepNoHoldOnAnInput) {
  const Variable last(vec({0, 0}));
  const Expr x = input("x", f32, {2});
  const Tensor given = vec({1, 2});
  machine(Graph({x}, {}, {{last, x}})).run({given});
  given.data<float>()[0] = 9;
  EXPECT_EQ(held_by(last), (Doubles{1, 2}));
}

TEST_P(Variables, AreSharedBetweenMachinesOnAnyDevice) {
  const Variable w(vec({1, 2}));
  const Machine doubling = machine(Graph({}, {}, {{w, 2 * w}}));
  const Machine adding(Graph({}, {}, {{w, w + 1}}), {.placement = Placement::cpu});
  for (int round = 0; round < 3; ++round) {
    doubling.run();
    adding.run();
  }
  EXPECT_EQ(values(w), (Doubles{15, 23}));
}

TEST_P(Variables, StayOnTheDeviceAndTakeNoNewMemory) {
  const Variable w(eye(16));
  const Machine step = machine(Graph({}, {}, {{w, matmul(w, w) / 2 + w / 2}}));
  for (int run = 0; run < 3; ++run) step.run();
  const Stats before = step.stats();
  for (int run = 0; run < 10; ++run) step.run();
  EXPECT_EQ(step.stats().transfers, before.transfers);
  EXPECT_EQ(step.stats().device_allocations, before.device_allocations);
  EXPECT_EQ(held_by(w), values(eye(16)));
}

TEST_P(Variables, AreAllLeftAloneByARunWithABadIndex) {
  const Random rng(1);
  const Variable total(tensor(f32, {}));
  const Variable runs(tensor(i64, {}));
  const Expr index = input("index", i64, {});
  const Expr picked = take(vec({10, 20}), index, 0);
  const std::vector<Update> updates = {{total, total + picked + 0 * uniform(rng, {})},
                                       {runs, runs + 1}};
  for (const std::vector<Expr>& outputs : {std::vector{picked}, std::vector<Expr>{}}) {
    const Machine step = machine(Graph({index}, outputs, updates));
    const auto run = [&step](int i) {
      for (const Tensor& result : step.run({i})) result.wait();
    };
    run(0);
    EXPECT_ERROR(IndexError, "the index 2", run(2));
    run(1);
  }
  EXPECT_EQ(held_by(total), Doubles{60});
  EXPECT_EQ(held_by(runs), Doubles{4});
  EXPECT_EQ(held_by(rng.state()), (Doubles{1, 4}));
}

TEST_P(Variables, AreNotUpdatedFromAnEarlierRunsBadResult) {
  const Variable total(vec({0}));
  const Expr x = input("x", f32, {1});
  const Machine add = machine(Graph({x}, {}, {{total, total + x + 1}}));
  EXPECT_ERROR(IndexError, "the index 5", add.run({evaluate(take(vec({1}), vec<int>({5})))}));
  EXPECT_EQ(held_by(total), Doubles{0});
}

TEST_P(Variables, AreLeftAloneByARunThatTheWatchStops) {
  const Variable w(vec({2}));
  const Machine step = machine(Graph({}, {}, {{w, sqrt(w - 1) - 1}}), {.watch = true});
  step.run();
  EXPECT_ERROR(NumericError, "sqrt", step.run());
  EXPECT_EQ(held_by(w), Doubles{0});
}

TEST_P(Variables, AreUpdatedByThreadsInTurnAndNeverSeenInPart) {
  const Variable up(tensor(f32, {100}));
  const Variable down(tensor(f32, {3}));
  const std::vector<Machine> steps = {machine(Graph({}, {}, {{up, up + 1}, {down, down - 1}})),
                                      machine(Graph({}, {}, {{down, down - 2}, {up, up + 2}}))};
  const Machine balance = machine(Graph({}, {max(up) + min(down)}));
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int i = 0; i < 6; ++i) {
      threads.emplace_back([&, i] {
        for (int run = 0; run < 50; ++run) {
          steps[i % 2].run();
          EXPECT_EQ(balance.run()[0].item<double>(), 0);
        }
      });
    }
  }
  EXPECT_EQ(held_by(up), Doubles(100, 450));
}

// Whichever allocation, copy or launch fails, each run's update is made exactly once.
TEST(VariablesOnAFailingGpu, AreUpdatedOnceByARunThatFallsBack) {
  for (const auto fuse : {&FakeGpu::allocations, &FakeGpu::copies, &FakeGpu::launches}) {
    for (int failing = 0; failing < 9; ++failing) {
      const auto gpu = std::make_shared<FakeGpu>();
      ((*gpu).*fuse).failing = failing;
      const Variable w(tensor<float>({1, 1}, {1}));
      const Expr x = input("x", f32, {1, 1});
      const Machine step = machine_with(gpu, Graph({x}, {}, {{w, matmul(w + 1, x) + 1}}),
                                        {.placement = Placement::prefer_cuda});
      for (int run = 0; run < 4; ++run) step.run({tensor<float>({1, 1}, {2})});
      ((*gpu).*fuse).failing = -1;
      EXPECT_EQ(held_by(w), Doubles{61}) << failing;
    }
  }
}

TEST(VariablesOnAFailingGpu, ReportABadIndexThoughEveryResultIsOnTheHost) {
  const CustomOp on_host = {.name = "nothing",
                            .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
                            .cpu = [](const auto&, const Tensor& out) { *out.data<int>() = 0; }};
  const Variable w(vec({1, 2}));
  const Expr i = input("i", i32, {});
  const Machine step = machine_with(std::make_shared<FakeGpu>(),
                                    Graph({i}, {custom(on_host, {i})}, {{w, w + take(w, i)}}),
                                    {.placement = Placement::prefer_cuda});
  EXPECT_ERROR(IndexError, "the index 2", step.run({2})[0].wait());
  EXPECT_EQ(held_by(w), (Doubles{1, 2}));
}

TEST(VariablesOnAFailingGpu, AreLostWithItUntilTheyAreAssigned) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->launches.failing = 1;
  gpu->launch_failure_is_fatal = true;
  const Variable w(vec({1}), "w");
  const Machine step =
      machine_with(gpu, Graph({}, {}, {{w, w + 1}}), {.placement = Placement::prefer_cuda});
  step.run();
  EXPECT_ERROR(DeviceError, "the launch failed", step.run());
  EXPECT_ERROR(DeviceError, "the Variable w f32[1] cannot be read", w.value());
  EXPECT_ERROR(DeviceError, "the Variable w f32[1] cannot be read", step.run());
  w.assign(vec({5}));
  step.run();
  EXPECT_EQ(held_by(w), Doubles{6});
}

Expr two_draws(const Random& rng) {
  const Expr first = uniform(rng, {200, 100});
  return cast(normal(rng, {200, 100}) * 3 - first, bf16);
}

TEST(Variable, HasTheSameDrawsWheneverItIsFirstRead) {
  const Random eager(7);
  const Random rng(7);
  const Variable first(two_draws(rng));
  const Variable second(two_draws(rng));
  const Tensor third = eval(two_draws(rng));
  rng.state().assign(vec<std::int64_t>({0, 0}));
  const Tensor read_by_a_graph = eval(second);
  for (const Tensor& found : {first.value(), read_by_a_graph, third})
    EXPECT_EQ(found.to_vector<float>(), eval(two_draws(eager)).to_vector<float>());
}

TEST(Variable, ReadsOtherValuesThanDrawsAtOnce) {
  const Variable scale(vec({0}));
  const Tensor factor = vec({0});
  const Variable by_variable(two_draws(Random(0)) * scale);
  const Variable by_constant(two_draws(Random(0)) * factor);
  scale.assign(vec({1}));
  *factor.data<float>() = 1;
  EXPECT_FALSE(eval(any(by_variable) | any(by_constant)).item<bool>());
}

TEST(Variable, DrawsNothingUntilItIsNeeded) {
  // No machine has the memory for these weights.
  const nn::Linear huge(nn::Module(Random(0)), 1 << 24, 1 << 24, {.bias = false});
  EXPECT_THROW(huge.weight.value(), MemoryError);

  const Variable replaced(two_draws(Random(0)), "w");
  Checkpoint({replaced}).assign({{"w", tensor(bf16, {200, 100})}});
  EXPECT_FALSE(eval(any(replaced)).item<bool>());
}

TEST(Variable, SaysWhatItRefuses) {
  const Variable w(vec({1, 2}), "w");
  EXPECT_ERROR(ShapeError, "the Variable w f32[2]: the tensor is f32[1]", w.assign(vec({1})));
  EXPECT_ERROR(TypeError, "of another dtype", w.assign(vec<int>({1, 2})));
  EXPECT_ERROR(Error, "two updates", Graph({}, {}, {{w, w + 1}, {w, w + 2}}));
  EXPECT_ERROR(ShapeError, "w f32[2]", Graph({}, {}, {{w, sum(w)}}));
  EXPECT_ERROR(TypeError, "w f32[2]", Graph({}, {}, {{w, cast(w, f64)}}));
  EXPECT_ERROR(Error, "x f32[2]", Variable(input("x", f32, {2}) + 1));
  EXPECT_ERROR(Error, "never assigned", Variable().value());
}

}  // namespace
}  // namespace muricea::test
