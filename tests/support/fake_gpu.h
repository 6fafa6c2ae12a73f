#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "muricea/backends/cuda/speed/card_speed.h"
#include "muricea/vm/backend.h"

namespace muricea::test {

/// An accelerator for machines without one. It runs the CPU's kernels, but in memory of its own
/// that starts as garbage and is surrounded by guard bytes. Tests can inject failures into it.
class FakeGpu final : public Accelerator, public std::enable_shared_from_this<FakeGpu> {
 public:
  /// Injects a failure: it counts events, and `blows` is true for event number `failing`.
  struct Fuse {
    std::atomic<int> count = 0;
    int failing = -1;

    bool blows() { return count++ == failing; }
  };

  FakeGpu();

  /// Copies a tensor into the fake device's memory.
  Tensor upload(const Tensor& tensor);
  std::size_t bytes_in_use() const;

  // The conditions to simulate. Set these before use.
  std::optional<std::string> missing;
  std::optional<std::string> no_products;
  std::optional<std::string> no_compiler;
  std::atomic<std::size_t> capacity = std::numeric_limits<std::size_t>::max();
  Fuse allocations;
  Fuse copies;
  Fuse compiles;
  Fuse launches;
  Fuse recordings;
  /// If set, it prices work and claims attention as the CUDA backend would on this card, once it
  /// has started.
  std::optional<cuda::CardAttributes> card;
  /// If set, it is called to simulate compiling the kernel with this key. As on a real GPU, that
  /// happens once for each key, is deferred if the plan allows, and may throw.
  std::function<void(const std::string& key)> compile;
  /// Whether it declines composites, so that the compiler expands them.
  bool expands_composites = false;
  /// Whether it claims convolutions with their channels last until it has started, as the CUDA
  /// backend does for a card that turns out to be too old.
  bool guesses_convolutions = false;
  /// Whether it claims to accept matmul chains. It cannot actually run them.
  bool takes_chains = false;
  /// The extra scratch memory that a matmul requests, unless the policy sets `spare_memory`.
  std::size_t lavish_scratch_bytes = 0;
  /// Whether kernels request no scratch memory, like most GPU kernels. The scratch of the CPU's
  /// kernels would leave no room for small tiles.
  bool needs_no_scratch = false;
  /// Whether the failing launch also loses the context, and with it the device's memory.
  bool launch_failure_is_fatal = false;

  std::atomic<bool> started = false;
  /// If set, it logs each profiler range's name, and the calls "end", "follow" and "lead".
  std::optional<std::vector<std::string>> ranges;

  Device device() const override { return Device::cuda(99); }
  std::string description() const override { return "fake"; }
  Offer offer(const Instruction& instruction) const override;
  bool claims(const OpCall& call) const override;
  bool takes(const MatmulChain& /*chain*/, const KernelPolicy& /*policy*/) const override {
    return takes_chains;
  }
  std::unique_ptr<Kernel> prepare(const Operation& operation, const KernelPolicy& policy,
                                  Counters& counters) override;
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override;
  std::shared_ptr<Buffer> wrap(void* data) override;
  void read(const std::byte* source, void* target, std::size_t bytes) override;
  void copy(const std::byte* source, std::byte* target, std::size_t bytes) override;
  void fetch(const Box& source, std::byte* target) override;
  void store(const std::byte* source, const Box& target) override;
  void wait() override { require_alive(); }
  CardMemory memory() override;
  std::unique_ptr<Event> mark() override;
  void begin_range(const char* name) override { log_range(name); }
  void follow(void* /*stream*/) override { log_range("follow"); }
  void lead(void* /*stream*/) override { log_range("lead"); }
  void end_range() override { log_range("end"); }
  std::unique_ptr<Recording> record(std::span<const Launch> list) override;
  std::unique_ptr<Kernel> prepare_gate(const Gate& gate, const KernelPolicy& policy,
                                       Counters& counters) override;
  std::optional<std::string> start() override;
  bool lost() const override { return lost_; }
  DeviceSpeed speed() const override;
  double startup_seconds(std::span<const Instruction> instructions, int threads) const override;
  double transfer_seconds(std::size_t bytes) const override;

 private:
  class Memory;
  class FakeKernel;
  class FakeRecording;

  bool owns(const void* address) const;
  void compile_or_defer(const Operation& operation, SetupQueue* setup);
  void require_alive() const;
  void start_copy();
  void log_range(const char* name);

  std::shared_ptr<Backend> host_;
  std::atomic<bool> lost_ = false;
  mutable std::mutex mutex_;
  std::map<const std::byte*, std::size_t> blocks_;
  std::set<std::string> compiled_;
};

}  // namespace muricea::test
