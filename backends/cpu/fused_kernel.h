#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Interprets the fused form a block at a time, so that intermediate values never leave the cache
/// and the cost of interpreting is spread over a block.
std::unique_ptr<Kernel> fused_kernel(const Fused& fused, const KernelSet& kernels, int threads);

/// One piece after another.
std::unique_ptr<Kernel> fused_kernel(const Pieces& pieces, const KernelSet& kernels, int threads);

}  // namespace muricea::cpu
