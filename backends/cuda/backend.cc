#include "muricea/backends/cuda/backend.h"

#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <map>
#include <mutex>

#include <dlfcn.h>
#include "muricea/backends/cuda/attention/tiles.h"
#include "muricea/backends/cuda/attention_kernel.h"
#include "muricea/backends/cuda/convolution/launches.h"
#include "muricea/backends/cuda/custom_kernel.h"
#include "muricea/backends/cuda/fused_kernel.h"
#include "muricea/backends/cuda/fused_loop_kernel.h"
#include "muricea/backends/cuda/gate_kernel.h"
#include "muricea/backends/cuda/libraries/blas_xt.h"
#include "muricea/backends/cuda/libraries/library_call.h"
#include "muricea/backends/cuda/line_kernel.h"
#include "muricea/backends/cuda/matmul_kernel.h"
#include "muricea/backends/cuda/matmuls.h"
#include "muricea/backends/cuda/runtime/events.h"
#include "muricea/backends/cuda/runtime/graph.h"
#include "muricea/backends/cuda/runtime/memory.h"
#include "muricea/backends/cuda/runtime/pinning.h"
#include "muricea/backends/cuda/speed/card_speed.h"
#include "muricea/backends/cuda/speed/costs.h"
#include "muricea/backends/cuda/thin_matmul/launch.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/overloaded.h"
#include "muricea/core/base/process_mutex.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

bool has_kernel(const OpCall& call, int architecture) {
  if (call.attention) return has_kernels(*call.attention, architecture);
  if (const auto convolution = convolution_in(call))
    return cuda::has_kernel(*convolution, architecture);
  return entry_for<OpTemplate>(call) != nullptr || entry_for<LibraryCall>(call) != nullptr;
}

std::unique_ptr<Kernel> convolution_kernel(const MatmulStage& stage, const ModuleLoader& loader) {
  const Context& context = loader.context();
  const ConvolutionCard card = {context.architecture(), context.multiprocessors(), context.speed()};
  return matmul_kernel(convolution_launches(stage, card), loader);
}

// A template of ours comes before a library.
std::unique_ptr<Kernel> op_kernel(const OpCall& call, const ModuleLoader& loader) {
  const Context& context = loader.context();
  if (call.attention) return attention_kernel(call.attention, loader);
  if (const auto convolution = convolution_in(call))
    return convolution_kernel(bare_stage(*convolution), loader);
  if (const auto* own = entry_for<OpTemplate>(call))
    return line_kernel(own->launches(call, context.multiprocessors()), loader);
  return entry_for<LibraryCall>(call)->prepare(call, context);
}

std::unique_ptr<Kernel> thin_kernel(const ThinMatmul& matmul, const ModuleLoader& loader) {
  const Context& context = loader.context();
  const auto layout = thin_layout(matmul, context.architecture(), context.multiprocessors());
  if (!layout) throw DeviceError("the matmul does not suit the kernel for few rows");
  return matmul_kernel(thin_launch(matmul, *layout), loader);
}

