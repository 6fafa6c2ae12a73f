#include "muricea/backends/cuda/matmul_factory.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/backends/cuda/fused_kernel.h"
#include "muricea/backends/cuda/jit/nvrtc.h"
#include "muricea/backends/cuda/libraries/blas_rules.h"
#include "muricea/backends/cuda/matmul_kernel.h"
#include "muricea/backends/cuda/runtime/queue.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

// Wraps a kernel, so that its `method` also says how it was chosen, such as "tuned".
class WithOrigin final : public QueuedKernel {
 public:
  WithOrigin(const Context& context, std::unique_ptr<Kernel> kernel, std::string_view origin)
      : QueuedKernel(context), kernel_(std::move(kernel)), origin_(origin) {}

  void enqueue(const Operands& operands, Queue& queue) const override {
    static_cast<const QueuedKernel&>(*kernel_).enqueue(operands, queue);
  }
  std::string method() const override { return format("{} ({})", kernel_->method(), origin_); }
  std::size_t scratch_bytes() const override { return kernel_->scratch_bytes(); }
  int launches() const override { return kernel_->launches(); }
  Registers registers() const override { return kernel_->registers(); }
  bool rebindable() const override { return kernel_->rebindable(); }

 private:
  std::unique_ptr<Kernel> kernel_;
  std::string origin_;
};

// Stands in for a cuBLAS kernel, in a plan that is dropped once the library has been opened.
class DeferredKernel final : public QueuedKernel {
 public:
  using QueuedKernel::QueuedKernel;

  void enqueue(const Operands& /*operands*/, Queue& /*queue*/) const override {
    throw InternalError("a kernel ran whose setup was deferred");
  }
  std::string method() const override { return "cuBLAS"; }
};

std::unique_ptr<Kernel> with_origin(const Context& context, std::unique_ptr<Kernel> kernel,
                                    std::string_view origin) {
  if (origin.empty()) return kernel;
  return std::make_unique<WithOrigin>(context, std::move(kernel), origin);
}

}  // namespace

template <class Library>
const Library& MatmulFactory::opened(std::optional<Library>& library) {
  require_blas_alive();
  const std::scoped_lock lock(mutex_);
  tried_blas_ = true;
  if (!library) library.emplace(context_);
  opened_blas_ = true;
  return *library;
}

// Opening cuBLAS and making its first kernel take as long as a compile, so they run beside those.
std::unique_ptr<Kernel> MatmulFactory::make_or_defer(
    SetupQueue* setup, const std::function<std::unique_ptr<Kernel>()>& make) {
  require_blas_alive();
  const auto open = [this, make] { return has_blas() ? make() : nullptr; };
  // The task starts last. While the dynamic loader opens cuBLAS it holds a lock, which NVRTC needs
  // at the start of its first compile.
  if (setup != nullptr && !tried_blas_ && setup->defer("cuBLAS", /*seconds=*/0, open)) {
    return std::make_unique<DeferredKernel>(context_);
  }
  return make();
}

std::unique_ptr<Kernel> MatmulFactory::kernel(const MatmulChoice& choice, const Matmul& matmul,
                                              const ModuleLoader& loader) {
  std::unique_ptr<Kernel> made;
  if (choice.variant.method == MatmulMethod::blas) {
    made = make_or_defer(loader.setup, [this, matmul, spare = choice.spare_memory] {
      return library_kernel(matmul, spare);
    });
  } else if (choice.variant.method == MatmulMethod::fused) {
    const bool unrolls = matmul.k <= kLongestUnrolledSum;
    made = fused_kernel(std::array{unrolls ? as_elementwise(matmul) : *as_fused(matmul)}, loader);
  } else {
    return kernel(choice, MatmulChain{{bare_stage(matmul)}}, loader);
  }
  return with_origin(context_, std::move(made), choice.origin);
}

std::unique_ptr<Kernel> MatmulFactory::kernel(const MatmulChoice& choice, const MatmulChain& chain,
                                              const ModuleLoader& loader) {
  const MatmulVariant& variant = choice.variant;
  std::unique_ptr<Kernel> made;
  if (is_library(variant.method)) {
    // Only cuBLASLt has epilogues, so it also serves for `blas`, with its own choice of algorithm.
    std::optional<LtAlgorithm> algorithm;
    if (variant.method == MatmulMethod::blas_lt) algorithm = variant.algorithm;
    made = make_or_defer(loader.setup,
                         [this, stage = chain.stages[0], algorithm, spare = choice.spare_memory] {
                           return opened(blas_lt_).kernel(stage, algorithm, spare);
                         });
  } else {
    made = matmul_kernel(
        launches_by(variant, chain, context_.architecture(), context_.multiprocessors()), loader);
  }
  return with_origin(context_, std::move(made), choice.origin);
}

// cuBLASLt is preferred because it saves memory. cuBLAS picks its quickest kernel only if it is
// offered a large workspace, and only cuBLASLt then tells how little of that the kernel needs. But
// cuBLASLt takes only one batch axis, and is slower with vectors.
std::unique_ptr<Kernel> MatmulFactory::library_kernel(const Matmul& matmul, bool spare_memory) {
  if (matmul.batch.empty() && std::min(matmul.m, matmul.n) > 1) {
    try {
      return opened(blas_lt_).kernel(bare_stage(matmul), std::nullopt, spare_memory);
    } catch (const DeviceError& error) {
      log_message(LogLevel::info, format("a product does without cuBLASLt: {}", error.what()));
    }
  }
  return opened(blas_).kernel(matmul, spare_memory);
}

std::vector<MatmulVariant> MatmulFactory::candidates(const Matmul& matmul) {
  std::vector<MatmulVariant> all = candidates_for(matmul, context_.architecture());
  if (!can_run({MatmulMethod::blas_lt}, matmul, context_.architecture())) return all;
  try {
    for (const LtAlgorithm& algorithm : opened(blas_lt_).algorithms(matmul)) {
      all.push_back({.method = MatmulMethod::blas_lt, .algorithm = algorithm});
    }
  } catch (const DeviceError& error) {
    log_message(LogLevel::info, format("cuBLASLt is not tried: {}", error.what()));
  }
  return all;
}

bool MatmulFactory::has_blas(const SetupQueue* setup) {
  try {
    require_blas_alive();
    if (setup == nullptr || tried_blas_) opened(blas_lt_);
    return true;
  } catch (const DeviceError& error) {
    log_message(LogLevel::info, format("a product does without cuBLAS: {}", error.what()));
    return false;
  }
}

std::string MatmulFactory::versions() {
  const auto unless_missing = [](const auto& version) -> std::string {
    try {
      return format("{}", version());
    } catch (const DeviceError&) {
      return "none";
    }
  };
  return format("{}; cuBLAS {}", unless_missing(toolchain),
                unless_missing([this] { return opened(blas_lt_).version(); }));
}

}  // namespace muricea::cuda
