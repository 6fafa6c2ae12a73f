#include "muricea/backends/cuda/backend.h"

#include <array>
#include <map>
#include <mutex>

#include "muricea/backends/cuda/blas.h"
#include "muricea/backends/cuda/costs.h"
#include "muricea/backends/cuda/custom_kernel.h"
#include "muricea/backends/cuda/fused_kernel.h"
#include "muricea/backends/cuda/graph.h"
#include "muricea/backends/cuda/line_kernel.h"
#include "muricea/backends/cuda/memory.h"
#include "muricea/backends/cuda/product_choice.h"
#include "muricea/backends/cuda/product_kernel.h"
#include "muricea/core/log.h"
#include "muricea/core/overloaded.h"
#include "muricea/core/text.h"

namespace muricea::cuda {
namespace {

std::optional<std::string> refusal(const Operation& operation) {
  if (std::holds_alternative<Inspection>(operation)) return "values are inspected on the host";
  const auto* call = std::get_if<CustomCall>(&operation);
  if (call != nullptr && call->op->cuda_source.empty()) return "the op has no CUDA kernel";
  return std::nullopt;
}

class CudaBackend final : public Accelerator {
 public:
  explicit CudaBackend(int index) : index_(index) {}

  Device device() const override { return Device::cuda(index_); }

  std::string description() const override {
    const Started* gpu = started_;
    if (gpu == nullptr) return "not started";
    return format("{}, sm_{}", gpu->context.name(), gpu->context.architecture());
  }

  std::optional<std::string> start() override {
    if (started_ == nullptr) {
      const std::scoped_lock lock(mutex_);
      if (started_ == nullptr && !start_failure_) try_to_start();
      if (start_failure_) return start_failure_;
    }
    return started_.load()->context.loss();
  }

  bool lost() const override {
    const Started* gpu = started_;
    return gpu != nullptr && gpu->context.loss();
  }

  Offer offer(const Instruction& instruction) const override {
    return {costs::of_work(instruction.work), refusal(instruction.operation)};
  }

  bool takes(const ProductChain& chain) const override { return method_of(chain).has_value(); }

  double startup_seconds(std::span<const Instruction> instructions) const override {
    return costs::of_startup(instructions, started_ != nullptr, blas_ != nullptr);
  }

  double transfer_seconds(std::size_t bytes) const override { return costs::of_transfer(bytes); }

  std::unique_ptr<Kernel> prepare(const Operation& operation, Counters& counters) override {
    Started& gpu = require_started();
    if (const auto reason = refusal(operation)) throw DeviceError(*reason);
    return std::visit(
        Overloaded{
            [&](const Fused& fused) {
              return fused_kernel({&fused, 1}, gpu.context, gpu.modules, counters);
            },
            [&](const Pieces& pieces) {
              return fused_kernel(pieces.pieces, gpu.context, gpu.modules, counters);
            },
            [&](const LineOperation auto& op) {
              return line_kernel(line_launches(op, gpu.context.multiprocessors()), gpu.context,
                                 gpu.modules, counters);
            },
            [&](const Product& product) { return best_product(product, gpu, counters); },
            [&](const ProductChain& chain) {
              return generated_product(method_of(chain).value(), chain, gpu, counters);
            },
            [&](const CustomCall& call) {
              return custom_kernel(call, gpu.context, gpu.modules, counters);
            },
            [](const Inspection&) { return std::unique_ptr<Kernel>(); },  // refused above
            [](const Loop&) -> std::unique_ptr<Kernel> {
              throw InternalError("a loop reached CUDA");
            },
        },
        operation);
  }

  void read(const std::byte* source, void* target, std::size_t bytes) override {
    read_device(require_started().context, source, target, bytes);
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_graph(require_started().context, launches);
  }

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    return allocate_device(require_started().context, bytes);
  }

  std::shared_ptr<Buffer> wrap(void* data) override {
    return wrap_device(require_started().context, data);
  }

 private:
  struct Started {
    explicit Started(int index) : context(index), modules(context) {}

    Context context;
    Modules modules;
  };

  void try_to_start() {
    try {
      started_ = new Started(index_);
    } catch (const NoDevice& error) {
      start_failure_ = error.what();
      log_message(LogLevel::info, format("{} is not used: {}", device(), error.what()));
    } catch (const Error& error) {
      start_failure_ = error.what();
      report_failure(error.what());
    }
  }

  Started& require_started() {
    if (const auto reason = start()) fail<DeviceError>("{} cannot be used: {}", device(), *reason);
    return *started_;
  }

  std::unique_ptr<Kernel> best_product(const Product& product, Started& gpu, Counters& counters) {
    const std::vector<ProductMethod> methods =
        product_methods(product, gpu.context.architecture(), gpu.context.multiprocessors());
    for (const ProductMethod method : std::span(methods).first(methods.size() - 1)) {
      try {
        return product_by(method, product, gpu, counters);
      } catch (const DeviceError& error) {
        log_message(LogLevel::info, format("a product takes a slower method: {}", error.what()));
      }
    }
    return product_by(methods.back(), product, gpu, counters);
  }

  std::unique_ptr<Kernel> product_by(ProductMethod method, const Product& product, Started& gpu,
                                     Counters& counters) {
    if (method == ProductMethod::blas) return blas(gpu.context).kernel(product);
    if (method == ProductMethod::fused) {
      return fused_kernel(std::array{as_fused(product).value()}, gpu.context, gpu.modules,
                          counters);
    }
    return generated_product(method, {{bare_stage(product)}}, gpu, counters);
  }

  static std::unique_ptr<Kernel> generated_product(ProductMethod method, const ProductChain& chain,
                                                   Started& gpu, Counters& counters) {
    return product_kernel(launches_by(method, chain, gpu.context.multiprocessors()), gpu.context,
                          gpu.modules, counters);
  }

  std::optional<ProductMethod> method_of(const ProductChain& chain) const {
    const Started* gpu = started_;
    if (gpu == nullptr) return std::nullopt;
    return chain_method(chain, gpu->context.architecture(), gpu->context.multiprocessors());
  }

  const Blas& blas(const Context& context) {
    const std::scoped_lock lock(mutex_);
    if (blas_ == nullptr) blas_ = new Blas(context);
    return *blas_;
  }

  int index_;
  std::mutex mutex_;
  std::optional<std::string> start_failure_;
  // Like the backend itself, these live until the process ends.
  std::atomic<Started*> started_ = nullptr;
  std::atomic<const Blas*> blas_ = nullptr;
};

}  // namespace

std::shared_ptr<Accelerator> backend(int index) {
  struct Registry {
    std::mutex mutex;
    std::map<int, std::shared_ptr<Accelerator>> backends;
  };
  static auto* const registry = new Registry;
  const std::scoped_lock lock(registry->mutex);
  std::shared_ptr<Accelerator>& found = registry->backends[index];
  if (!found) found = std::make_shared<CudaBackend>(index);
  return found;
}

}  // namespace muricea::cuda