// Returns why an operation can never run on a GPU, if it cannot.
std::optional<std::string> refusal(const Operation& operation, int architecture) {
  if (const auto* op = std::get_if<OpCall>(&operation);
      op != nullptr && !has_kernel(*op, architecture))
    return "the op has no CUDA kernel";
  if (std::holds_alternative<Inspection>(operation)) return Inspection::kReason;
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
    return format("{}, sm_{}", gpu->context.name(), gpu->context.card_architecture());
  }

  std::optional<std::string> start() override {
    if (started_ == nullptr) {
      const std::scoped_lock lock(mutex_);
      if (started_ == nullptr && Clock::now() >= next_attempt_) try_to_start();
      if (start_failure_) return start_failure_;
    }
    return started_.load()->context.refusal();
  }

  // Loading the driver's library, unlike starting it, takes little time and no threads.
  bool may_start() override {
    static const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
    const std::scoped_lock lock(mutex_);
    return has_driver && (!start_failure_ || next_attempt_ != Clock::time_point::max());
  }

  bool lost() const override {
    const Started* gpu = started_;
    return gpu != nullptr && gpu->context.refusal();
  }

  Offer offer(const Instruction& instruction) const override {
    return {costs::of_work(instruction, speed()), refusal(instruction.operation, architecture())};
  }

  bool claims(const OpCall& call) const override { return has_kernel(call, architecture()); }

  bool takes(const MatmulChain& chain, const KernelPolicy& policy) const override {
    Started* gpu = started_;
    if (gpu == nullptr) return false;
    return chain.stages[0].convolution ? takes_epilogue(chain, gpu->context.multiprocessors())
                                       : gpu->matmuls.takes(chain, policy);
  }

  bool takes_thin(const ThinMatmul& matmul, const KernelPolicy& policy) const override {
    const Started* gpu = started_;
    return gpu != nullptr && !policy.pinned &&
           thin_layout(matmul, architecture(), gpu->context.multiprocessors());
  }

  DeviceSpeed speed() const override {
    const Started* gpu = started_;
    return gpu != nullptr ? gpu->context.speed() : guessed_speed_;
  }

  double startup_seconds(std::span<const Instruction> instructions, int threads) const override {
    const Started* gpu = started_;
    return costs::of_startup(instructions, threads, gpu != nullptr,
                             gpu != nullptr && gpu->matmuls.has_opened_blas());
  }

  double transfer_seconds(std::size_t bytes) const override {
    return costs::of_transfer(bytes, speed());
  }

  std::unique_ptr<Kernel> prepare(const Operation& operation, const KernelPolicy& policy,
                                  Counters& counters) override {
    Started& gpu = require_started();
    if (const auto reason = refusal(operation, architecture())) throw DeviceError(*reason);
    const ModuleLoader loader{gpu.modules, counters, policy.setup};
    return std::visit(
        Overloaded{
            [&](const Fused& fused) { return fused_kernel({&fused, 1}, loader); },
            [&](const Pieces& pieces) { return fused_kernel(pieces.pieces, loader); },
            [&](const OpCall& call) { return op_kernel(call, loader); },
            [&](const Matmul& matmul) { return gpu.matmuls.kernel(matmul, policy, counters); },
            [&](const MatmulChain& chain) {
              return chain.stages[0].convolution ? convolution_kernel(chain.stages[0], loader)
                                                 : gpu.matmuls.kernel(chain, policy, counters);
            },
            [&](const ThinMatmul& matmul) { return thin_kernel(matmul, loader); },
            [&](const CustomCall& call) { return custom_kernel(call, loader); },
            [](const Inspection&) { return std::unique_ptr<Kernel>(); },  // refused above
            [&](const Loop& loop) { return fused_loop_kernel(loop, loader); },
        },
        operation);
  }

  void read(const std::byte* source, void* target, std::size_t bytes) override {
    require_started().copies.read(source, target, bytes);
  }
  void copy(const std::byte* source, std::byte* target, std::size_t bytes) override {
    const Context::Scope scope(context());
    context().check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, context().stream()),
                    "copying on the GPU");
  }
  void fetch(const Box& source, std::byte* target) override {
    require_started().copies.fetch(source, target);
  }
  void store(const std::byte* source, const Box& target) override {
    require_started().copies.store(source, target);
  }
  void wait() override {
    const Context::Scope scope(context());
    context().catch_up();
  }
  void follow(void* stream) override {
    const Context::Scope scope(context());
    context().order(static_cast<cudaStream_t>(stream), context().stream());
  }
  void lead(void* stream) override {
    const Context::Scope scope(context());
    context().order(context().stream(), static_cast<cudaStream_t>(stream));
  }
  std::uint64_t stream_id(void* stream) override {
    const Context::Scope scope(context());
    unsigned long long id = 0;
    context().check(cudaStreamGetId(static_cast<cudaStream_t>(stream), &id), "RunOptions::stream");
    return id;
  }
  void wait_for_all_streams() override { require_started().memory.wait_for_all_streams(); }
  std::unique_ptr<Event> mark() override { return mark_stream(context()); }
  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() override { nvtxRangePop(); }
  CardMemory memory() override { return require_started().memory.card(); }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    return record_graph(context(), launches);
  }
  std::unique_ptr<Kernel> prepare_gate(const Gate& gate, const KernelPolicy& policy,
                                       Counters& counters) override {
    return gate_kernel(gate, {require_started().modules, counters, policy.setup});
  }

  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    return require_started().memory.allocate(bytes);
  }

  std::shared_ptr<Buffer> try_to_allocate_pinned(std::size_t bytes) override {
    constexpr std::size_t kMostPinnedBytes = std::size_t{1} << 30;
    try {
      if (pinned_bytes_.fetch_add(bytes) + bytes <= kMostPinnedBytes) {
        const std::shared_ptr<Buffer> pinned = allocate_pinned(context(), bytes);
        return {pinned.get(), [this, pinned, bytes](Buffer*) { pinned_bytes_ -= bytes; }};
      }
    } catch (const Error& error) {
      log_message(LogLevel::info, error.what());
    }
    pinned_bytes_ -= bytes;
    return nullptr;
  }

  std::shared_ptr<Buffer> wrap(void* data) override { return require_started().memory.wrap(data); }

  const Context& context() { return require_started().context; }
  Matmuls& matmuls() { return require_started().matmuls; }

 private:
  using Clock = std::chrono::steady_clock;

  // Everything that exists only once the GPU has been started.
  struct Started {
    Started(int index, Accelerator& accelerator)
        : context(index),
          copies(context),
          memory(copies),
          modules(context),
          matmuls(accelerator, modules) {}

    Context context;
    Copies copies;
    DeviceMemory memory;
    Modules modules;
    Matmuls matmuls;
  };

  // Until the GPU has been started, it is taken to be an H100.
  int architecture() const {
    const Started* gpu = started_;
    return gpu != nullptr ? gpu->context.architecture() : kH100.architecture;
  }

  void try_to_start() {
    start_failure_.reset();
    next_attempt_ = Clock::time_point::max();
    try {
      started_ = new Started(index_, *this);
    } catch (const MemoryError& error) {  // the process that fills the card may end
      start_failure_ = error.what();
      next_attempt_ = Clock::now() + std::chrono::seconds(2);
      report_failure(error.what());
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

  int index_;
  DeviceSpeed guessed_speed_ = speed_of(kH100);
  std::mutex mutex_;
  std::optional<std::string> start_failure_;
  Clock::time_point next_attempt_ = Clock::time_point::min();
  std::atomic<std::size_t> pinned_bytes_ = 0;
  // Like the backend itself, this is never freed, since CUDA may not be called while the process
  // exits.
  std::atomic<Started*> started_ = nullptr;
};

std::shared_ptr<CudaBackend> registered(int index) {
  const std::scoped_lock lock(process_mutex(ProcessLock::backends));
  static auto* const backends = new std::map<int, std::shared_ptr<CudaBackend>>;
  std::shared_ptr<CudaBackend>& found = (*backends)[index];
  if (!found) found = std::make_shared<CudaBackend>(index);
  return found;
}

}  // namespace

