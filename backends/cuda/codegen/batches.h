// Pieces of work that differ only in their arguments, such as an optimiser's updates, share
// one launch. Each piece gets one layer of the grid, which is one value of blockIdx.z.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "muricea/backends/cuda/codegen/arguments.h"

namespace muricea::cuda {

struct Piece {
  Tiling tiling;
  Arguments arguments;
};

struct Batch {
  std::string source;
  std::vector<Piece> pieces;
  /// How many pieces the kernel's parameter has room for. It is a power of two, so that few
  /// different kernels are compiled.
  std::size_t capacity = 1;
  /// A rough guess at how long NVRTC takes for the source.
  double compile_seconds = 0;

  /// Packs the kernel's parameter. That is the `Arguments` of space.cuh if the capacity is 1, and
  /// otherwise its `Batch`.
  std::vector<std::uint64_t> bind(const Operands& operands, bool combining) const;
};

/// Groups the pieces into batches, which have to be launched in order.
std::vector<Batch> make_batches(std::span<const Fused> pieces, int multiprocessors);

}  // namespace muricea::cuda
