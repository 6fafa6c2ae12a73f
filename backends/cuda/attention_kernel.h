#pragma once

#include <memory>

#include "muricea/backends/cuda/runtime/modules.h"
#include "muricea/vm/ir/attention.h"

namespace muricea::cuda {

/// Runs attention or its gradient, for which `has_kernels` has to hold.
std::unique_ptr<Kernel> attention_kernel(std::shared_ptr<const Attention> attention,
                                         const ModuleLoader& loader);

}  // namespace muricea::cuda
