// Brings the queries' statistics into shared memory, for both engines.
#pragma once

#include "attention/problem.cuh"
#include "matmul/ampere.cuh"

namespace mu::attention {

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
        ampere::start_copy<4>(&values[kind][i],
                              problem.statistics[kind] + number + (exists ? i : 0), exists ? 4 : 0);
    }
  }
};

}  // namespace mu::attention
