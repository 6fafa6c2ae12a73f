// Chooses the engine, the tiles and the grid for each pass of an attention.
// kernels/cuda/attention/problem.cuh explains the terms.
#pragma once

#include <cstdint>
#include <vector>

#include "muricea/vm/ir/attention.h"

namespace muricea::cuda {

/// It mirrors `Pass` in problem.cuh.
enum class AttentionPass : std::uint8_t { forward, queries, keys, values, keys_and_values };
/// It mirrors `Merge` in partial_results.cuh.
enum class AttentionMerge : std::uint8_t { none, in_cluster, in_memory };

struct AttentionTiles {
  AttentionPass pass;
  bool on_hopper = false;
  bool aligned = false;
  int own_rows = 0;
  int tile_rows = 0;
  int slices = 1;
  int bands = 1;
  int stages = 2;
  int threads = 0;
  int shared_bytes = 0;
  /// How many blocks a multiprocessor has to hold at once, which limits their registers.
  int resident_blocks = 1;

  int interleaved = 1;
  bool paired = false;
  int parts = 1;
  AttentionMerge merge = AttentionMerge::none;
  std::int64_t blocks = 0;

  bool owns_keys() const { return pass > AttentionPass::queries; }
  int own_operands() const {
    return pass == AttentionPass::forward || pass == AttentionPass::values ? 1 : 2;
  }
};

/// A width as a kernel's source has it. Nearby widths share a kernel.
inline int compiled_width(std::int64_t width) { return round_up(static_cast<int>(width), 16); }

/// Whether a card of this architecture has kernels for the attention.
bool has_kernels(const Attention& attention, int architecture);

std::vector<AttentionTiles> choose_tiles(const Attention& attention, int architecture,
                                         int multiprocessors);

}  // namespace muricea::cuda
