// The CUDA backend of a build without the toolkit: a GPU that never starts.
#include "muricea/backends/cuda/backend.h"
#include "muricea/backends/cuda/speed/card_speed.h"
#include "muricea/backends/cuda/speed/costs.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"

namespace muricea::cuda {
namespace {

constexpr const char* kReason = "this build of Muricea has no CUDA support";

[[noreturn]] void refuse(int index) {
  fail<DeviceError>("{} cannot be used: {}", Device::cuda(index), kReason);
}

class Absent final : public Accelerator {
 public:
  explicit Absent(int index) : index_(index) {}

  Device device() const override { return Device::cuda(index_); }
  std::string description() const override { return kReason; }
  std::optional<std::string> start() override { return kReason; }
  bool may_start() override { return false; }
  bool lost() const override { return false; }

  // It prices work as an H100 would, so that `explain()` tells which work would be worth a build
  // with CUDA.
  Offer offer(const Instruction& instruction) const override {
    return {costs::of_work(instruction, speed())};
  }
  bool claims(const OpCall& /*call*/) const override { return false; }
  DeviceSpeed speed() const override { return speed_of(kH100); }
  double startup_seconds(std::span<const Instruction> instructions, int threads) const override {
    return costs::of_startup(instructions, threads, /*has_context=*/false, /*has_blas=*/false);
  }
  double transfer_seconds(std::size_t bytes) const override {
    return costs::of_transfer(bytes, speed());
  }

  std::unique_ptr<Kernel> prepare(const Operation& /*operation*/, const KernelPolicy& /*policy*/,
                                  Counters& /*counters*/) override {
    refuse(index_);
  }
  void read(const std::byte* /*source*/, void* /*target*/, std::size_t /*bytes*/) override {
    refuse(index_);
  }
  std::unique_ptr<Recording> record(std::span<const Launch> /*launches*/) override {
    refuse(index_);
  }
  std::shared_ptr<Buffer> allocate(std::size_t /*bytes*/) override { refuse(index_); }
  void copy(const std::byte* /*source*/, std::byte* /*target*/, std::size_t /*bytes*/) override {
    refuse(index_);
  }
  void fetch(const Box& /*source*/, std::byte* /*target*/) override { refuse(index_); }
  void store(const std::byte* /*source*/, const Box& /*target*/) override { refuse(index_); }
  void wait() override { refuse(index_); }
  void follow(void* /*stream*/) override { refuse(index_); }
  void lead(void* /*stream*/) override { refuse(index_); }
  std::unique_ptr<Event> mark() override { refuse(index_); }
  CardMemory memory() override { refuse(index_); }
  std::shared_ptr<Buffer> wrap(void* /*data*/) override { refuse(index_); }

 private:
  int index_;
};

}  // namespace

std::shared_ptr<Accelerator> backend(int index) { return std::make_shared<Absent>(index); }

std::vector<Finding> findings() {
  return {{"CUDA", "not in this build",
           "install the CUDA Toolkit, 13.0 or later, and build again without --config=cpu"}};
}

std::vector<Card> cards() { return {}; }

std::shared_ptr<Buffer> allocate_pinned(int index, std::size_t /*bytes*/) { refuse(index); }
std::shared_ptr<void> pin(int index, const void* /*first*/, std::size_t /*bytes*/) {
  refuse(index);
}
bool is_pinned(int /*index*/, const void* /*first*/, std::size_t /*bytes*/) { return false; }

std::function<void(const GemmCall&)> cublas_xt(std::span<const int> indices,
                                               std::int64_t /*tile*/) {
  refuse(indices[0]);
}

ProductTrial time_product(int index, const Matmul& /*matmul*/, const KernelPolicy& /*policy*/) {
  refuse(index);
}

std::vector<ProductTrial> tune_product(int index, const Matmul& /*matmul*/,
                                       const TuningProgress& /*progress*/) {
  refuse(index);
}

}  // namespace muricea::cuda
