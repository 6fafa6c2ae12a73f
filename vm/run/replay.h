// Replays repeated runs as a single launch of a recording, which for CUDA is a CUDA Graph.
//
// Our own kernels can be given new addresses within a recording, but a library's kernels cannot.
// Each set of addresses that the library calls have seen therefore gets its own recording. A few
// are needed, because Variables and results alternate between two buffers. If an input or output of
// a library call appears at a third address, it is staged through a fixed buffer from then on. An
// arena that has moved also needs another recording.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "muricea/vm/run/frame.h"

namespace muricea {

/// The recordings of one Frame. Like the frame, it is used by one thread at a time.
class Replay {
 public:
  /// Which of a plan's actions are recorded. A last one that writes in place gets a recording of
  /// its own, in every run, because a recording is launched either wholly or not at all.
  enum class Part : std::uint8_t { revocable_actions, last_action };

  /// All arguments must outlive this object.
  Replay(const Program& program, const Plan& plan, Part part, Accelerator& accelerator,
         Counters& counters);

  /// Notes the address of an input or an output in this run, and returns whether it has to be
  /// staged.
  bool needs_staging(ValueId value, const void* address);

  /// Launches the actions as a recording. Returns false, having launched nothing, if the
  /// accelerator fails at that. So it does for the revocable actions of the first run, which warms
  /// up the libraries and may be the only run.
  bool run(const Frame& frame, IndexFault* fault);

 private:
  /// A copy of the operands that an action or a launch was last given.
  struct Binding {
    explicit Binding(const Operands& given) { assign(given); }
    void assign(const Operands& given);
    Operands operands() const;
    bool matches(const Operands& given) const;

    std::vector<std::byte*> inputs;
    std::vector<std::byte*> outputs;
    std::byte* scratch = nullptr;
    IndexFault* fault = nullptr;
  };
  struct Recorded {
    std::vector<std::byte*> anchors;
    std::vector<Binding> actions = {};
    std::vector<Binding> launches = {};
    /// For each action, the index of its first launch. The last entry is the total number of
    /// launches.
    std::vector<std::size_t> starts = {0};
    std::uint64_t kernels = 0;
    std::unique_ptr<Recording> recording = {};
  };

  const Compute& compute(std::size_t i) const { return std::get<Compute>(actions_[i]); }
  Operands operands_of(std::size_t action, const Frame& frame, IndexFault* fault);
  Recorded& recorded_for(const Frame& frame, IndexFault* fault);
  Recorded record(const Frame& frame, IndexFault* fault);
  void rebind(Recorded& recorded, const Frame& frame, IndexFault* fault);

  std::span<const Action> actions_;
  Part part_;
  Accelerator& accelerator_;
  Counters& counters_;
  /// The values outside the arena that library calls read or write.
  std::vector<ValueId> anchored_;
  std::map<ValueId, std::vector<const void*>> addresses_seen_;
  /// The most recently used recording comes first.
  std::list<Recorded> recordings_;
  std::vector<std::byte*> addresses_;
  bool warm_;
  int failures_ = 0;
};

}  // namespace muricea
