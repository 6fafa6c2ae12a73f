// A program with a CUDA runtime, memory, a stream and kernels of its own, and a graph between two
// of them. Its first kernel is slow, so a run that did not keep its place would read old values.
#include <cuda_runtime.h>
#include <muricea/muricea.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>
#include <vector>

namespace mu = muricea;

namespace {

constexpr int kSide = 1024;
constexpr int kCount = kSide * kSide;

__global__ void fill_slowly(float* x, float value) {
  for (int i = 0; i < 100; ++i) __nanosleep(500'000);
  for (int i = threadIdx.x; i < kCount; i += blockDim.x) x[i] = value;
}

__global__ void negate(const float* y, float* z) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  z[i] = -y[i];
}

void require(bool holds, const char* what) {
  if (holds) return;
  std::printf("it is not so that %s\n", what);
  std::exit(1);
}

float* device_floats() {
  float* memory = nullptr;
  require(cudaMalloc(&memory, kCount * sizeof(float)) == cudaSuccess, "there is memory");
  return memory;
}

// It gives up after some seconds, so that a call that waits for it fails the test and does not
// hang.
__global__ void wait_for(volatile int* go) {
  for (int i = 0; i < 6000 && *go == 0; ++i) __nanosleep(500'000);
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  return free;
}

void drop_tensors_while_a_stream_is_busy(float* z, bool has_the_card_to_itself) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int* go = nullptr;
  cudaHostAlloc(&go, sizeof(int), cudaHostAllocMapped);
  *go = 1;
  wait_for<<<1, 1, 0, stream>>>(go);  // loading a kernel may wait for the device
  cudaStreamSynchronize(stream);
  const mu::Options on_gpu = {.placement = mu::Placement::require_cuda};
  const mu::Expr x = mu::input("x", mu::f32, {});
  const mu::Graph graph({x}, {x + mu::zeros({kCount})});
  const mu::Machine machine(graph, on_gpu);
  std::optional<mu::Machine> doomed(std::in_place, graph, on_gpu);
  mu::Tensor orphan = doomed->run({1})[0];
  mu::Tensor small = mu::copy_to(mu::tensor(mu::f32, {8}), mu::Device::cuda(0));
  mu::Tensor large = mu::eval(mu::ones({256 * kCount}), on_gpu);
  large.wait();
  const std::size_t free_before = free_bytes();
  mu::Tensor result = machine.run({3}, {.stream = stream})[0];

  *go = 0;
  wait_for<<<1, 1, 0, stream>>>(go);
  negate<<<kSide, kSide, 0, stream>>>(result.data<float>(), z);
  result.wait();
  doomed.reset();
  result = orphan = small = large = mu::Tensor();
  require(cudaStreamQuery(stream) == cudaErrorNotReady, "dropping waits for no stream");
  const bool is_freed = free_bytes() > free_before + (std::size_t{900} << 20);
  for (int run = 0; run < 3; ++run) machine.run({8})[0].wait();
  require(cudaStreamQuery(stream) == cudaErrorNotReady, "other runs do not wait for it either");
  *go = 1;
  std::vector<float> found(kCount);
  cudaMemcpyAsync(found.data(), z, kCount * sizeof(float), cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  require(found == std::vector<float>(kCount, -3), "a dropped result keeps its values");
  // Free memory is counted for the whole card, so other processes would disturb this.
  if (has_the_card_to_itself) require(is_freed, "a dropped tensor's memory is free at once");

  // The default stream is ordered with Muricea's, so what it still reads stays as it is.
  large = mu::eval(mu::ones({4 * kCount}), on_gpu);
  large.wait();
  *go = 0;
  wait_for<<<1, 1>>>(go);
  negate<<<kSide, kSide>>>(large.data<float>(), z);
  large = mu::Tensor();
  require(cudaStreamQuery(nullptr) == cudaErrorNotReady, "dropping waits for no default stream");
  *go = 1;
  cudaMemcpy(found.data(), z, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  require(found == std::vector<float>(kCount, -1), "the default stream reads a dropped tensor");

  result = machine.run({4}, {.stream = stream})[0];
  cudaStreamDestroy(stream);  // the result may outlive it
}

// Makes Machines, which record and replay, while another thread waits for the whole device again
// and again. Returns how often CUDA refused that.
int refusals_beside(const mu::Graph& graph, float expected) {
  std::atomic<bool> is_done = false;
  int refusals = 0;
  std::thread waiter([&] {
    while (!is_done) refusals += cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
  });
  for (int round = 0; round < 20; ++round) {
    const mu::Machine machine(graph, {.placement = mu::Placement::require_cuda});
    for (int run = 0; run < 3; ++run)
      require(machine.run({2})[0].item<float>() == expected, "a run beside a waiter is right");
    require(machine.stats().graph_launches == 2, "runs beside a waiter replay");
  }
  is_done = true;
  waiter.join();
  return refusals;
}

void synchronize_the_device_from_another_thread() {
  using Exprs = std::vector<mu::Expr>;
  const mu::Expr x = mu::input("x", mu::f32, {});
  const auto step = [](const mu::Expr& u) { return mu::max(u) + mu::ones(u.shape()); };
  const Exprs looped = mu::while_loop(
      {mu::repeat(100, x + mu::zeros({64}), step)},
      [](const Exprs& s) { return mu::max(s[0]) < 110; },
      [&](const Exprs& s) { return Exprs{step(s[0])}; });
  require(refusals_beside(mu::Graph({x}, {mu::max(looped[0])}), 110) == 0,
          "recording Muricea's own kernels refuses no other thread");
}

}  // namespace

// Any argument says that nothing else is using the card.
int main(int argc, char** /*argv*/) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  float* const x = device_floats();
  float* const y = device_floats();
  float* const z = device_floats();
  const auto as_tensor = [](float* memory) {
    return mu::borrow(memory, {kSide, kSide}, {}, mu::Device::cuda(0));
  };
  const std::vector<mu::Tensor> inputs = {as_tensor(x)};
  const std::vector<mu::Tensor> outputs = {as_tensor(y)};
  const mu::Expr given = mu::input("x", mu::f32, {kSide, kSide});
  const mu::Machine machine(mu::Graph({given}, {mu::matmul(given, given + 1)}),
                            {.placement = mu::Placement::require_cuda});

  // The later rounds are replayed.
  for (int round = 1; round <= 6; ++round) {
    fill_slowly<<<1, 256, 0, stream>>>(x, round);
    machine.run_into(inputs, outputs, {.stream = stream});
    negate<<<kSide, kSide, 0, stream>>>(y, z);
    if (round > 4)
      require(cudaStreamQuery(stream) == cudaErrorNotReady, "a steady run leaves the host free");

    std::vector<float> found(kCount);
    cudaMemcpyAsync(found.data(), z, kCount * sizeof(float), cudaMemcpyDeviceToHost, stream);
    require(cudaStreamSynchronize(stream) == cudaSuccess, "the stream finishes");
    require(found == std::vector<float>(kCount, -kSide * round * (round + 1)),
            "the values are right");
  }
  require(machine.stats().transfers == 0, "nothing is copied");
  require(cudaGetLastError() == cudaSuccess, "our runtime has seen no error");

  drop_tensors_while_a_stream_is_busy(z, argc > 1);
  synchronize_the_device_from_another_thread();

  // What is ours may be captured in the strictest mode, while Muricea allocates and frees.
  cudaGraph_t captured = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  negate<<<kSide, kSide, 0, stream>>>(y, z);
  const mu::Tensor held =
      mu::eval(inputs[0] + mu::Expr(1), {.placement = mu::Placement::require_cuda});
  require(cudaStreamEndCapture(stream, &captured) == cudaSuccess, "our capture is whole");

  // The Machine and a tensor outlive this.
  cudaDeviceReset();
  const mu::Tensor after =
      mu::eval(mu::sum(mu::ones({3})), {.placement = mu::Placement::prefer_cuda});
  require(after.item<float>() == 3, "work goes on after a reset");
  std::puts("all in order");
}
