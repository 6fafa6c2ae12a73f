// From sm_90 on, the blocks of a *cluster* run together, and can read each other's shared memory.
#pragma once

#include "base/types.cuh"

namespace mu::cluster {

/// Waits for all threads of the cluster, and makes their writes visible.
__device__ inline void synchronize() {
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" : : : "memory");
}

/// The same, but it orders no writes, which would have it wait for those to global memory.
__device__ inline void meet() {
  asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" : : : "memory");
}

/// The place in another block's shared memory that `own` is in this block's.
template <class T>
__device__ T* in_block(u32 rank, T* own) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
  return own;
}

}  // namespace mu::cluster
