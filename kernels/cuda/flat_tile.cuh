// Elementwise work. It runs at the memory's rate because a warp touches consecutive 16-byte packs,
// and each thread has several in flight. Packs follow the space's row-major order across the ends
// of rows, so odd sizes stay aligned.
#pragma once

#include "access.cuh"

namespace mu {

template <class Space, int Threads, int Width, int Packs, bool Ragged>
class FlatTile {
 public:
  using Index = typename Space::Index;
  static constexpr int kWidth = Width;
  static constexpr int kPacks = Packs;
  static constexpr bool kRagged = Ragged;

  __device__ explicit FlatTile(const typename Space::Geometry& geometry)
      : geometry_(geometry),
        first_((Index(blockIdx.x) * (Threads * Packs) + Index(threadIdx.x)) * Width) {}

  __device__ Index position(int u) const { return first_ + u * Threads * Width; }

  __device__ bool contains(int u, int v) const {
    return position(u) + (Ragged ? v : 0) < Index(geometry_.rows);
  }

  __device__ Index index(const typename Space::Access& access, int u, int v) const {
    return Space::row_start(geometry_, access, position(u) + v);
  }

 private:
  const typename Space::Geometry& geometry_;
  Index first_;
};

}  // namespace mu
