#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Makes the kernel for a fused operation that ends in a scatter.
std::unique_ptr<Kernel> scatter_kernel(const Fused& fused, const KernelSet& kernels, int threads);

}  // namespace muricea::cpu
