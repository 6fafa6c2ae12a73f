#include "muricea/backends/cuda/speed/costs.h"

#include <algorithm>
#include <cmath>

namespace muricea::cuda::costs {
namespace {

// These latencies are the host's and the driver's, as //bench:placement_sweep finds them beside an
// H100. The card's own rates are in the DeviceSpeed.
constexpr double kContextSeconds = 0.33;
constexpr double kBlasSeconds = 0.4;
constexpr double kCompileSeconds = 0.15;
// NVRTC parses one source at a time, so more threads do not shorten this part of a compile.
constexpr double kParseSeconds = 0.035;
constexpr double kCachedKernelSeconds = 0.2e-3;
// A small matmul shares a launch with its neighbours, and a larger one is slow to start.
constexpr double kSmallMatmulSeconds = 0.4e-6;
constexpr double kMatmulSeconds = 6e-6;
constexpr std::int64_t kSmallMatmulSide = 128;
// However few points a fused loop has, each of its ops waits about this long for the one before.
constexpr double kDependentOpSeconds = 5e-9;
constexpr double kTransferSeconds = 9e-6;
// One thread stages the first megabytes of a copy, and then others join it.
constexpr double kFirstBytes = 4e6;
constexpr double kOneThreadsBytesPerSecond = 11e9;

// Whether it is expected to go to cuBLAS, and not to a kernel that has to be compiled.
bool uses_blas(const Operation& operation) {
  const auto* matmul = std::get_if<Matmul>(&operation);
  return matmul != nullptr && !is_exact(matmul->dtype);
}

}  // namespace

double of_work(const Instruction& instruction, const DeviceSpeed& speed) {
  double start = speed.replayed_launch_seconds;
  if (const auto* matmul = std::get_if<Matmul>(&instruction.operation)) {
    start =
        std::max(matmul->n, matmul->k) <= kSmallMatmulSide ? kSmallMatmulSeconds : kMatmulSeconds;
  }
  if (const auto* loop = std::get_if<Loop>(&instruction.operation);
      loop != nullptr && loop->fused) {
    start += kDependentOpSeconds * static_cast<double>(loop->expected_count()) *
             static_cast<double>(loop->fused->step.steps.size());
  }
  return start + std::max(speed.elementwise_seconds(instruction.work),
                          speed.matmul_seconds(instruction.work));
}

double of_transfer(std::size_t bytes, const DeviceSpeed& speed) {
  const auto all = static_cast<double>(bytes);
  const double first = std::min(all, kFirstBytes);
  return kTransferSeconds +
         first / std::min(kOneThreadsBytesPerSecond, speed.copy_bytes_per_second) +
         (all - first) / speed.copy_bytes_per_second;
}

double of_startup(std::span<const Instruction> instructions, int threads, bool has_context,
                  bool has_blas) {
  const auto matmuls = std::ranges::count_if(instructions, uses_blas, &Instruction::operation);
  const auto kernels = static_cast<double>(std::ssize(instructions) - matmuls);
  const double libraries = has_blas || matmuls == 0 ? 0 : kBlasSeconds;
  // A kernel serves all sizes and later processes, so compiling counts only against starting CUDA.
  if (has_context) return libraries + kernels * kCachedKernelSeconds;
  const double compiling =
      std::max(std::ceil(kernels / threads) * kCompileSeconds, kernels * kParseSeconds);
  return kContextSeconds + libraries + compiling;
}

}  // namespace muricea::cuda::costs
