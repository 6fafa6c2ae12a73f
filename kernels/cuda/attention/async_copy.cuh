// Copies to shared memory by `cp.async`, which both engines use for the queries' statistics.
#pragma once

#include "attention/problem.cuh"

namespace mu::attention {

/// Starts a copy of 4 or 16 bytes. Without `exists`, it writes zeros and reads nothing.
template <int Bytes>
__device__ void start_copy(void* target, const void* source, bool exists) {
  const u32 address = __cvta_generic_to_shared(target);
  const u32 read = exists ? Bytes : 0;
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(address), "l"(source), "r"(read)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                 :
                 : "r"(address), "l"(source), "r"(read)
                 : "memory");
  }
}

__device__ inline void await_copies() { asm volatile("cp.async.wait_all;" : : : "memory"); }

/// The statistics of a tile of streamed queries.
template <class C>
struct alignas(16) StreamedStatistics {
  f32 values[kStatistics][C::kTileRows];

  /// The first `Threads` threads of the block call this.
  template <int Threads>
  __device__ void start_loading(const Piece<C>& piece, typename Piece<C>::Step step) {
    const Problem& problem = piece.problem;
    const int first = piece.first_position(step, 0);
    const i64 number = problem.number_of(piece.streamed_head(step), first);
#pragma unroll 1
    for (int i = threadIdx.x; i < C::kTileRows; i += Threads) {
      const bool exists = first + i < problem.queries;
#pragma unroll
      for (int kind = 0; kind < kStatistics; ++kind)
        start_copy<4>(&values[kind][i], problem.statistics[kind] + number + (exists ? i : 0),
                      exists);
    }
  }
};

}  // namespace mu::attention
