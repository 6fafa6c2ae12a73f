#pragma once

#include <span>

#include "muricea/vm/ir/matmul_chain.h"

namespace muricea {

/// A step of a kernel that reads one of the outputs of an epilogue.
struct EpilogueRead {
  int step;
  int output;
};

/// Appends a kernel to a matmul's epilogue, so that its `reads` take their values from registers.
/// The stores of both are kept. If the kernel has a point for each result of one of a few sections
/// of the columns, the epilogue so far is repeated for each section.
///
///     y = sums + bias;  z = y[:, :h] * y[:, h:]   →   z = (sums₀ + bias[:h]) * (sums₁ + bias[h:])
///
/// Returns false, and changes nothing, unless each read is of the result at the kernel's own point.
bool extend_epilogue(MatmulStage& stage, const Fused& next, std::span<const EpilogueRead> reads);

/// Whether the map numbers the points of the space in row-major order.
inline bool is_row_major(const IndexMap& map, const Shape& space) {
  return map.offset == 0 && map.is_contiguous(space);
}

}  // namespace muricea
