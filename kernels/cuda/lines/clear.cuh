// Zeroes the counters and flags that the launches after it share.
#pragma once

#include "base/types.cuh"

namespace mu {

struct ClearArguments {
  uint4* words;
  i64 count;
};

template <int Threads>
__device__ void clear(const ClearArguments& args) {
  const i64 i = i64(blockIdx.x) * Threads + threadIdx.x;
  if (i < args.count) args.words[i] = {};
}

}  // namespace mu
