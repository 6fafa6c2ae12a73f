// The interfaces that a device's backend implements for the VM.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "muricea/core/base/registry.h"
#include "muricea/core/buffer.h"
#include "muricea/core/options/blocking.h"
#include "muricea/core/system/box.h"
#include "muricea/vm/device_speed.h"
#include "muricea/vm/kernel.h"
#include "muricea/vm/setup_queue.h"
#include "muricea/vm/working_space.h"

namespace muricea {

class CallerStreams;

/// One of a backend's kernels in a Recording.
struct Launch {
  const Kernel* kernel;
  Operands operands;
  /// The earlier launches that it must wait for. It may run concurrently with all others.
  std::vector<std::size_t> after;
};

/// A set of launches that an accelerator can start all at once, repeatedly; for CUDA, a CUDA Graph.
/// The kernels must outlive it. Its functions throw a DeviceError or a MemoryError.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Changes the operands of a launch whose kernel is `rebindable`. Work that is in flight is not
  /// affected.
  virtual void rebind(std::size_t launch, const Operands& operands) = 0;
  /// Enqueues all the launches. If it throws, it has enqueued none.
  virtual void launch() = 0;
};

/// A backend's answer when asked to run an instruction: an estimate of its time, or the reason why
/// it cannot.
struct Offer {
  double seconds = 0;
  std::optional<std::string> refusal = {};
};

/// What a plan asks of a backend that makes its kernels.
struct KernelPolicy {
  /// Whether a matmul that has not been tuned is tuned now.
  bool tune = false;
  /// Whether a tuning may time its candidates as a Recording.
  bool time_by_replay = true;
  /// If set, every matmul runs by the backend's own template, with this blocking.
  std::optional<Blocking> pinned = {};
  /// Rules out matmul methods whose scratch grows with the operands.
  bool spare_memory = false;
  /// Whether the plan may be replayed, so that its loops should have gates.
  bool may_be_recorded = false;
  /// If set, the backend may defer slow setup to this queue. It then returns a kernel that cannot
  /// run, and is asked again once the queue has run.
  SetupQueue* setup = nullptr;
};

/// A marker in an accelerator's stream of work, which records the time when it is reached.
class Event {
 public:
  virtual ~Event() = default;
  /// Waits for this event, and returns the time between the two. Both must belong to the same
  /// accelerator.
  virtual double seconds_since(const Event& earlier) const = 0;
};

/// The entry of a backend's table that has the call's name and `accepts` it, or null.
template <class Entry>
const Entry* entry_for(const OpCall& call) {
  const Entry* entry = Registered<Entry>::find(call.name);
  return entry != nullptr && (entry->accepts == nullptr || entry->accepts(call)) ? entry : nullptr;
}

/// A device that prepares and runs kernels.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Device device() const = 0;
  /// Describes the hardware, for `explain()`.
  virtual std::string description() const = 0;
  /// How many of the host's threads it may use. The host's backend also sets this limit for
  /// compiling.
  virtual int threads() const { return 1; }
  /// Prices or refuses an instruction, without starting the device. The CPU never refuses.
  virtual Offer offer(const Instruction& instruction) const = 0;
  /// Whether it has a kernel for this call. It starts nothing. A backend is given no composite that
  /// it does not claim.
  virtual bool claims(const OpCall& call) const = 0;
  /// Whether the backend prefers to run this chain as one kernel.
  virtual bool takes(const MatmulChain& /*chain*/, const KernelPolicy& /*policy*/) const {
    return false;
  }
  /// The same for matmuls of few rows, with the work on their operands and their results.
  virtual bool takes_thin(const ThinMatmul& /*matmul*/, const KernelPolicy& /*policy*/) const {
    return false;
  }
  /// Makes the kernel for an operation, which is a loop only if that is `fused`. Throws a
  /// DeviceError if it turns out that the backend cannot run it after all.
  virtual std::unique_ptr<Kernel> prepare(const Operation& operation, const KernelPolicy& policy,
                                          Counters& counters) = 0;
  /// Allocates memory on the device. Throws a MemoryError or a DeviceError.
  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes) = 0;
  /// Frees memory that is kept for later runs, unless `allocate` does that itself when memory is
  /// short. Returns whether there was any.
  virtual bool free_idle_memory() { return false; }
  /// Calls `allocate`, and if that fails, frees idle memory and tries once more.
  std::shared_ptr<Buffer> allocate_with_retry(std::size_t bytes);
  /// `fetch` packs a box into the backend's memory, and `store` unpacks it from there. Both return
  /// when the copy is done, and they neither wait for kernels nor delay them. The box that `fetch`
  /// reads may itself lie in the backend's memory.
  virtual void fetch(const Box& source, std::byte* target) = 0;
  virtual void store(const std::byte* source, const Box& target) = 0;
  /// Waits for all the kernels that have been started.
  virtual void wait() = 0;
};

