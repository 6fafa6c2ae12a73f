#pragma once

#include <memory>

#include "muricea/backends/cuda/codegen/line_launches.h"
#include "muricea/backends/cuda/runtime/modules.h"

namespace muricea::cuda {

/// Makes the kernel that makes these launches.
std::unique_ptr<Kernel> line_kernel(LineLaunches plan, const ModuleLoader& loader);

}  // namespace muricea::cuda
