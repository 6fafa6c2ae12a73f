// Placement and every fallback, through the fake GPU.
#include <algorithm>
#include <cstdlib>

#include "muricea/api/machine_state.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

const Options kPrefer = {.placement = Placement::prefer_cuda};
const Options kRequire = {.placement = Placement::require_cuda};

// A kernel, a product and a kernel.
Graph small_graph() {
  const Expr x = input("x", f32, {2, 2});
  return {{x}, {relu(matmul(x + 1, tensor<float>({2, 2}, {1, 0, 1, -1}))) * 2}};
}

// The same, with an op in the middle that only the CPU has.
Graph graph_with_cpu_op() {
  const CustomOp reverse = {.name = "reverse",
                            .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
                            .cpu =
                                [](const std::vector<Tensor>& x, const Tensor& out) {
                                  std::reverse_copy(x[0].data<float>(), x[0].data<float>() + 4,
                                                    out.data<float>());
                                }};
  const Graph inner = small_graph();
  return {inner.inputs(), {custom(reverse, inner.outputs()) + 1}};
}

Tensor run(const Machine& machine) { return machine.run({tensor<float>({2, 2}, {1, 2, 3, 4})})[0]; }

void expect_small_result(const Machine& machine) {
  EXPECT_EQ(run(machine).to_vector<double>(), (Doubles{10, 0, 18, 0}));
}

class Fallback : public testing::Test {
 protected:
  void expect_fallback(std::uint64_t instructions, const std::string& reason,
                       const Options& options = kPrefer) {
    const Machine machine = machine_with(gpu, small_graph(), options);
    expect_small_result(machine);
    expect_small_result(machine);
    EXPECT_EQ(machine.stats().fallbacks, instructions);
    EXPECT_EQ(machine.stats().runs, 2);
    EXPECT_TRUE(contains(machine.explain(), "fallback: " + reason));
  }

  std::shared_ptr<FakeGpu> gpu = std::make_shared<FakeGpu>();
};

TEST_F(Fallback, NoneIfALeanerKernelFits) {
  gpu->lavish_scratch_bytes = 1 << 20;
  Options limited = kRequire;
  limited.device_memory_limit = 1 << 19;
  expect_small_result(machine_with(gpu, small_graph(), limited));

  gpu->capacity = 1 << 19;
  const Machine machine = machine_with(gpu, small_graph(), kRequire);
  EXPECT_TRUE(contains(machine.explain(), "peak memory 1.0 MiB"));
  expect_small_result(machine);
  EXPECT_FALSE(contains(machine.explain(), "MiB"));
}

TEST_F(Fallback, NoneWhenAllIsWell) {
  const Machine machine = machine_with(gpu, small_graph(), kPrefer);
  expect_small_result(machine);
  EXPECT_EQ(run(machine).device(), gpu->device());
  EXPECT_EQ(machine.stats().fallbacks, 0);
}

TEST(OpWithEffects, IsCalledOnceARunWhereverTheDeviceFails) {
  for (const auto fuse : {&FakeGpu::launches, &FakeGpu::copies, &FakeGpu::allocations}) {
    for (int failing = 0; failing < 8; ++failing) {
      const auto gpu = std::make_shared<FakeGpu>();
      ((*gpu).*fuse).failing = failing;
      float calls = 0;
      const CustomOp ticket = {.name = "ticket",
                               .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
                               .cpu =
                                   [&calls](const std::vector<Tensor>& x, const Tensor& out) {
                                     *out.data<float>() = *x[0].data<float>() + ++calls;
                                   },
                               .has_effects = true};
      const auto take_one = [&ticket](const Expr& x) { return custom(ticket, {x}); };
      const Expr x = input("x", f32, {});
      const Machine machine =
          machine_with(gpu, Graph({x}, {repeat(2, take_one(x * 10) * 10, take_one) * 10}), kPrefer);
      const Tensor result = tensor(f32, {});
      for (const int first : {1, 4}) {
        machine.run_into({1}, {result});
        EXPECT_EQ(result.item<double>(), ((10 + first) * 10 + (first + 1) + (first + 2)) * 10);
      }
    }
  }
}

TEST(OpWithEffects, IsCalledInEachStepOfALoopThoughItsOperandsStayTheSame) {
  float calls = 0;
  const CustomOp ticket = {
      .name = "ticket",
      .shape_rule = [](const auto&) { return TensorType{f32, {}}; },
      .cpu = [&calls](const auto&, const Tensor& out) { *out.data<float>() = ++calls; },
      .has_effects = true};
  const auto add_one = [&ticket](const Expr& total) { return total + custom(ticket, {}); };
  const Expr start = zeros({});
  const Expr total = repeat(2, start, [&](const Expr& u) { return u + repeat(2, start, add_one); });
  EXPECT_EQ(eval(total).item<int>(), 1 + 2 + 3 + 4);
  EXPECT_ERROR(Error, "an op that has_effects", grad(total, start));

  const Expr outside = custom(ticket, {});
  EXPECT_EQ(eval(repeat(3, start, [&](const Expr& u) { return u + outside; })).item<int>(), 3 * 5);
}

