// The layout for reductions down the columns of an array, where the rows of the index space lie
// side by side in memory. Neighbouring threads take neighbouring rows, so loads still coalesce. The
// threads of one row combine their states in shared memory.
#pragma once

#include "reduction_tile.cuh"

namespace mu {

template <int Threads, int Depth>
struct ColumnLayout {
  static constexpr bool kAcross = true;
  static constexpr int kDepth = Depth;
  static constexpr int kLanes = Threads / Depth;

  /// A thread's place among those of its row, and its row's place among those of the block.
  __device__ static int depth() { return threadIdx.x / kLanes; }
  __device__ static int lane() { return threadIdx.x % kLanes; }

  /// Gives each thread of a row the combination of all their states.
  template <class R>
  __device__ static typename R::State pool(typename R::State state) {
    if constexpr (Depth == 1) {
      return state;
    } else {
      auto* states = reinterpret_cast<typename R::State*>(shared());
      __syncthreads();  // an earlier reduction may still be reading
      states[threadIdx.x] = state;
#pragma unroll
      for (int half = Threads / 2; half >= kLanes; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) {
          states[threadIdx.x] = R::combine(states[threadIdx.x], states[threadIdx.x + half]);
        }
      }
      __syncthreads();
      return states[lane()];
    }
  }

 private:
  __device__ static uint4* shared() {
    __shared__ uint4 room[Threads];
    return room;
  }
};

}  // namespace mu
