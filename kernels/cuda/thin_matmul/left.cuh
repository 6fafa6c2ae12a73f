// Where a thin matmul finds its left operand. Both types give `pack(row, run, i)`, the i-th 16
// bytes of a run of that row. A row past the last repeats the last, and its results are not used.
#pragma once

#include "base/access.cuh"

namespace mu::thin {

/// A warp takes four neighbouring runs of a line at once.
inline constexpr int kRunsAtOnce = 4;

/// The positions of a thread's packs, when a block takes points from `first` on. Those from `end`
/// on are -1.
template <int Threads, int Width, int Packs>
__device__ Fragment<i32, Packs> packs_from(i32 first, i32 end) {
  Fragment<i32, Packs> positions;
#pragma unroll
  for (int u = 0; u < Packs; ++u) {
    const i32 position = first + (u * Threads + threadIdx.x) * Width;
    positions.values[u] = position < end ? position : -1;
  }
  return positions;
}

/// Rows that each block computes for itself, into shared memory. They are so few that this takes
/// less time than a launch would.
template <class T, int Run>
class StagedRows {
  static constexpr u32 kPack = 16 / sizeof(T);
  static constexpr u32 kRun = Run < kPack ? kPack : Run;
  static constexpr u32 kRunPacks = kRun / kPack;

 public:
  /// `pitch` is chosen to put neighbouring rows in different banks.
  __device__ StagedRows(void* shared, u32 m, u32 k, u32 pitch)
      : data_(static_cast<T*>(shared)), m_(m), k_(k), pitch_(pitch) {}

  /// Takes the place of the operand's store, whose access gives row-major indices.
  template <class Tile, class Access, class Values>
  __device__ void store(const Tile& tile, const Access& access, const Values& values) const {
#pragma unroll
    for (int u = 0; u < Tile::kPacks; ++u) {
      Fragment<T, Tile::kWidth> pack;
#pragma unroll
      for (int v = 0; v < Tile::kWidth; ++v)
        pack.values[v] = convert<T>(values[u * Tile::kWidth + v]);
      const u32 index = tile.index(access, u, 0);
      const u32 row = m_ == 1 ? 0 : index / k_;
      const u32 column = index - row * k_;
      if (tile.contains(u, 0))
        write(place(row, column / kRun, column % kRun / kPack) + column % kPack, pack);
    }
  }

  __device__ uint4 pack(u32 row, u32 run, u32 i) const {
    return *reinterpret_cast<const uint4*>(place(min(row, m_ - 1), run, i));
  }
  __device__ f32 element(u32 row, u32 column) const {
    return widen(place(min(row, m_ - 1), column / kRun, column % kRun / kPack)[column % kPack]);
  }

 private:
  // The packs that a warp reads at once lie side by side.
  __device__ T* place(u32 row, u32 run, u32 i) const {
    const u32 pack = (run / kRunsAtOnce * kRunPacks + i) * kRunsAtOnce + run % kRunsAtOnce;
    return data_ + row * pitch_ + pack * kPack;
  }

  T* data_;
  u32 m_;
  u32 k_;
  u32 pitch_;
};

/// Rows that are read where they lie. Each begins at a multiple of 16 bytes.
template <class T, int Run>
class RowsInMemory {
 public:
  template <class Access>
  __device__ RowsInMemory(const Access& access, u32 m, u32 pitch)
      : data_(static_cast<const T*>(access.data) + access.offset), m_(m), pitch_(pitch) {}

  __device__ uint4 pack(u32 row, u32 run, u32 i) const {
    return read_word<uint4>(reinterpret_cast<const uint4*>(start(row) + run * Run) + i);
  }
  __device__ f32 element(u32 row, u32 column) const { return widen(read(start(row) + column)); }

 private:
  __device__ const T* start(u32 row) const { return data_ + min(row, m_ - 1) * pitch_; }

  const T* data_;
  u32 m_;
  u32 pitch_;
};

}  // namespace mu::thin
