// What every scatter shares: its arguments, the stages that it is launched for, and the way from an
// index to a destination.
//
// A scatter is given the generated code as a function `points()`, which computes the `Updates` at
// the points where the tile stands.
#pragma once

#include "base/access.cuh"
#include "scatter/accumulators.cuh"

namespace mu {

/// What one launch does. It mirrors codegen/tiling.h, and each kind of scatter has only some.
enum class Stage : u8 { clear, sample, add_by_guess, count, allocate, place, measure, add, finish };

template <class Indices, class Values>
struct Updates {
  Indices indices;
  Values values;
};

/// Without values, each is 1.
template <class Indices, class Values = Fragment<i64, 1>>
__device__ Updates<Indices, Values> updates(const Indices& indices, const Values& values = {1}) {
  return {indices, values};
}

struct ScatterWords {
  i64 size;
  i64 stride;
  u64 check_plus_one;
  /// The number of elements of the output.
  i64 results;
  SharedShape shared;
  /// For float sums: the width of a digit, and whether the stages that guess are launched.
  i64 digit_bits;
  i64 guesses;
};

/// With `Checked`, an index that has no destination is recorded as a fault. With `FromEnd`,
/// negative indices count from the end.
template <class TileType, bool Checked, bool FromEnd>
struct Target {
  using Tile = TileType;
  using Index = typename Tile::Index;

  Tile& tile;
  const typename Tile::Access& output;
  const ScatterWords& words;

  __device__ Target(Tile& tile, const typename Tile::Access& output, const u64* words)
      : tile(tile), output(output), words(*reinterpret_cast<const ScatterWords*>(words)) {}

  __device__ Index size() const { return Index(words.size); }

  /// The thread's row in an array that is laid out like the output.
  template <class T>
  __device__ T* row_in(void* array) const {
    return static_cast<T*>(array) + tile.row_start(output);
  }

  /// Calls `visit(i, counts, destination)` for each point i of a fragment. A point counts if it is
  /// in the space, and its index is in range.
  template <class Indices, class Visitor>
  __device__ void for_each_point(const Indices& indices, const Visitor& visit) const {
#pragma unroll
    for (int i = 0; i < Tile::kPacks * Tile::kWidth; ++i) {
      const auto index = indices[i] + (FromEnd && indices[i] < 0 ? size() : Index(0));
      const bool in_range = math::wrapping(index) < math::wrapping(size());
      visit(i, tile.contains(i / Tile::kWidth, i % Tile::kWidth) && in_range, Index(index));
    }
  }

  /// The same, but it also records a bad index. One pass over the points has to do that.
  template <class Indices, class Visitor>
  __device__ void check_each_point(const Indices& indices, const Visitor& visit) const {
    bool fails = false;
    auto bad = indices[0];
    for_each_point(indices, [&](int i, bool counts, Index destination) {
      const bool is_bad = !counts && tile.contains(i / Tile::kWidth, i % Tile::kWidth);
      fails |= is_bad;
      bad = is_bad ? indices[i] : bad;
      visit(i, counts, destination);
    });
    if (Checked && fails) raise(tile.fault(), words.check_plus_one, bad);
  }

  /// Shares out the numbers below `count` among all threads of the grid.
  template <class Visitor>
  __device__ static void in_parallel(i64 count, const Visitor& visit) {
    const i64 block = i64(blockIdx.y) * gridDim.x + blockIdx.x;
    const i64 threads = i64(gridDim.y) * gridDim.x * Tile::kThreads;
    for (i64 i = block * Tile::kThreads + threadIdx.x; i < count; i += threads) visit(i);
  }

  /// The memory is aligned to 16 bytes, and its size is a multiple of 4.
  __device__ static void clear(void* memory, i64 bytes) {
    in_parallel(bytes / 16, [&](i64 i) { static_cast<uint4*>(memory)[i] = {}; });
    in_parallel(bytes % 16 / 4, [&](i64 i) { static_cast<u32*>(memory)[bytes / 16 * 4 + i] = 0; });
  }

  /// For a block that takes whole rows: stores `result(destination)` all along the thread's row.
  template <class T, class Result>
  __device__ void store_row(const Result& result) const {
    if (!tile.has_row()) return;
    T* row = row_in<T>(output.data);
    for (int i = Tile::depth(); i < size(); i += Tile::kDepth) row[i * words.stride] = result(i);
  }
};

}  // namespace mu
