// The layout for reductions along rows that are contiguous in memory. Neighbouring threads share a
// row, so loads coalesce and states are combined by warp shuffles. A row that fits the threads'
// registers is read only once, however many passes the kernel makes over it, so softmax and layer
// norm cost what a copy does.
#pragma once

#include "reduction_tile.cuh"

namespace mu {

template <int Threads, int Depth>
struct RowLayout {
  static constexpr bool kAcross = false;
  static constexpr int kDepth = Depth;
  static constexpr int kLanes = Threads / Depth;

  /// A thread's place among those of its row, and its row's place among those of the block.
  __device__ static int depth() { return threadIdx.x % Depth; }
  __device__ static int lane() { return kLanes == 1 ? 0 : threadIdx.x / Depth; }

  /// Gives each thread of a row the combination of all their states.
  template <class R>
  __device__ static typename R::State pool(typename R::State state) {
    if constexpr (Depth <= kWarp) {
      return pool_in_warp<R, Depth>(state);
    } else {
      constexpr int kWarpsPerRow = Depth / kWarp;
      __shared__ typename R::State of_warps[Threads / kWarp];
      state = pool_in_warp<R, kWarp>(state);
      __syncthreads();  // an earlier reduction may still be reading
      if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = state;
      __syncthreads();
      return pool_in_warp<R, kWarpsPerRow>(
          of_warps[lane() * kWarpsPerRow + depth() % kWarpsPerRow]);
    }
  }

 private:
  static constexpr int kWarp = 32;

  template <class R, int Count>
  __device__ static typename R::State pool_in_warp(typename R::State state) {
    using Words = Fragment<u32, sizeof(state) / 4>;
#pragma unroll
    for (int distance = Count / 2; distance > 0; distance /= 2) {
      const auto exchange = [distance](u32 word) { return __shfl_xor_sync(~0U, word, distance); };
      state =
          R::combine(state, bit_cast<decltype(state)>(map<u32>(exchange, bit_cast<Words>(state))));
    }
    return state;
  }
};

}  // namespace mu
