// Which template of kernels/cuda runs a fused kernel, and with what parameters. Only a bounded set
// of classes reaches the source, so a new size rarely compiles anything.
#pragma once

#include <cstdint>
#include <string_view>

#include "muricea/vm/fused.h"

namespace muricea::cuda {

enum class Template : std::uint8_t { flat, transposed, rows, columns };

struct Tiling {
  Template kind = Template::flat;
  int threads = 256;
  /// A thread has `packs` packs of `width` neighbouring points at a time.
  int width = 1;
  int packs = 1;
  /// Whether the last pack can stick out of the space.
  bool ragged = false;
  bool wide_indices = false;

  /// Flat: how many points ahead dense loads are prefetched, or 0.
  std::int64_t ahead = 0;
  /// Transposed: the side of a block's square.
  int side = 0;
  /// Reductions: the threads that share a row, and whether they hold all of it at once.
  int depth = 1;
  bool resident = false;
  std::int64_t parts = 1;
  std::int64_t part_length = 0;

  std::int64_t blocks = 1;
};

/// A fused kernel with its axes in the order that its template wants.
struct Tiled {
  Fused fused;
  Tiling tiling;
};

Tiled choose_tiling(const Fused& fused, int multiprocessors);

/// The `Pattern` of access.cuh for a load or store at each point.
std::string_view access_pattern(const Tiled& tiled, const IndexMap& map);

/// Whether a load has to be turned in shared memory.
bool is_turned(const Tiled& tiled, const IndexMap& map);

}  // namespace muricea::cuda
