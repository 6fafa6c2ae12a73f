// The tile for elementwise kernels. It runs at the memory's rate because a warp touches consecutive
// 16-byte packs, and each thread has several loads in flight. Packs follow the space's row-major
// order across the ends of rows, so they stay aligned at odd sizes too.
#pragma once

#include "base/access.cuh"

namespace mu {

/// A kernel with much arithmetic has too few threads waiting on memory to keep the memory busy. So
/// its threads also prefetch into L2 what lies `Ahead` points further on, unless `Ahead` is 0.
template <class Space, int Threads, int Width, int Packs, bool Ragged, int Ahead>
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

  /// `pack` is where the thread's pack u lies in a dense array.
  template <class T>
  __device__ void prefetch(const T* pack, int u) const {
    if (Ahead > 0 && position(u) + Ahead < Index(geometry_.rows)) prefetch_into_l2(pack + Ahead);
  }

  __device__ Index index(const typename Space::Access& access, int u, int v) const {
    return Space::row_start(geometry_, access, position(u) + v);
  }

  /// Stores the values of each point side by side. One at a time, each store would write a few
  /// bytes of every sector, at a tenth of the rate. So a warp puts its values in order in shared
  /// memory first. All of its threads have to call this.
  template <class T, class... Values>
  __device__ void store_interleaved(const typename Space::Access& access,
                                    const Values&... values) const {
    static_assert(Width == 1);
    using Bits = typename Word<sizeof(T)>::Type;
    constexpr int kWarp = 32;
    constexpr int kCount = sizeof...(Values);
    // One element of padding in each 32 spreads the strided writes over the banks.
    __shared__ Bits staged[Threads / kWarp][(kWarp + 1) * kCount];
    const auto slot = [](int i) -> Bits& { return staged[threadIdx.x / kWarp][i + i / kWarp]; };
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int u = 0; u < Packs; ++u) {
      int next = lane * kCount;
      ((slot(next++) = bit_cast<Bits>(convert<T>(values[u]))), ...);
      __syncwarp();
      const Index first = (position(u) - lane) * kCount;
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        const int i = k * kWarp + lane;
        if (first + i < Index(geometry_.rows) * kCount)
          static_cast<Bits*>(access.data)[first + i] = slot(i);
      }
      __syncwarp();
    }
  }

 private:
  const typename Space::Geometry& geometry_;
  Index first_;
};

}  // namespace mu