/// The size of an accelerator's memory, and how much of it is free.
struct CardMemory {
  std::size_t total;
  std::size_t free;
};

/// A backend that has its own memory, and that may be missing or may fail. Its kernels and
/// transfers take effect in the order of the calls.
class Accelerator : public Backend {
 public:
  /// Initialises the device if that has not been done yet. Returns the reason if it cannot be used.
  virtual std::optional<std::string> start() = 0;
  /// False if it is plain, without starting anything, that `start` would fail.
  virtual bool may_start() { return true; }
  /// Whether the device was started and has since lost its memory permanently.
  virtual bool lost() const = 0;

  /// Queries the device's memory. Throws a DeviceError.
  virtual CardMemory memory() = 0;
  /// Wraps device memory that the caller owns. Throws a DeviceError.
  virtual std::shared_ptr<Buffer> wrap(void* data) = 0;

  /// Allocates host memory that the device can access directly, or returns null.
  virtual std::shared_ptr<Buffer> try_to_allocate_pinned(std::size_t /*bytes*/) { return nullptr; }

  /// `follow` makes the accelerator's later work wait for what is now on a stream of the caller's,
  /// and `lead` does the reverse. Neither blocks the host. Both may throw a DeviceError.
  virtual void follow(void* stream) = 0;
  virtual void lead(void* stream) = 0;
  /// A number that no other stream has ever had, even if this stream reuses the handle of a
  /// destroyed one.
  virtual std::uint64_t stream_id(void* stream) { return reinterpret_cast<std::uintptr_t>(stream); }
  /// Waits for all work on the device, including the caller's.
  virtual void wait_for_all_streams() { wait(); }

  /// Copies device memory to the host, after waiting for the work before it.
  virtual void read(const std::byte* source, void* target, std::size_t bytes) = 0;
  /// Enqueues a copy within the device's memory. It needs no kernel, and does not wait.
  virtual void copy(const std::byte* source, std::byte* target, std::size_t bytes) = 0;

  /// Enqueues an event.
  virtual std::unique_ptr<Event> mark() = 0;
  /// These label the calling thread's work between them, for the vendor's profiler.
  virtual void begin_range(const char* /*name*/) {}
  virtual void end_range() {}
  /// Records the launches without running them.
  virtual std::unique_ptr<Recording> record(std::span<const Launch> launches) = 0;
  /// Makes a gate (vm/gate.h), or returns null if its recordings cannot have any.
  virtual std::unique_ptr<Kernel> prepare_gate(const Gate& /*gate*/, const KernelPolicy& /*policy*/,
                                               Counters& /*counters*/) {
    return nullptr;
  }

  /// Starts nothing. Until it has been started, this is a guess at a quick device of its kind.
  virtual DeviceSpeed speed() const = 0;
  /// What is still to be paid before these could run: start-up, libraries, and compiling on that
  /// many threads.
  virtual double startup_seconds(std::span<const Instruction> instructions, int threads) const = 0;
  virtual double transfer_seconds(std::size_t bytes) const = 0;

  /// Logs that work is moving to the CPU: the first time as a warning, and later at the level
  /// `info`.
  void report_failure(const std::string& reason);

  bool free_idle_memory() final;
  WorkingSpace& working_space() { return working_space_; }
  CallerStreams& caller_streams();

 private:
  std::atomic<bool> warned_ = false;
  WorkingSpace working_space_;
  std::mutex streams_mutex_;
  std::shared_ptr<CallerStreams> caller_streams_;
};

/// A program runs on two sides: the host, and one accelerator.
enum class Side : std::uint8_t { host, device };

/// One T for each side.
template <class T>
struct BySide {
  T host{};
  T device{};

  T& operator[](Side side) { return side == Side::host ? host : device; }
  const T& operator[](Side side) const { return side == Side::host ? host : device; }
};

/// The backend of each side.
struct Backends {
  std::shared_ptr<Backend> host;
  std::shared_ptr<Accelerator> device;

  Backend& operator[](Side side) const { return side == Side::host ? *host : *device; }
};

}  // namespace muricea
