// The tile for scatters. `Depth` threads share each row and step along it together, and blockIdx.y
// selects a part of the rows. A thread always takes points that are neighbours along its row, so
// that it can combine those with equal indices before it makes an atomic update.
#pragma once

#include "base/access.cuh"

namespace mu {

/// With `Across`, neighbouring threads take neighbouring rows, which then lie side by side in
/// memory, and `Width` is 1. Otherwise they take neighbouring packs of one row.
template <class Space, int Threads, int Depth, bool Across, int Width, int Packs, bool Ragged>
class ScatterTile {
 public:
  using Index = typename Space::Index;
  using Access = typename Space::Access;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = Packs;
  static constexpr bool kRagged = Ragged;
  static constexpr int kThreads = Threads;
  static constexpr int kDepth = Depth;
  static constexpr int kRows = Threads / Depth;

  /// A thread's place among those of its row, and its row's place among those of the block.
  __device__ static int depth() { return Across ? threadIdx.x / kRows : threadIdx.x % Depth; }
  __device__ static int row() {
    return kRows == 1 ? 0 : Across ? threadIdx.x % kRows : threadIdx.x / Depth;
  }

  __device__ explicit ScatterTile(const typename Space::Geometry& geometry)
      : geometry_(geometry),
        row_(Index(blockIdx.x) * kRows + row()),
        begin_(Index(blockIdx.y) * Index(geometry.part_length)),
        end_(has_row() ? min(Index(geometry.row_length), begin_ + Index(geometry.part_length))
                       : 0) {}

  __device__ bool has_row() const { return row_ < Index(geometry_.rows); }
  __device__ Index row_start(const Access& access) const {
    return Space::row_start(geometry_, access, row_);
  }
  __device__ char* scratch() const { return geometry_.part_states; }
  __device__ IndexFault* fault() const { return geometry_.fault; }

  /// These three run one pass along the rows.
  __device__ void rewind() { position_ = begin_ + depth() * (Across ? Packs : Width); }
  __device__ bool more() const { return position_ < end_; }
  __device__ void advance() { position_ += Depth * Packs * Width; }

  __device__ bool contains(int u, int v) const { return along(u, Ragged ? v : 0) < end_; }

  __device__ Index index(const Access& access, int u, int v) const {
    return row_start(access) + Space::along_row(geometry_, access, along(u, v));
  }

 private:
  __device__ Index along(int u, int v) const {
    return position_ + (Across ? u : u * Depth * Width + v);
  }

  const typename Space::Geometry& geometry_;
  Index row_;
  Index begin_;
  Index end_;
  Index position_ = 0;
};

}  // namespace mu
