// The selection of radix_select.cuh, for many lines. A warp takes a whole line, so all the steps
// fit in one launch, and read the line again from the cache. It stops at the first digit that sets
// the wanted keys apart from the others, which is mostly the second or the third.
#pragma once

#include "lines/digits.cuh"

namespace mu {

struct WarpSelectArguments {
  /// Whole lines.
  Candidates candidates;
  /// It receives `wanted` positions for each line, in ascending order.
  i64* selected;
  i64 wanted;
};

/// The value of a digit at which a running count reaches some number.
struct Crossing {
  u32 value;
  u32 before;  ///< the count of the lesser values
  u32 count;
};

__device__ inline Crossing find_crossing(const u32* counts, u32 wanted) {
  constexpr int kPerLane = kRadix / 32;
  const u32 first = threadIdx.x % 32 * kPerLane;
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) sum += counts[first + i];
  const u32 through = sum_up_to_lane(sum);
  Crossing crossing{};
  u32 before = through - sum;
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) {
    if (before < wanted) crossing = {first + i, before, counts[first + i]};
    before += counts[first + i];
  }
  return from_lane(crossing, __ffs(__ballot_sync(~0U, through >= wanted)) - 1);
}

/// Calls `visit(key, position)` in every lane together, in order. The last positions may be past
/// the line's end.
template <class T, class Visit>
__device__ void for_each_in_line(const Candidates& in, i64 line, Visit visit) {
  constexpr int kItems = 8;
  const u32 length = in.length;
  const auto* elements = in.elements<T>(line);
  for (u32 start = 0; start < length; start += 32 * kItems) {
    const u32 first = start + threadIdx.x % 32;
    Fragment<typename Keys<T>::Key, kItems> bits;
#pragma unroll
    for (int i = 0; i < kItems; ++i) bits.values[i] = elements[min(first + 32 * i, length - 1)];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (start + 32 * i < length) visit(in.key<T>(bits[i]), first + 32 * i);
    }
  }
}

template <class T, int Warps>
__device__ void warp_select(const WarpSelectArguments& args) {
  using Key = typename Keys<T>::Key;
  __shared__ __align__(16) u32 all_counts[Warps][kRadix];
  const Candidates& in = args.candidates;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = from_lane(threadIdx.x / 32, 0);  // which tells the compiler that it is uniform
  const i64 line = i64(blockIdx.x) * Warps + warp;
  if (line >= in.lines) return;
  u32* counts = all_counts[warp];
  const u32 length = in.length;

  // The last wanted key starts with `prefix`, and `wanted` of the keys that do are wanted.
  Key prefix = 0;
  u32 wanted = args.wanted;
  int shift = 8 * sizeof(T);
  for (u32 tied = length; shift > 0 && tied > wanted;) {
    shift -= 8;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kRadix; i += 32) counts[i + lane] = 0;
    __syncwarp();
    for_each_in_line<T>(in, line, [&](Key key, u32 position) {
      if ((key >> shift) / kRadix == prefix && position < length)
        atomicAdd(counts + (key >> shift) % kRadix, 1);
    });
    __syncwarp();
    const Crossing crossing = find_crossing(counts, wanted);
    prefix = prefix * kRadix + crossing.value;
    wanted -= crossing.before;
    tied = crossing.count;
  }

  i64* selected = args.selected + line * args.wanted;
  u32 listed = 0;
  u32 ties = 0;
  const u32 earlier_lanes = ~(~0U << lane);
  for_each_in_line<T>(in, line, [&](Key key, u32 position) {
    const bool is_tied = key >> shift == prefix && position < length;
    const u32 tied_lanes = __ballot_sync(~0U, is_tied);
    const bool is_taken = is_tied ? ties + __popc(tied_lanes & earlier_lanes) < wanted
                                  : key >> shift < prefix && position < length;
    const u32 taken_lanes = __ballot_sync(~0U, is_taken);
    if (is_taken) selected[listed + __popc(taken_lanes & earlier_lanes)] = position;
    ties += __popc(tied_lanes);
    listed += __popc(taken_lanes);
  });
}

}  // namespace mu
