#pragma once

#include <memory>
#include <string>

#include "muricea/backends/cuda/runtime/modules.h"
#include "muricea/vm/gate.h"
#include "muricea/vm/kernel.h"

namespace muricea::cuda {

/// The source that all gates share.
std::string gate_source();

std::unique_ptr<Kernel> gate_kernel(const Gate& gate, const ModuleLoader& loader);

}  // namespace muricea::cuda
