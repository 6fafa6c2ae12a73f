// Describes the operands of a convolution to Hopper's copy engine.
#pragma once

#include <array>
#include <cstddef>

#include "muricea/kernels/cuda/tiled_array.h"
#include "muricea/vm/ir/convolution.h"

namespace muricea::cuda {

/// Whether the copy engine can gather its patches.
bool suits_copy_engine(const Convolution& convolution);

/// The tensor that the windows slide over and the other operand, for tiles of this size. Their
/// addresses are still to be filled in.
std::array<TiledArray, 2> tiled_operands(const Convolution& convolution, int rows, int columns);

}  // namespace muricea::cuda
