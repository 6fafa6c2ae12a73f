// Sorts elements of one byte without moving them. radix_count.cuh has counted each value, so the
// sorted line is just a run of each. A block has a thread for each value.
#pragma once

#include "lines/digits.cuh"

namespace mu {

struct CountingFillArguments {
  Candidates candidates;
  u8* results;
  const u32* counts;
  i64 parts;
};

template <class T>
__device__ void counting_fill(const CountingFillArguments& args) {
  const LinePart part(args.candidates, args.parts);
  // Where each key's run ends.
  __shared__ u32 ends[kRadix];
  const u32 count = args.counts[i64(part.line) * kRadix + threadIdx.x];
  ends[threadIdx.x] = block_sum<kRadix>(count).before + count;
  __syncthreads();

  u8* results = args.results + part.line * args.candidates.length;
  u32 key = 0;
  u32 end_of_run = 0;
  for (u32 place = part.begin + threadIdx.x; place < part.end; place += kRadix) {
    if (place >= end_of_run) {
      key = 0;
#pragma unroll
      for (int step = kRadix / 2; step > 0; step /= 2)
        key += ends[key + step - 1] <= place ? step : 0;
      end_of_run = ends[key];
    }
    results[place] = Keys<T>::decode(key);
  }
}

}  // namespace mu
