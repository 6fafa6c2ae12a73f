#include "muricea/backends/cpu/costs.h"

#include <algorithm>

#include "muricea/backends/cpu/stencil_kernel.h"

namespace muricea::cpu {
namespace {

// The rates of one core of a server with AVX-512, as measured by //bench:placement_sweep.
constexpr double kDispatchSeconds = 0.3e-6;
constexpr double kCallSeconds = 15e-9;
constexpr double kBytesPerSecond = 25e9;
constexpr double kScalarOpsPerSecond = 7e9;
constexpr double kFlopsPerSecond = 130e9;
constexpr double kMeasuredVectorBytes = 64;
// Worker threads take this long to start and to join, and each one adds this fraction of a core's
// speed.
constexpr double kSharingSeconds = 10e-6;
constexpr double kHelperGain = 0.5;
// However many cores there are, they share the memory bandwidth.
constexpr double kMostBytesPerSecond = 200e9;

}  // namespace

double estimated_seconds(const Instruction& instruction, const KernelSet& kernels, int threads) {
  const Work& work = instruction.work;
  const auto bytes = static_cast<double>(work.bytes);
  const double computing =
      (work.scalar_ops / kScalarOpsPerSecond + work.matmul_flops / kFlopsPerSecond) *
      kMeasuredVectorBytes / kernels.vector_bytes;
  double alone = std::max(bytes / kBytesPerSecond, computing);
  auto sharers = static_cast<double>(threads);
  if (const auto* fused = std::get_if<Fused>(&instruction.operation);
      fused != nullptr && fused->shifts()) {
    const auto [patches, planes] = stencil_effort(*fused);
    alone += kCallSeconds * static_cast<double>(patches * planes * std::ssize(fused->steps));
    sharers = std::min(sharers, static_cast<double>(patches));
  }
  if (const auto* loop = std::get_if<Loop>(&instruction.operation);
      loop != nullptr && loop->fused) {
    alone += kCallSeconds * static_cast<double>(loop->expected_count()) *
             static_cast<double>(loop->fused->step.steps.size());
  }
  const double shared = kSharingSeconds + std::max(alone / (1 + kHelperGain * (sharers - 1)),
                                                   bytes / kMostBytesPerSecond);
  return kDispatchSeconds + std::min(alone, shared);
}

}  // namespace muricea::cpu
