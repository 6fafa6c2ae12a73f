#pragma once

#include <memory>

#include "muricea/backends/cpu/thin_matmul/product.h"
#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/kernel.h"

namespace muricea::cpu {

/// Whether native loops can compute the product, given executable memory.
bool can_stream(const ThinProduct& product, const KernelSet& kernels);

/// Makes a kernel that reads each weight's bytes once, and unpacks and multiplies it in registers.
/// Returns null if it cannot.
std::unique_ptr<Kernel> streamed_product(const ThinProduct& product, const KernelSet& kernels,
                                         int threads);

}  // namespace muricea::cpu
