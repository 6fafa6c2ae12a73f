#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/ir/matmul.h"
#include "muricea/vm/kernel.h"

namespace muricea::cpu {

/// Returns a kernel for a long batch of small, dense float matrices, or null for any other matmul.
/// It converts and multiplies many matrices in each call, where a tile for each would cost more
/// than its arithmetic.
std::unique_ptr<Kernel> small_matmuls_kernel(const Matmul& matmul, const KernelSet& kernels,
                                             int threads);

}  // namespace muricea::cpu
