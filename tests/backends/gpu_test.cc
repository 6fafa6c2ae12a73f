// What only a real GPU can show.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "muricea/tests/support/fixtures.h"

namespace muricea::test {
namespace {

class Gpu : public TargetTest {
  Target target() const override { return Target::cuda; }

  void SetUp() override {
    // A child that is only forked could not use CUDA.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    TargetTest::SetUp();
  }
};

TEST_F(Gpu, ShiftsAndCountsGoPastThirtyTwoBits) {
  constexpr std::int64_t kLength = (std::int64_t{1} << 32) + 8;
  const Tensor line = evaluate(cast(equal(arange(kLength), kLength - 1), u8));
  EXPECT_EQ(values(bincount(line, 2)), (Doubles{kLength - 1, 1}));
  EXPECT_EQ(values(argmax(evaluate(shift(line, 3, Border::wrap)))), Doubles{kLength - 4});
  EXPECT_EQ(values(argmax(shift(line, -3'000'000'000, Border::wrap))), Doubles{2'999'999'999});
  const Expr rows = reshape(line, {-1, 8});
  EXPECT_EQ(values(argmax(evaluate(shift(rows, {2, 1}, Border::mirror)))), Doubles{kLength - 18});
}

const Options kPreferCuda = {.placement = Placement::prefer_cuda};

// Doubles its f32 operand, on the CPU.
CustomOp doubling(const std::string& cuda_source) {
  return {.name = "twice",
          .shape_rule = [](const std::vector<TensorType>& x) { return x[0]; },
          .cpu =
              [](const std::vector<Tensor>& x, const Tensor& out) {
                for (std::int64_t i = 0; i < out.shape().count(); ++i)
                  out.data<float>()[i] = 2 * x[0].data<float>()[i];
              },
          .cuda_source = cuda_source};
}

constexpr const char* kDoublingKernel = R"(
  extern "C" __global__ void kernel(const float* x, float* out, long long count) {
    const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (i < count) out[i] = 2 * x[i];
  })";

Machine around(const CustomOp& op) {
  const Expr x = input("x", f32, {3});
  return Machine(Graph({x}, {custom(op, {x + 1}) + 1}), kPreferCuda);
}

TEST_F(Gpu, RunsACustomKernel) {
  const Machine compiled = around(doubling(kDoublingKernel));
  EXPECT_EQ(compiled.run({vec({1, 2, 3})})[0].to_vector<double>(), (Doubles{5, 7, 9}));
  EXPECT_EQ(compiled.stats().fallbacks, 0);
  EXPECT_TRUE(contains(compiled.explain(), "custom kernel"));
}

TEST_F(Gpu, ReplaysACustomKernelAtNewAddresses) {
  const Machine compiled = around(doubling(kDoublingKernel));
  std::vector<Tensor> held;
  for (const float x : {0, 1, 2, 3}) held.push_back(compiled.run({resident(vec({x, x, x}))})[0]);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(held[i].to_vector<double>(), Doubles(3, 2 * i + 3));
  EXPECT_EQ(compiled.stats().graph_launches, 3);
}

TEST_F(Gpu, LaunchesACustomKernelAsItAsks) {
  CustomOp op = doubling(R"(
    extern "C" __global__ void kernel(const float* x, float* out, long long last, long long factor) {
      extern __shared__ float staged[];
      staged[last + threadIdx.y] = x[threadIdx.y];
      out[threadIdx.y] = factor * staged[last + threadIdx.y];
    })");
  op.cuda_launch = [](const std::vector<TensorType>&, const TensorType&) {
    return CudaLaunch{.block = {1, 3, 1}, .shared_bytes = 60000, .sizes = {14990, 2}};
  };
  const Machine compiled = around(op);
  // Another use of the same source, which asks for less, must not spoil the first.
  op.cuda_launch = [](const std::vector<TensorType>&, const TensorType&) {
    return CudaLaunch{.block = {1, 3, 1}, .shared_bytes = 50000, .sizes = {0, 2}};
  };
  around(op);
  EXPECT_EQ(compiled.run({vec({1, 2, 3})})[0].to_vector<double>(), (Doubles{5, 7, 9}));
  EXPECT_EQ(compiled.stats().fallbacks, 0);
}

TEST_F(Gpu, FallsBackFromACustomOpThatItCannotRun) {
  CustomOp oversized = doubling(kDoublingKernel);
  oversized.cuda_launch = [](const std::vector<TensorType>&, const TensorType&) {
    return CudaLaunch{.block = {4096, 1, 1}, .sizes = {3}};
  };
  const std::vector<std::pair<CustomOp, std::string>> cases = {
      {doubling(""), "the op has no CUDA kernel"},
      {doubling("not C++"), "the kernel does not compile"},
      {doubling("__global__ void other() {}"), "looking for extern \"C\" __global__ void kernel"},
      {doubling("extern \"C\" __global__ void kernel(float*, float*, int) {}"),
       "2 pointers and then 1 long long"},
      {oversized, "launching a kernel"},
  };
  for (const auto& [op, reason] : cases) {
    const Machine compiled = around(op);
    const Tensor result = compiled.run({vec({1, 2, 3})})[0];
    EXPECT_EQ(result.to_vector<double>(), (Doubles{5, 7, 9}));
    EXPECT_EQ(result.device(), Device::cuda(0));
    EXPECT_EQ(compiled.stats().fallbacks, 1);
    EXPECT_TRUE(contains(compiled.explain(), reason));
  }
}

TEST_F(Gpu, BorrowsDeviceMemoryAtAnyOffsetAndStride) {
  const Tensor owner = resident(eval(arange(12, f32)));
  const Tensor view = borrow(owner.data<float>() + 9, {2, 3}, {-4, 1}, Device::cuda(0));
  EXPECT_EQ(view.to_vector<double>(), (Doubles{9, 10, 11, 5, 6, 7}));

  const Expr x = input("x", f32, {2, 3});
  const Machine compiled = machine(Graph({x}, {sum(x, 0)}));
  compiled.run_into({view}, {borrow(owner.data<float>() + 1, {3}, {}, Device::cuda(0))});
  EXPECT_EQ(owner.to_vector<double>(), (Doubles{0, 14, 16, 18, 4, 5, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(compiled.stats().transfers, 0);
}

TEST_F(Gpu, RefusesWhatIsNotItsMemory) {
  float on_host = 0;
  EXPECT_ERROR(DeviceError, "not to memory of cuda:0", borrow(&on_host, {}, {}, Device::cuda(0)));
  EXPECT_ERROR(DeviceError, "no CUDA device 77", copy_to(vec({1}), Device::cuda(77)));
}

TEST_F(Gpu, ReportsAnAllocationThatIsTooLargeAndCarriesOn) {
  const float one = 1;
  EXPECT_ERROR(MemoryError, "cuda:0 is out of memory",
               copy_to(borrow(&one, {std::int64_t{1} << 42}, {0}), Device::cuda(0)));
  EXPECT_EQ(values(sum(vec({1, 2}))), Doubles{3});
}

TEST_F(Gpu, UsesTf32OnlyWhenAsked) {
  const Expr a = full({512, 512}, 1024.5);
  const Graph graph({}, {min(matmul(a, eye(512)))});
  EXPECT_EQ(machine(graph, {.precision = Precision::ieee}).run()[0].item<double>(), 1024.5);
  const auto rounded = machine(graph, {.precision = Precision::tf32}).run()[0].item<double>();
  EXPECT_TRUE(rounded == 1024 || rounded == 1025) << rounded;
}

TEST_F(Gpu, LeavesAForkedChildTheCpu) {
  const Expr x = input("x", f32, {2});
  const Machine compiled(Graph({x}, {x + 1}), kPreferCuda);
  const Tensor before = compiled.run({vec({1, 2})})[0];
  const pid_t child = fork();
  if (child == 0) {
    const Tensor result = compiled.run({vec({3, 4})})[0];
    _exit(result.device().is_cpu() && result.to_vector<double>() == Doubles{4, 5} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(before.to_vector<double>(), (Doubles{2, 3}));
}

// Each of these runs in a process of its own.

Tensor global_tensor;

TEST_F(Gpu, ExitsCleanlyWithAGlobalTensor) {
  const auto child = [this] {
    global_tensor = evaluate(matmul(ones({512, 512}), ones({512, 512})));
    std::exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "^$");
}

std::optional<Machine> global_step;

TEST_F(Gpu, ExitsCleanlyWithAGlobalTrainingStep) {
  const auto child = [this] {
    const Variable w(eye(8));
    global_step = machine(Graph({}, {sum(w)}, {{w, take(matmul(w, w), argmax(w, 0), 0)}}));
    for (int run = 0; run < 5; ++run) global_step->run();
    std::exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "^$");
}

TEST_F(Gpu, UsesTheCpuAfterAKernelTraps) {
  const auto child = [] {
    const Machine trapping = around(
        doubling("extern \"C\" __global__ void kernel(float*, float*, long long) { __trap(); }"));
    const bool reported = throws<DeviceError>([&] { trapping.run({vec({1, 2, 3})})[0].wait(); },
                                              "later runs use the CPU");
    const bool right = trapping.run({vec({1, 2, 3})})[0].to_vector<double>() == Doubles{5, 7, 9};
    std::cerr << trapping.explain();
    std::exit(reported && right && !cuda_available() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "fallback: the CUDA context was lost");
}

TEST_F(Gpu, LosesVariablesWithTheContextUntilTheyAreAssigned) {
  const auto child = [] {
    const Variable w(vec({1, 2, 3}), "w");
    const Machine step(Graph({}, {}, {{w, w + 1}}), kPreferCuda);
    step.run();
    const Machine trapping = around(
        doubling("extern \"C\" __global__ void kernel(float*, float*, long long) { __trap(); }"));
    const bool lost = throws<DeviceError>([&] { trapping.run({vec({1, 2, 3})})[0].wait(); }, "") &&
                      throws<DeviceError>([&] { w.value(); }, "the Variable w");
    w.assign(vec({5, 6, 7}));
    step.run();
    std::exit(lost && w.value().to_vector<double>() == Doubles{6, 7, 8} ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST_F(Gpu, CompilesNothingInASecondProcess) {
  // A child runs this test again from the top, and has to find the same folder.
  setenv("MURICEA_TEST_CACHE", scratch_folder().c_str(), /*replace=*/0);
  const auto child = [this] {
    setenv("MURICEA_CACHE_DIR", std::getenv("MURICEA_TEST_CACHE"), /*replace=*/1);
    const Expr x = input("x", f32, {64, 64});
    const Machine compiled = machine(Graph({x}, {softmax(matmul(tanh(x), x))}));
    compiled.run({tensor(f32, {64, 64})})[0].wait();
    std::exit(static_cast<int>(compiled.stats().compiles));
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(3), "");
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace muricea::test
