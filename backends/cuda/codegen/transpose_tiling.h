// Chooses the parameters of kernels/cuda/transpose_tile.cuh.
#pragma once

#include "muricea/backends/cuda/codegen/tiling.h"

namespace muricea::cuda {

/// Gives an elementwise kernel the transposing template, if one of its loads would otherwise not
/// coalesce. Returns whether it did.
bool tile_transposed(Tiled& tiled);

/// Whether a load has to be transposed in shared memory.
bool is_transposed(const Tiled& tiled, const IndexMap& map);

/// Whether a load or a store of that template can move its packs whole.
bool has_whole_packs(const Tiled& tiled, const IndexMap& map, bool transposed);

}  // namespace muricea::cuda