TEST(OpWithEffects, InALoopIsNotShownWhatABadIndexGave) {
  int calls = 0;
  const CustomOp send = {.name = "send",
                         .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
                         .cpu =
                             [&calls](const auto& x, const Tensor& out) {
                               ++calls;
                               copy_into(x[0], out);
                             },
                         .has_effects = true};
  const auto step = [&send](const Expr& u) { return custom(send, {take(u, {0, 9})}); };
  EXPECT_ERROR(IndexError, "9", eval(repeat(2, vec({1, 2}), [&](const Expr& u) {
                 return custom(send, {repeat(3, u, step)});
               })));
  EXPECT_EQ(calls, 0);
  EXPECT_ERROR(ShapeError, "not empty", custom(send, {zeros({0})}));
}

TEST_F(Fallback, NoDriver) {
  gpu->missing = "no NVIDIA driver";
  expect_fallback(3, "no NVIDIA driver");
}

TEST_F(Fallback, NoDevice) {
  gpu->missing = "no CUDA device";
  expect_fallback(3, "no CUDA device");
}

TEST_F(Fallback, NoCublasMovesOnlyTheProduct) {
  gpu->no_products = "no cuBLAS";
  expect_fallback(1, "no cuBLAS");
}

TEST_F(Fallback, NoNvrtcLeavesOnlyTheProduct) {
  gpu->no_compiler = "no NVRTC";
  expect_fallback(2, "no NVRTC");
}

TEST_F(Fallback, AFailedCompile) {
  gpu->compiles.failing = 2;
  expect_fallback(1, "the compile failed");
}

TEST_F(Fallback, AFailedLaunch) {
  gpu->launches.failing = 1;
  expect_fallback(1, "the launch failed");
}

TEST_F(Fallback, AFullCard) {
  gpu->capacity = 100;
  expect_fallback(3, "it has no tile that fits the 100 B that are free");
  EXPECT_EQ(gpu->bytes_in_use(), 0);
}

TEST_F(Fallback, ALimitTooSmallForATile) {
  expect_fallback(3, "it has no tile that fits the device_memory_limit of 100 B",
                  {.placement = Placement::prefer_cuda, .device_memory_limit = 100});
  EXPECT_EQ(gpu->allocations.count, 0);
}

TEST_F(Fallback, AnOpWithNoKernelMovesOnlyItsOwnValues) {
  const Machine machine = machine_with(gpu, graph_with_cpu_op(), kPrefer);
  run(machine);
  const std::uint64_t before = machine.stats().transfers;
  const Tensor result = run(machine);
  EXPECT_EQ(result.to_vector<double>(), (Doubles{1, 19, 1, 11}));
  EXPECT_EQ(result.device(), gpu->device());
  EXPECT_EQ(machine.stats().transfers - before, 3);  // the input, and the op's operand and result
  EXPECT_EQ(machine.stats().fallbacks, 1);
  for (const std::string part : {"download", "upload", "fallback: the op has no CUDA kernel"}) {
    EXPECT_TRUE(contains(machine.explain(), part));
  }
  for (const std::string colour : {"palegreen", "orange"})
    EXPECT_TRUE(contains(to_dot(machine), colour));
}

TEST_F(Fallback, WhicheverEventFailsTheResultIsRightAndNothingLeaks) {
  for (FakeGpu::Fuse FakeGpu::* fuse :
       {&FakeGpu::allocations, &FakeGpu::copies, &FakeGpu::compiles, &FakeGpu::launches}) {
    int failures = 0;
    for (bool failed = true; failed; ++failures) {
      gpu = std::make_shared<FakeGpu>();
      ((*gpu).*fuse).failing = failures;
      {
        const Machine machine = machine_with(gpu, graph_with_cpu_op(), kPrefer);
        const Tensor result = tensor(f32, {2, 2});
        machine.run_into({tensor<float>({2, 2}, {1, 2, 3, 4})}, {result});
        EXPECT_EQ(result.to_vector<double>(), (Doubles{1, 19, 1, 11}));
        failed = ((*gpu).*fuse).count > failures;
        EXPECT_EQ(machine.stats().fallbacks > 1, failed);
      }
      EXPECT_EQ(gpu->bytes_in_use(), 0);
    }
    EXPECT_GT(failures, 3);
  }
}

