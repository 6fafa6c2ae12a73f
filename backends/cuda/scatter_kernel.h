#pragma once

#include <memory>

#include "muricea/backends/cuda/runtime/modules.h"

namespace muricea::cuda {

/// Makes the kernel for a fused operation that ends in a scatter. It is one function, which is
/// launched once for each stage.
std::unique_ptr<Kernel> scatter_kernel(const Fused& fused, const ModuleLoader& loader);

}  // namespace muricea::cuda
