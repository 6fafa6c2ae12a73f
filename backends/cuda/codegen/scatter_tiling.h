#pragma once

#include "muricea/backends/cuda/codegen/tiling.h"

namespace muricea::cuda {

/// Tiles a kernel that ends in a scatter, for the templates of kernels/cuda/scatter.
void tile_scatter(Tiled& tiled, int multiprocessors);

}  // namespace muricea::cuda
