#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "muricea/vm/run/runner.h"

namespace muricea {

/// Makes a plan that respects the constraints, or throws if that needs a fallback that is not
/// allowed.
using Planner = std::function<Plan(const PlanConstraints& constraints, Counters& counters)>;

/// Runs a program, with fallback. When the accelerator fails, the executor asks for a plan without
/// the part that failed and restarts the run. That is safe because a failed run has changed no
/// Variable. Any number of threads may use it at once.
class Executor {
 public:
  /// Makes a first plan, which assumes that the inputs are on the host. If the first run shows
  /// otherwise, it plans again. Several executors may add to the same counters.
  Executor(std::shared_ptr<const Program> program, Backends backends, Planner planner,
           std::shared_ptr<Counters> counters = std::make_shared<Counters>());

  /// See `Runner::run`.
  std::vector<Tensor> run(RunCall call);

  /// Frees the large buffers that the current plan keeps to itself between runs.
  void give_back();

  const Program& program() const { return *program_; }
  const std::shared_ptr<Counters>& shared_counters() const { return counters_; }
  const Counters& counters() const { return *counters_; }
  std::shared_ptr<const Plan> plan() const;

 private:
  std::shared_ptr<Runner> runner_for(const RunCall& call);
  void fall_back(const Runner& failed, const RecoverableError& recoverable);
  /// Plans again for the device memory that is free now, or failing that for half of the previous
  /// peak. Returns whether the new plan needs less memory.
  bool adopt_leaner_plan();
  void adopt(PlanConstraints constraints);

  std::shared_ptr<const Program> program_;
  Backends backends_;
  Planner planner_;
  std::shared_ptr<Counters> counters_;

  mutable std::mutex mutex_;
  bool has_run_ = false;
  PlanConstraints constraints_;
  std::shared_ptr<Runner> runner_;
};

}  // namespace muricea
