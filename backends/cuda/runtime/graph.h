#pragma once

#include <memory>
#include <span>

#include "muricea/backends/cuda/runtime/context.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// Records launches of this backend's kernels as a CUDA Graph, with an edge only where one has to
/// wait for another.
std::unique_ptr<Recording> record_graph(const Context& context, std::span<const Launch> launches);

}  // namespace muricea::cuda
