#pragma once

#include <memory>

#include "muricea/backends/cuda/runtime/modules.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// One launch that takes all the steps of a loop that is `fused`.
std::unique_ptr<Kernel> fused_loop_kernel(const Loop& loop, const ModuleLoader& loader);

}  // namespace muricea::cuda
