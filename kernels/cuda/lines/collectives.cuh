// What the threads of a warp or a block do together. Every one of them has to make the call.
#pragma once

#include "base/fragment.cuh"

namespace mu {

/// A value as 32-bit words, which is what shuffles move and what a bank of shared memory holds.
template <class T>
using WordsOf = Fragment<u32, sizeof(T) / 4>;

template <class T>
__device__ T from_lane(T x, int lane) {
  const auto fetch = [lane](u32 word) { return __shfl_sync(~0U, word, lane); };
  return bit_cast<T>(map<u32>(fetch, bit_cast<WordsOf<T>>(x)));
}

/// Moves values between threads through shared memory: item i is written at `to(i)`, and the new
/// item i is read at `from(i)`. Wide values go a word at a time, so `buffer` holds only words.
template <class T, int N, class To, class From>
__device__ Fragment<T, N> exchange(const Fragment<T, N>& items, u32* buffer, To to, From from) {
  auto words = bit_cast<Fragment<WordsOf<T>, N>>(items);
#pragma unroll
  for (int w = 0; w < WordsOf<T>::kSize; ++w) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < N; ++i) buffer[to(i)] = words.values[i].values[w];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < N; ++i) words.values[i].values[w] = buffer[from(i)];
  }
  return bit_cast<Fragment<T, N>>(words);
}

/// The sum of an integer over this lane and those before it.
template <class T>
__device__ T sum_up_to_lane(T x) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const T earlier = __shfl_up_sync(~0U, x, distance);
    if (threadIdx.x % 32 >= distance) x += earlier;
  }
  return x;
}

template <class T>
struct BlockSum {
  T before;  ///< over the threads before this one
  T total;
};

template <int Threads, class T>
__device__ BlockSum<T> block_sum(T x) {
  __shared__ T totals[Threads / 32];
  const T sum = sum_up_to_lane(x);
  __syncthreads();
  if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = sum;
  __syncthreads();
  BlockSum<T> result{sum - x, 0};
#pragma unroll
  for (int warp = 0; warp < Threads / 32; ++warp) {
    if (warp < threadIdx.x / 32) result.before += totals[warp];
    result.total += totals[warp];
  }
  return result;
}

/// Numbers the blocks in the order in which they start, which `blockIdx` is not promised to be. A
/// block may wait for those with lower numbers, since they are already running.
__device__ inline u32 take_ticket(u32* counter) {
  __shared__ u32 ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(counter, 1);
  __syncthreads();
  return ticket;
}

}  // namespace mu
