// A loop runs on one side, as passes over its body's kernels. Its states alternate between the
// outputs and a second set of buffers, so no step writes what it reads.
#pragma once

#include <memory>
#include <vector>

#include "muricea/vm/plan.h"

namespace muricea {

/// `plans` has one for each of the loop's strides, wholly on `side`, and `copy` is its `copies`.
/// It adds its launches to `counters` itself, and they have to outlive it.
std::unique_ptr<Kernel> loop_kernel(const Loop& loop,
                                    std::vector<std::shared_ptr<const Plan>> plans,
                                    std::shared_ptr<const Kernel> copy, Side side,
                                    const Backends& backends, Counters& counters);

}  // namespace muricea
