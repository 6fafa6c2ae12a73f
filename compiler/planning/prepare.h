// Asks a backend to price or to prepare an instruction. Backends know nothing of loops, so a loop
// is handled here: it runs on a side that can run all of its body.
#pragma once

#include "muricea/compiler/planning/merge_matmuls.h"
#include "muricea/vm/plan.h"

namespace muricea {

/// `Backend::offer`, extended to loops.
Offer offer_of(const Backend& backend, const Instruction& instruction);

/// Plans the body of a loop or of a tile. The plan is entirely on one side, and has no transfers.
std::shared_ptr<const Plan> plan_body(const Program& body, Side side, const Backends& backends,
                                      const KernelPolicy& policy, Counters& counters);
/// Completes such a plan from actions that already have their kernels.
std::shared_ptr<const Plan> plan_body(const Program& body, Side side, std::vector<Action> actions);

/// Gives `compute` the kernel for just this operation, on its side. Throws as `Backend::prepare`
/// does.
void prepare_alone(Compute& compute, const Operation& operation, const Backends& backends,
                   const KernelPolicy& policy, Counters& counters);
/// The same for a loop whose `bodies` are set.
void prepare_loop(Compute& compute, const Loop& loop, const Backends& backends,
                  const KernelPolicy& policy, Counters& counters);

/// Plans each of a loop's unrollings on one side.
std::vector<std::shared_ptr<const Plan>> plan_bodies(const Loop& loop, Side side,
                                                     const Backends& backends,
                                                     const KernelPolicy& policy,
                                                     Counters& counters);

/// Makes the kernels of one program.
class Preparer {
 public:
  Preparer(const Program& program, const Backends& backends, const KernelPolicy& policy,
           Counters& counters);

  /// Gives `compute` a kernel on its side. If the backend can, the kernel also covers some of the
  /// following instructions, up to but not including `end`. Throws as `Backend::prepare` does.
  void prepare(Compute& compute, std::size_t end) const;

 private:
  bool prepare_merged(Compute& compute, std::size_t end) const;

  const Program& program_;
  const Backends& backends_;
  KernelPolicy policy_;
  Counters& counters_;
  MatmulMerger merger_;
};

}  // namespace muricea
