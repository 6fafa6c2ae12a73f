#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Runs a loop that is `fused`. A block of points takes all its steps before the next block begins,
/// so its states stay in cache, and threads never wait for each other.
std::unique_ptr<Kernel> fused_loop_kernel(const Loop& loop, const KernelSet& kernels, int threads);

}  // namespace muricea::cpu
