#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "muricea/vm/gate.h"
#include "muricea/vm/plan.h"

namespace muricea {

/// Makes the gates and copies that a loop needs in a Recording, and lays out their scratch memory.
/// The kernels run one at a time, and share the start of it. The buffers follow that, so all
/// kernels have to be made before the first buffer is taken.
class LoopSetup {
 public:
  /// The loop's other kernels need `shared_bytes`. All references must outlive this object.
  LoopSetup(Accelerator& accelerator, const KernelPolicy& policy, Counters& counters,
            std::size_t shared_bytes)
      : accelerator_(accelerator), policy_(policy), counters_(counters), bytes_(shared_bytes) {}

  /// Returns null if the plan will not be recorded, or the accelerator has no gates.
  std::unique_ptr<Kernel> gate(const Gate& gate) const {
    return policy_.may_be_recorded ? accelerator_.prepare_gate(gate, policy_, counters_) : nullptr;
  }

  std::unique_ptr<Kernel> kernel(const Operation& operation) {
    std::unique_ptr<Kernel> made = accelerator_.prepare(operation, policy_, counters_);
    bytes_ = std::max(bytes_, made->scratch_bytes());
    return made;
  }

  /// Appends a buffer, and returns its offset.
  std::size_t take(std::size_t bytes) {
    const std::size_t offset = round_up(bytes_, kArenaAlignment);
    bytes_ = add_bytes(offset, bytes);
    return offset;
  }

  std::size_t scratch_bytes() const { return bytes_; }

 private:
  Accelerator& accelerator_;
  const KernelPolicy& policy_;
  Counters& counters_;
  std::size_t bytes_;
};

}  // namespace muricea
