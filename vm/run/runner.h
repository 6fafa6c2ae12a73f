#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "muricea/core/base/idle_memory.h"
#include "muricea/core/base/object_pool.h"
#include "muricea/vm/index_faults.h"
#include "muricea/vm/plan.h"
#include "muricea/vm/recoverable_error.h"
#include "muricea/vm/run/in_place_updates.h"
#include "muricea/vm/run/precomputed_values.h"
#include "muricea/vm/run/run_call.h"

namespace muricea {

/// Runs one plan, and keeps its memory between runs. Any number of threads may use it at once.
class Runner {
 public:
  Runner(std::shared_ptr<const Program> program, Plan plan, Backends backends, Counters& counters);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  const Plan& plan() const { return plan_; }
  bool uses_device() const { return uses_device_; }

  /// Returns the results, unless the call has targets. Throws a RecoverableError if the accelerator
  /// fails. Updates are committed last, so a run that throws has changed no Variable.
  std::vector<Tensor> run(const RunCall& call);

  /// Frees the large buffers that the runner keeps to itself on one side between runs. Returns
  /// whether there were any.
  bool give_back(Side side);

 private:
  struct Workspace;
  class Run;

  std::unique_ptr<Workspace> make_workspace(bool is_first);
  std::vector<Tensor> run_in_first(const RunCall& call);

  std::shared_ptr<const Program> program_;
  Plan plan_;
  Backends backends_;
  BySide<Device> devices_;
  Counters& counters_;
  bool uses_device_;
  TileNeeds tile_needs_;
  std::vector<std::shared_ptr<BufferPool>> result_pools_;
  FaultRecords faults_;

  bool takes_turns_;
  /// Held during a run if runs take turns. It is recursive, so that a callback that runs the
  /// Machine does not deadlock.
  std::recursive_mutex running_;
  PrecomputedValues precomputed_;
  VariableGroup read_;
  VariableGroup updated_;
  InPlaceUpdates in_place_;
  /// The workspace that runs use unless they overlap. It belongs to the thread that has set
  /// `first_is_taken_`.
  std::unique_ptr<Workspace> first_;
  std::atomic<bool> first_is_taken_ = false;
  ObjectPool<Workspace> others_;
  IdleMemory idle_memory_;
};

}  // namespace muricea
