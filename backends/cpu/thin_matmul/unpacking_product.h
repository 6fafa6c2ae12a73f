#pragma once

#include <memory>

#include "muricea/backends/cpu/thin_matmul/product.h"
#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/kernel.h"

namespace muricea::cpu {

/// Makes a kernel for more rows than the registers have sums for. It unpacks a few lines of weights
/// at a time into the cache, and multiplies them there by a transposed GEMM, with the bits that
/// stored weights would give. The lines have to be columns, and `can_stream` has to hold. Throws a
/// DeviceError if it gets no executable memory.
std::unique_ptr<Kernel> unpacking_product(const ThinProduct& product, const KernelSet& kernels,
                                          int threads);

}  // namespace muricea::cpu