std::shared_ptr<Accelerator> backend(int index) { return registered(index); }

std::shared_ptr<Buffer> allocate_pinned(int index, std::size_t bytes) {
  return allocate_pinned(registered(index)->context(), bytes);
}

std::shared_ptr<void> pin(int index, const void* first, std::size_t bytes) {
  return pin(registered(index)->context(), first, bytes);
}

bool is_pinned(int index, const void* first, std::size_t bytes) {
  const auto gpu = registered(index);
  if (gpu->start()) return false;
  const Context::Scope scope(gpu->context());
  return kind_of_memory(gpu->context(), first, bytes) == MemoryKind::pinned;
}

std::function<void(const GemmCall&)> cublas_xt(std::span<const int> indices, std::int64_t tile) {
  const auto xt = std::make_shared<const BlasXt>(registered(indices[0])->context(), indices, tile);
  return [xt](const GemmCall& call) { xt->multiply(call); };
}

ProductTrial time_product(int index, const Matmul& matmul, const KernelPolicy& policy) {
  return registered(index)->matmuls().time(matmul, policy);
}

std::vector<ProductTrial> tune_product(int index, const Matmul& matmul,
                                       const TuningProgress& progress) {
  return registered(index)->matmuls().tune(matmul, progress);
}

}  // namespace muricea::cuda
