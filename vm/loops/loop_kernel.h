// Runs a loop on one side, as repeated passes over its body's kernels. The states alternate between
// the outputs and a second set of buffers, so no step overwrites what it reads.
#pragma once

#include <memory>
#include <vector>

#include "muricea/vm/loops/gated_loop.h"
#include "muricea/vm/loops/turns.h"
#include "muricea/vm/plan.h"

namespace muricea {

/// What a loop runs, all of it on one side.
struct LoopParts {
  /// A plan for each of the loop's unrollings, or else the backend's kernel for all the steps.
  std::vector<std::shared_ptr<const Plan>> plans;
  std::shared_ptr<const Kernel> whole;
  /// The kernels for the loop's `seeds`, `copies` and `clears`, or null if those have no pieces.
  std::shared_ptr<const Kernel> seed;
  std::shared_ptr<const Kernel> copy;
  std::shared_ptr<const Kernel> clear;
  /// If one of these is set, it is how the loop runs in a Recording.
  std::shared_ptr<const GatedLoop> gated;
  std::shared_ptr<const Turns> turns;

  /// The most scratch memory that one of the plans or kernels needs.
  std::size_t shared_bytes(Side side) const;
};

std::unique_ptr<Kernel> loop_kernel(const Loop& loop, LoopParts parts, Side side,
                                    const Backends& backends);

}  // namespace muricea
