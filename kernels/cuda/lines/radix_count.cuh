// The first launch of a radix sort. One read of the keys counts the digits for all of its passes.
// A block has a thread for each value of a digit.
#pragma once

#include "lines/digits.cuh"

namespace mu {

struct RadixCountArguments {
  Candidates candidates;
  /// [line][digit][kRadix], which starts as zeros.
  u32* counts;
  /// For each line, a bit for each digit in which its keys differ. It starts as zeros.
  u32* varying;
  i64 parts;
};

template <class T>
__device__ void radix_count(const RadixCountArguments& args) {
  constexpr int kDigits = sizeof(T);
  const Candidates& in = args.candidates;
  const LinePart part(in, args.parts);
  __shared__ u32 counts[kDigits][kRadix];
#pragma unroll
  for (int digit = 0; digit < kDigits; ++digit) counts[digit][threadIdx.x] = 0;
  const auto first = in.key<T>(in.elements<T>(part.line)[in.position(part.line, 0)]);
  __syncthreads();

  part.for_each_key<T>(in, [](typename Keys<T>::Key key) {
#pragma unroll
    for (int digit = 0; digit < kDigits; ++digit)
      atomicAdd(&counts[digit][digit_of(key, digit)], 1);
  });
  __syncthreads();

  u32 varying = 0;
#pragma unroll
  for (int digit = 0; digit < kDigits; ++digit) {
    const u32 count = counts[digit][threadIdx.x];
    if (count > 0)
      atomicAdd(args.counts + (i64(part.line) * kDigits + digit) * kRadix + threadIdx.x, count);
    if (__syncthreads_or(count > 0 && threadIdx.x != digit_of(first, digit))) varying |= 1 << digit;
  }
  if (threadIdx.x == 0) atomicOr(args.varying + part.line, varying);
}

}  // namespace mu
