#include "muricea/backends/cpu/backend.h"

#include <utility>

#include "muricea/backends/cpu/attention/kernels.h"
#include "muricea/backends/cpu/convolution/kernels.h"
#include "muricea/backends/cpu/costs.h"
#include "muricea/backends/cpu/fused_kernel.h"
#include "muricea/backends/cpu/fused_loop_kernel.h"
#include "muricea/backends/cpu/host_calls.h"
#include "muricea/backends/cpu/matmul/epilogue.h"
#include "muricea/backends/cpu/matmul_kernel.h"
#include "muricea/backends/cpu/op_kernel.h"
#include "muricea/backends/cpu/thin_matmul_kernel.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/core/base/text.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const KernelSet& kernels)
      : threads_(threads), kernels_(kernels), thin_kernels_(kernels, threads) {}

  Device device() const override { return Device::cpu(); }

  std::string description() const override {
    return format("{}, {} thread{}", kernels_.name, threads_, threads_ == 1 ? "" : "s");
  }

  int threads() const override { return threads_; }

  Offer offer(const Instruction& instruction) const override {
    return {.seconds = estimated_seconds(instruction, kernels_, threads_)};
  }

  bool claims(const OpCall& call) const override {
    if (const auto convolution = convolution_in(call))
      return !convolution->channels_last && has_kernel(*convolution);
    return call.attention || entry_for<OpKernel>(call) != nullptr;
  }

  bool takes(const MatmulChain& chain, const KernelPolicy& /*policy*/) const override {
    return chain.stages[0].convolution ? takes_epilogue(chain) : MatmulEpilogue::suits(chain);
  }

  bool takes_thin(const ThinMatmul& matmul, const KernelPolicy& /*policy*/) const override {
    return thin_kernels_.suits(matmul);
  }

  std::unique_ptr<Kernel> prepare(const Operation& operation, const KernelPolicy& /*policy*/,
                                  Counters& /*counters*/) override {
    return std::visit(
        Overloaded{
            [this](const Fused& fused) { return fused_kernel(fused, kernels_, threads_); },
            [this](const Pieces& pieces) { return fused_kernel(pieces, kernels_, threads_); },
            [this](const OpCall& call) {
              if (call.attention) return attention_kernel(*call.attention, kernels_, threads_);
              if (!claims(call)) fail<InternalError>("the CPU has no kernel for {}", call.name);
              if (const auto convolution = convolution_in(call))
                return convolution_kernel({*convolution, kernels_, threads_});
              return Registered<OpKernel>::find(call.name)->prepare(call, threads_);
            },
            [this](const Matmul& matmul) { return matmul_kernel(matmul, kernels_, threads_); },
            [this](const MatmulChain& chain) {
              const MatmulStage& stage = chain.stages[0];
              if (!stage.convolution) return matmul_kernel(chain, kernels_, threads_);
              return convolution_kernel({*stage.convolution, kernels_, threads_, &stage});
            },
            [this](const ThinMatmul& thin) { return thin_kernels_.prepare(thin); },
            [](const CustomCall& call) { return host_call(call); },
            [](const Inspection& inspection) { return host_call(inspection); },
            [this](const Loop& loop) { return fused_loop_kernel(loop, kernels_, threads_); },
        },
        operation);
  }

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return allocate_host(bytes); }
  void fetch(const Box& source, std::byte* target) override { pack_box(source, target, threads_); }
  void store(const std::byte* source, const Box& target) override {
    unpack_box(source, target, threads_);
  }
  void wait() override {}

 private:
  int threads_;
  const KernelSet& kernels_;
  ThinMatmulKernels thin_kernels_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(int threads, const KernelSet* kernels) {
  return std::make_shared<CpuBackend>(threads > 0 ? threads : process_threads(),
                                      kernels != nullptr ? *kernels : chosen_kernel_set());
}

}  // namespace muricea::cpu
