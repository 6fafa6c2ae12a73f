#pragma once

#include <string>

#include "muricea/backends/cuda/attention/tiles.h"
#include "muricea/backends/cuda/codegen/arguments.h"

namespace muricea::cuda {

/// Prints the type `Change` that kernels/cuda/attention/change.cuh describes. The exponentials
/// already keep a thread nearly as busy as the tensor cores, so each instruction for a score
/// counts:
///
/// - What is the same throughout an own row is computed once, before the loop.
/// - Factors that are the same throughout a head are multiplied together, the scale among them, and
///   a sum takes them in a multiply-add. A division by one is a multiplication.
/// - A difference of positions is converted to a float once for each tile, and then counted on.
/// - With 16-bit operands, functions such as `tanh` are the hardware's approximations. And a
/// forward
///   pass leaves the last factor, and the part of a linear bias that is the same throughout a row
///   of the tile, to its softmax. ALiBi is then one multiply-add.
///
/// All but the first may change a value's last bits, so they leave alone any value whose last bits
/// matter, such as one that is compared or rounded.
std::string change_source(const Attention& attention, const Attention::Change& change,
                          const Tiled& tiled, const Arguments& arguments,
                          const AttentionTiles& tiles);

}  // namespace muricea::cuda
