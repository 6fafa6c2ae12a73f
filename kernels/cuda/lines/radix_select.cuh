// Finds the positions of the first `wanted` elements of long lines, without sorting the rest. Each
// launch reads the lines once, and a block has a thread for each value of a digit.
//
// There is a launch for each digit, from the most significant down. It counts the keys that agree
// with the digits found so far, and that tells the next digit of the last wanted key. One more
// launch counts the keys before and at that threshold in each part of a line, and the last lists
// them.
#pragma once

#include "lines/digits.cuh"

namespace mu {

struct RadixSelectArguments {
  /// Whole lines.
  Candidates candidates;
  /// It receives `wanted` positions for each line. Those of equal keys ascend.
  i64* selected;
  i64 wanted;
  /// [line][step][kRadix], which starts as zeros.
  u32* counts;
  /// For each block, a `Tally`.
  u64* tallies;
  i64 parts;
  i64 step;
};

template <class Key>
struct Threshold {
  /// Its leading digits.
  Key prefix;
  /// How many of the keys with that prefix are wanted.
  u32 wanted;
};

/// Works out the threshold's first `digits` digits from the line's counts.
template <class Key>
__device__ Threshold<Key> threshold_of(const u32* counts, int digits, u32 wanted) {
  __shared__ Threshold<Key> found;
  Threshold<Key> threshold{0, wanted};
  for (int step = 0; step < digits; ++step) {
    const u32 count = counts[step * kRadix + threadIdx.x];
    const u32 before = block_sum<kRadix>(count).before;
    if (before < threshold.wanted && threshold.wanted <= before + count)
      found = {threshold.prefix * kRadix + threadIdx.x, threshold.wanted - before};
    __syncthreads();
    threshold = found;
  }
  return threshold;
}

/// The number of keys below the threshold in the upper half, and of those at it in the lower. One
/// addition then serves both.
using Tally = u64;

template <class Key>
__device__ Tally tally_of(Key key, Key threshold) {
  return Tally(key < threshold) << 32 | (key == threshold);
}

template <class T, class Key>
__device__ void list_selected(const RadixSelectArguments& args, const LinePart& part,
                              Threshold<Key> threshold) {
  constexpr int kItems = 8;
  const Candidates& in = args.candidates;
  Tally earlier = 0;
  for (u32 i = threadIdx.x; i < part.number; i += kRadix)
    earlier += args.tallies[blockIdx.x - part.number + i];
  earlier = block_sum<kRadix>(earlier).total;

  i64* below = args.selected + part.line * args.wanted;
  i64* equal = below + args.wanted - threshold.wanted;
  for (u32 start = part.begin; start < part.end; start += kItems * kRadix) {
    const u32 first = start + threadIdx.x * kItems;
    Fragment<Key, kItems> keys;
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      keys.values[i] = in.key<T>(in.elements<T>(part.line)[min(first + i, part.end - 1)]);
    const auto tally = [&](int i) {
      return first + i < part.end ? tally_of(keys[i], threshold.prefix) : 0;
    };
    Tally own = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) own += tally(i);
    const auto [before, total] = block_sum<kRadix>(own);
    Tally place = earlier + before;
    earlier += total;
    if (own == 0) continue;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (tally(i) > 1) below[place >> 32] = first + i;
      if (tally(i) == 1 && u32(place) < threshold.wanted) equal[u32(place)] = first + i;
      place += tally(i);
    }
  }
}

template <class T>
__device__ void radix_select(const RadixSelectArguments& args) {
  using Key = typename Keys<T>::Key;
  constexpr int kDigits = sizeof(T);
  const Candidates& in = args.candidates;
  const LinePart part(in, args.parts);
  const int step = args.step;
  u32* line_counts = args.counts + i64(part.line) * kDigits * kRadix;
  const auto threshold = threshold_of<Key>(line_counts, min(step, kDigits), args.wanted);

  if (step < kDigits) {
    __shared__ u32 counts[kRadix];
    counts[threadIdx.x] = 0;
    __syncthreads();
    const int shift = 8 * (kDigits - 1 - step);
    part.for_each_key<T>(in, [&](Key key) {
      if ((key >> shift) / kRadix == threshold.prefix)
        atomicAdd(&counts[(key >> shift) % kRadix], 1);
    });
    __syncthreads();
    if (counts[threadIdx.x] > 0)
      atomicAdd(line_counts + step * kRadix + threadIdx.x, counts[threadIdx.x]);
  } else if (step == kDigits) {
    Tally tally = 0;
    part.for_each_key<T>(in, [&](Key key) { tally += tally_of(key, threshold.prefix); });
    tally = block_sum<kRadix>(tally).total;
    if (threadIdx.x == 0) args.tallies[blockIdx.x] = tally;
  } else {
    list_selected<T>(args, part, threshold);
  }
}

}  // namespace mu
