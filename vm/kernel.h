// The interface of a kernel, which is an operation that is ready to run, and the operands that a
// run gives it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <span>
#include <string>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Counts what one Machine has done so far. The public `Stats` describes the fields.
struct Counters {
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<std::uint64_t> kernels = 0;
  std::atomic<std::uint64_t> transfers = 0;
  std::atomic<std::uint64_t> transfer_bytes = 0;
  std::atomic<std::uint64_t> compiles = 0;
  std::atomic<std::uint64_t> device_allocations = 0;
  std::atomic<std::uint64_t> graph_captures = 0;
  std::atomic<std::uint64_t> graph_launches = 0;

  void count_transfer(std::size_t bytes) {
    ++transfers;
    transfer_bytes += bytes;
  }
};

struct Gate;
struct Streaming;

/// The addresses for one launch of a kernel. All of them are on the kernel's device.
struct Operands {
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch = nullptr;
  IndexFault* fault = nullptr;
  /// The state that an out-of-core kernel shares with its run.
  Streaming* streaming = nullptr;
  /// An allocator for the kernel's temporary lists. A run's allocator recycles its memory, so later
  /// runs allocate nothing.
  std::pmr::memory_resource* heap = nullptr;
  /// Whether the kernel's parts go into a Recording, and so may include gates.
  bool is_recorded = false;
};

/// Collects an instruction's operands. The result refers to `addresses`, which is overwritten. Only
/// an instruction that checks indices gets the fault record.
template <class AddressOf, class Addresses>
Operands gather_operands(const Instruction& instruction, const AddressOf& address_of,
                         std::byte* scratch, IndexFault* fault, Addresses& addresses) {
  addresses.resize(instruction.inputs.size() + instruction.outputs.size());
  auto next = addresses.begin();
  for (const ValueId value : instruction.inputs) *next++ = address_of(value);
  for (const ValueId value : instruction.outputs) *next++ = address_of(value);
  return {.inputs = std::span(addresses).first(instruction.inputs.size()),
          .outputs = std::span(addresses).last(instruction.outputs.size()),
          .scratch = scratch,
          .fault = instruction.checks_indices ? fault : nullptr};
}

/// The registers that each thread of a GPU kernel uses, and the bytes that it spills.
struct Registers {
  int count = 0;
  std::size_t spilled_bytes = 0;
};

/// The number of tiles and the memory that out-of-core work needs.
struct TileNeeds {
  /// This is a guess for a loop whose count is known only at run time.
  std::int64_t tiles = 0;
  /// The accelerator memory that the tiles are computed in.
  std::size_t room_bytes = 0;

  /// Adds work that runs after this, `times` times. Tiles add up, while the memory is reused.
  void add(const TileNeeds& other, std::int64_t times = 1);
};

/// An operation that has been prepared for one backend. Any number of threads may run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// On an accelerator this only enqueues the work, and throws a DeviceError if it cannot.
  virtual void run(const Operands& operands) const = 0;
  /// A few words for `explain()` on how the kernel does its work.
  virtual std::string method() const = 0;
  /// The temporary memory that it needs in `Operands::scratch`.
  virtual std::size_t scratch_bytes() const { return 0; }
  /// How many device kernels one `run` launches.
  virtual int launches() const { return 1; }
  /// The register use of the launch that does most of the work, if that is known.
  virtual Registers registers() const { return {}; }
  /// Whether a Recording can change its operands' addresses. That is not possible for a library's
  /// kernels.
  virtual bool rebindable() const { return true; }
  /// Not null if it is a gate, which only a Recording can run.
  virtual const Gate* gate() const { return nullptr; }

  /// A backend's kernel has a single part, itself. A loop's parts are the kernels of each of its
  /// steps, in order.
  using PartVisitor = std::function<void(const Kernel& part, const Operands& operands)>;
  virtual void for_each_part(const Operands& operands, const PartVisitor& visit) const {
    visit(*this, operands);
  }
  /// The number of parts in a Recording, or infinity if only the host can find it, at run time.
  virtual double part_count() const { return 1; }
  /// This is empty unless the kernel, or a part of it, works out of core.
  virtual TileNeeds tile_needs() const { return {}; }
};

/// Runs each part of the kernel, and counts the launches.
void launch(const Kernel& kernel, const Operands& operands, Counters& counters);

}  // namespace muricea