TEST_F(Fallback, AFatalFaultIsAnErrorAndLaterRunsUseTheCpu) {
  gpu->launches.failing = 4;
  gpu->launch_failure_is_fatal = true;
  const Machine machine = machine_with(gpu, small_graph(), kPrefer);
  const Tensor earlier = run(machine);
  EXPECT_ERROR(DeviceError, "the launch failed", run(machine));
  EXPECT_ERROR(DeviceError, "the context was lost", earlier.to_vector<float>());
  expect_small_result(machine);
  EXPECT_TRUE(contains(machine.explain(), "fallback: the context was lost"));
}

TEST_F(Fallback, AGpuThatFailsWarnsOnceAndOneThatIsMissingNever) {
  testing::internal::CaptureStderr();
  gpu->missing = "no NVIDIA driver";
  expect_fallback(3, "no NVIDIA driver");
  gpu->missing.reset();
  gpu->no_compiler = "no NVRTC";
  expect_fallback(2, "no NVRTC");
  expect_fallback(2, "no NVRTC");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "[muricea warning] work moves from cuda:99 to the CPU: no NVRTC\n");
}

TEST_F(Fallback, IsAnErrorUnderRequireCuda) {
  EXPECT_ERROR(DeviceError,
               "require_cuda: reverse cannot run on cuda:99: the op has no CUDA kernel",
               machine_with(gpu, graph_with_cpu_op(), kRequire));
  gpu->launches.failing = 0;
  const Machine machine = machine_with(gpu, small_graph(), kRequire);
  EXPECT_ERROR(DeviceError, "add cannot run on cuda:99: the launch failed", run(machine));
  expect_small_result(machine);
  gpu->missing = "no CUDA device";
  EXPECT_ERROR(DeviceError, "no CUDA device", machine_with(gpu, small_graph(), kRequire));
}

TEST_F(Fallback, DoesNotSwallowAnExceptionOfACustomOp) {
  const CustomOp op = {
      .name = "angry",
      .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
      .cpu = [](const std::vector<Tensor>&, const Tensor&) { throw DeviceError("my own"); }};
  const Graph inner = small_graph();
  const Machine machine =
      machine_with(gpu, Graph(inner.inputs(), {custom(op, inner.outputs())}), kPrefer);
  EXPECT_ERROR(DeviceError, "my own", run(machine));
  EXPECT_EQ(machine.stats().fallbacks, 1);
}

using Placements = Fallback;

Graph product_of(std::int64_t side) {
  const Expr x = input("x", f32, {side, side});
  return {{x}, {matmul(x, x)}};
}

TEST_F(Placements, CpuAndSmallAutomaticWorkStartNoGpu) {
  machine_with(gpu, product_of(4096), {.placement = Placement::cpu});
  const Machine machine = machine_with(gpu, small_graph(), {});
  expect_small_result(machine);
  EXPECT_FALSE(gpu->started);
  EXPECT_EQ(machine.stats().fallbacks, 0);
}

TEST_F(Placements, AutomaticCountsStartUpOverTheExpectedRuns) {
  const auto uses_gpu = [this](int expected_runs) {
    const MachineSetup setup = {.backends = {.host = {}, .device = gpu},
                                .expected_runs = expected_runs};
    return MachineState(product_of(1024), {.threads = 1}, setup)
        .executor.plan()
        ->uses(Side::device);
  };
  EXPECT_FALSE(uses_gpu(1));
  EXPECT_TRUE(uses_gpu(1000));
}

TEST_F(Placements, AutomaticCountsTransfersFromWhereTheFirstInputsAre) {
  const Expr x = input("x", f32, {1 << 22});
  const Tensor data = tensor(f32, x.shape());
  EXPECT_EQ(machine_with(gpu, Graph({x}, {x + 1}), {}).run({data})[0].device(), Device::cpu());

  const Machine machine = machine_with(gpu, Graph({x}, {x + 1}), {});
  EXPECT_EQ(machine.run({gpu->upload(data)})[0].device(), gpu->device());
  EXPECT_EQ(machine.run({data})[0].device(), gpu->device());  // the plan stays
}

TEST_F(Placements, TheEnvironmentReplacesOnlyAutomatic) {
  setenv("MURICEA_PLACEMENT", "prefer_cuda", /*replace=*/1);
  EXPECT_EQ(run(machine_with(gpu, small_graph(), {})).device(), gpu->device());
  EXPECT_EQ(run(machine_with(gpu, small_graph(), {.placement = Placement::cpu})).device(),
            Device::cpu());
  setenv("MURICEA_PLACEMENT", "gpu", /*replace=*/1);
  EXPECT_ERROR(Error, "MURICEA_PLACEMENT is \"gpu\", not one of",
               machine_with(gpu, small_graph(), {}));
  unsetenv("MURICEA_PLACEMENT");
}

}  // namespace
}  // namespace muricea::test
