#pragma once

#include "muricea/backends/cuda/runtime/context.h"
#include "muricea/kernels/cuda/tiled_array.h"

namespace muricea::cuda {

/// Throws a DeviceError if the copy engine cannot read the array.
TensorMap tensor_map_of(const TiledArray& array, const Context& context);

}  // namespace muricea::cuda
