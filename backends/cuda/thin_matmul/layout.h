// Decides whether a ThinMatmul runs by the templates of kernels/cuda/thin_matmul, and how its work
// is shared out among blocks and warps.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cuda/codegen/tiling.h"
#include "muricea/vm/ir/thin_matmul.h"

namespace muricea::cuda {

/// These mirror engines.cuh, which explains them.
enum class ThinEngine : std::uint8_t { tensor, columns, rows };
inline constexpr int kThinLinesAtOnce = 8;
inline constexpr int kThinRunsAtOnce = 4;

/// The `Shares` of part.cuh.
struct ThinShares {
  std::int64_t first_block;
  std::int64_t blocks;
  std::int64_t m;
  std::int64_t points;
  std::int64_t tiles;
  std::int64_t chunks;
  std::int64_t log_slices;
  std::int64_t tiles_at_once;
  std::int64_t prefetched_chunks;
  std::int64_t loads_early;
};

struct ThinLayout {
  ThinEngine engine;
  int threads;
  /// The rows that the engine is compiled for, which are at least m.
  int rows;
  /// The weights that a lane takes at once, and the chunks that a warp has in flight.
  int run;
  int batch;
  /// One for each matrix of weights, and one for each part.
  std::vector<WeightRuns> weights;
  std::vector<ThinShares> shares;
  /// How a block computes the left operand into shared memory. Without it, that is read in place.
  std::optional<Tiled> staging;
  /// The elements from one row of the left operand to the next, wherever it is.
  std::int64_t left_pitch;
  /// Shared memory holds the sums, and after them the left operand.
  std::int64_t sum_bytes;
  std::int64_t shared_bytes;
  std::int64_t blocks;
};

inline bool is_one_load(const Fused& fused) {
  return fused.steps.size() == 1 && fused.steps[0].is<step::Load>() && fused.stores.size() == 1;
}

/// Returns nothing if the templates cannot run it, or another method is quicker.
std::optional<ThinLayout> thin_layout(const ThinMatmul& matmul, int architecture,
                                      int multiprocessors);

}  // namespace muricea::cuda
