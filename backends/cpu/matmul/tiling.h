// How the CPU divides a matmul into tiles, and the tiles into tasks.
#pragma once

#include <cstdint>

#include "muricea/vm/ir/matmul.h"

namespace muricea::cpu {

/// The size and the order of one matmul's tiles.
struct MatmulTiling {
  /// With an epilogue, tiles are smaller, since each has to stay in cache until the epilogue has
  /// read it.
  MatmulTiling(const Matmul& matmul, int threads, bool has_epilogue);

  /// A matmul with few results and a long k is split along k into this many parts. The number
  /// depends only on the shapes.
  static std::int64_t parts_of(const Matmul& matmul);

  struct Tile {
    std::int64_t part;
    std::int64_t matrix;
    std::int64_t row;
    std::int64_t column;
  };

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t parts;
  std::int64_t part_length;
  /// How much of k is packed and multiplied at a time.
  std::int64_t depth;
  std::int64_t tiles_down = 1;
  std::int64_t tiles_across = 1;
  std::int64_t matrices;
  std::int64_t tiles_per_task;
  /// Set for a tall matmul whose k is packed all at once. A thread then works down a column of
  /// tiles, and so packs `b` only once.
  bool goes_down;

  std::int64_t tile_count() const { return parts * matrices * tiles_down * tiles_across; }
  std::int64_t task_count() const { return ceil_divide(tile_count(), tiles_per_task); }
  Tile tile(std::int64_t number) const;
};

}  // namespace muricea::cpu
