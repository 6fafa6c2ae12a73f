#pragma once

#include "muricea/backends/cuda/tiling.h"

namespace muricea::cuda {

/// Sets up sweep_tile.cuh for a kernel that shifts.
void tile_sweep(Tiled& tiled, int multiprocessors);

}  // namespace muricea::cuda
