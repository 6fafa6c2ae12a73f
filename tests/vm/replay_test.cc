// Steady runs as one launch. The fake GPU runs a recording's launches as late as their dependencies
// allow, so one that is missing gives wrong values.
#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

MURICEA_TEST_ON(Replays, Target::fake_gpu, Target::cuda);

Tensor filled(float value) { return tensor<float>({4, 4}, std::vector<float>(16, value)); }

// From x and s, each element of the result is 4 s x² + 1.
Graph kernels_round_a_product() {
  const Expr x = input("x", f32, {4, 4});
  const Expr s = input("s", f32, {});
  return {{x, s}, {matmul(x * s, abs(x)) + 1}};
}

TEST_P(Replays, NeedNoNewCaptureForNewAddressesOrNumbers) {
  const Machine compiled = machine(kernels_round_a_product());
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  for (int i = 0; i < 20; ++i) {
    inputs.push_back(resident(filled(static_cast<float>(i))));
    results.push_back(compiled.run({inputs.back(), i + 2})[0]);
  }
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(results[i].to_vector<double>(), Doubles(16, 4 * (i + 2) * i * i + 1));
  }
  EXPECT_EQ(compiled.stats().graph_captures, 1);
  EXPECT_EQ(compiled.stats().graph_launches, 19);
}

TEST_P(Replays, StopCapturingWhenAProductsOwnOperandsKeepMoving) {
  const Expr x = input("x", f32, {2, 4, 4});
  // Each has a batch of its own matrices, and so goes to cuBLAS.
  const Machine compiled = machine(Graph({x}, {matmul(matmul(x, x) + 1, x)}));
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  for (int i = 0; i < 20; ++i) {
    inputs.push_back(resident(tensor<float>({2, 4, 4}, std::vector(32, static_cast<float>(i)))));
    results.push_back(compiled.run({inputs.back()})[0]);
  }
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(results[i].to_vector<double>(), Doubles(32, 4 * (4 * i * i + 1) * i));
  }
  EXPECT_LE(compiled.stats().graph_captures, 3);
  EXPECT_EQ(compiled.stats().graph_launches, 19);
}

TEST_P(Replays, HoldALoopWithAFixedCount) {
  const Expr x = input("x", f32, {4, 4});
  const auto graph = [&x](const Expr& count, bool products) {
    const Expr later = repeat(count, x, [&](const Expr& u) {
      return repeat(3, products ? matmul(u, x) : u - sum(x), [](const Expr& v) { return v / 2; });
    });
    return Graph({x}, {later, later + x});
  };
  for (const bool products : {false, true}) {
    const Machine compiled = machine(graph(5, products));
    std::vector<Tensor> inputs;
    for (int i = 0; i < 8; ++i) {
      inputs.push_back(resident(filled(static_cast<float>(i))));
      // All 16 elements stay equal, and f32 holds every value on the way exactly.
      double later = i;
      for (int step = 0; step < 5; ++step) later = (products ? 4 * later * i : later - 16 * i) / 8;
      EXPECT_EQ(compiled.run({inputs.back()})[1].to_vector<double>(), Doubles(16, later + i));
    }
    EXPECT_EQ(compiled.stats().graph_launches, 7);
    EXPECT_LE(compiled.stats().graph_captures, products ? 3 : 1);
  }
  EXPECT_TRUE(contains(machine(graph(20'000, false)).explain(), "CUDA Graph"));
  EXPECT_FALSE(contains(machine(graph(argmax(x), false)).explain(), "CUDA Graph"));
}

class SmallModel {
 public:
  SmallModel() {
    const Expr x = sin(reshape(arange(32 * 20, f32), {32, 20}));
    Expr y = eval(x, {.placement = Placement::cpu});
    for (const char* name : {"a", "b", "c"}) y = tanh(nn::Linear(model_ / name, 20, 20)(y));
    const Expr loss = nn::cross_entropy(y, arange(32) % 20);
    optimizer.emplace(model_.parameters());
    graph.emplace(Graph({}, {loss}, optimizer->minimize(loss)));
  }

  std::optional<nn::Adam> optimizer;
  std::optional<Graph> graph;

 private:
  nn::Module model_{Random(1)};
};

TEST_P(Replays, OfATrainingStepGiveTheBitsOfRunsKernelByKernel) {
  const SmallModel replayed;
  const SmallModel direct;
  const Machine step = machine(*replayed.graph);
  for (int run = 0; run < 12; ++run) {
    for (const SmallModel* each : {&replayed, &direct})
      each->optimizer->set_learning_rate(0.1 / (run + 1));
    // A Machine's first run is never a replay.
    EXPECT_EQ(step.run()[0].item<double>(), machine(*direct.graph).run()[0].item<double>());
  }
  EXPECT_EQ(step.stats().graph_launches, 11);
  EXPECT_LE(step.stats().graph_captures, 2);
}

TEST_P(Replays, LetIndependentBranchesRunTogether) {
  const Expr x = input("x", f32, {2, 8, 8});
  const Expr left = matmul(matmul(x, x), x);
  const Expr right = matmul(matmul(transpose(x, {0, 2, 1}), x), x);
  const Machine compiled = machine(Graph({x}, {left + right}));
  std::vector<std::size_t> waits;
  const auto plan = MachineState::of(compiled).executor.plan();
  for (const Action& action : plan->actions)
    waits.push_back(std::get<Compute>(action).after.size());
  std::ranges::sort(waits);
  EXPECT_EQ(waits, (std::vector<std::size_t>{0, 0, 1, 1, 2}));
}

TEST_P(Replays, AreOffIfAskedAndUnderAMemoryLimit) {
  for (const Options& options :
       {Options{.replay = false}, Options{.device_memory_limit = 1 << 26}}) {
    const Machine compiled = machine(kernels_round_a_product(), options);
    for (int run = 0; run < 3; ++run) {
      EXPECT_EQ(compiled.run({filled(2), 3})[0].to_vector<double>(), Doubles(16, 49));
    }
    EXPECT_EQ(compiled.stats().graph_captures, 0);
  }
}

TEST(Replay, GivesWayToPlainLaunchesIfThereIsNoRoomToStage) {
  const auto gpu = std::make_shared<FakeGpu>();
  const Expr x = input("x", f32, {4, 4});
  const Machine compiled =
      machine_with(gpu, Graph({x}, {matmul(x, x) + 1}), {.placement = Placement::require_cuda});
  std::vector<Tensor> inputs(6);
  for (Tensor& each : inputs) each = gpu->upload(filled(2));
  for (const Tensor& each : inputs) {
    EXPECT_EQ(compiled.run({each})[0].to_vector<double>(), Doubles(16, 17));
    gpu->capacity = gpu->bytes_in_use();
  }
  EXPECT_EQ(compiled.stats().graph_launches, 2);
}

TEST(Replay, GivesWayToPlainLaunchesIfACaptureFails) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->recordings.failing = 0;
  const Machine compiled =
      machine_with(gpu, kernels_round_a_product(), {.placement = Placement::require_cuda});
  for (int run = 0; run < 4; ++run) {
    EXPECT_EQ(compiled.run({filled(2), 3})[0].to_vector<double>(), Doubles(16, 49));
  }
  EXPECT_EQ(compiled.stats().graph_launches, 2);
}

}  // namespace
}  // namespace muricea::test
