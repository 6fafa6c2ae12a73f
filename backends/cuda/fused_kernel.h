#pragma once

#include <memory>

#include "muricea/backends/cuda/modules.h"

namespace muricea::cuda {

std::unique_ptr<Kernel> fused_kernel(const Fused& fused, const Context& context, Modules& modules,
                                     Counters& counters);

}  // namespace muricea::cuda
