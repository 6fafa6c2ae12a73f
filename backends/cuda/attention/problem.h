// Packs the first parameter of an attention kernel.
#pragma once

#include <array>
#include <cstdint>

#include "muricea/backends/cuda/attention/tiles.h"
#include "muricea/kernels/cuda/tiled_array.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// It mirrors `Problem` in kernels/cuda/attention/problem.cuh.
struct AttentionProblem {
  struct Array {
    const std::byte* data;
    std::array<std::int64_t, 5> strides;
  };

  std::array<TensorMap, 2> own_maps;
  std::array<TensorMap, 2> streamed_maps;
  std::array<Array, 2> own;
  std::array<Array, 2> streamed;
  std::array<Array, 2> results;
  Array offset;
  Array length;
  std::array<const std::byte*, 3> statistics;
  const std::byte* partial_results;
  std::int64_t window;
  int heads;
  int group;
  int queries;
  int keys;
  std::array<int, 2> widths;
  int causal;
  int interleaved;
  int paired;
  int parts;
  float scale;
  float blind_total;
};

/// Fills in all but the tensor maps, which only the driver can make.
AttentionProblem problem_of(const Attention& attention, const AttentionTiles& tiles,
                            const Operands& operands);

/// The scratch holds k and v if they are computed, and then `partial_results`.
struct AttentionScratch {
  AttentionScratch(const Attention& attention, const AttentionTiles& tiles);

  std::array<std::size_t, 2> computed = {};
  std::size_t partial_results = 0;
  std::size_t bytes = 0;
};

}  // namespace muricea::cuda
