// One pass of a least-significant-digit radix sort, after Adinets and Merrill's Onesweep. It reads
// and writes each element once. A block sorts its tile by the digit in shared memory, so that its
// writes coalesce. To learn where they go, it adds up the digit counts that the line's earlier
// tiles publish.
//
// A line skips the digits in which all of its keys agree, so small integers in a wide dtype take
// few passes. The buffers that a pass reads and writes are therefore chosen on the device.
#pragma once

#include "lines/digits.cuh"

namespace mu {

struct RadixPassArguments {
  Candidates candidates;
  /// It receives the first `wanted` results of each line.
  void* results;
  i64 wanted;
  /// Between passes, the elements and their positions lie in these buffers in turn.
  void* elements[2];
  u32* positions[2];
  /// These two come from radix_count.cuh.
  const u32* counts;
  const u32* varying;
  /// These two start as zeros. There are kRadix words for each tile.
  u32* tickets;
  u32* published;
  i64 digit;
};

/// The lanes of the warp that have the same digit. Eight votes are quicker than `__match_any_sync`,
/// whose time grows with the number of distinct values.
__device__ inline u32 lanes_with(u32 digit) {
  u32 lanes = ~0U;
#pragma unroll
  for (int bit = 1; bit < kRadix; bit *= 2) {
    // Written in C++, this takes twice as many instructions.
    u32 same;
    asm volatile(R"({
      .reg .pred is_set;
      and.b32 %0, %1, %2;
      setp.ne.u32 is_set, %0, 0;
      vote.sync.ballot.b32 %0, is_set, -1;
      @!is_set not.b32 %0, %0;
    })"
                 : "=&r"(same)
                 : "r"(digit), "r"(bit));
    lanes &= same;
  }
  return lanes;
}

/// What a tile tells the later tiles of its line about one value of the digit: first its own count,
/// and later that of all tiles up to it. The size of the word says which, and 0 that it is neither.
template <int TileSize>
struct PublishedCount {
  static constexpr u32 kOwn = 1;
  static constexpr u32 kCumulative = kOwn + TileSize + 1;

  volatile u32* word;

  __device__ void publish(u32 kind, u32 count) const { *word = kind + count; }

  /// The count in the `earlier` tiles before this one. It reads several at a time, since each round
  /// trip takes as long as a tile's other work does.
  __device__ u32 look_back(int earlier) const {
    constexpr int kWindow = 4;
    u32 sum = 0;
    for (int back = 1; back <= earlier;) {
      u32 seen[kWindow];
#pragma unroll
      for (int i = 0; i < kWindow; ++i) seen[i] = word[-i64(min(back + i, earlier)) * kRadix];
#pragma unroll
      for (int i = 0; i < kWindow; ++i) {
        if (seen[i] == 0 || back > earlier) break;
        if (seen[i] >= kCumulative) return sum + (seen[i] - kCumulative);
        sum += seen[i] - kOwn;
        ++back;
      }
    }
    return sum;
  }
};

/// A block has a thread for each value of the digit.
template <class T, bool GivesPositions, int Items>
__device__ void radix_pass(const RadixPassArguments& args) {
  using Key = typename Keys<T>::Key;
  using Stored = typename Keys<T>::Stored;
  constexpr int kTile = kRadix * Items;
  constexpr int kWarps = kRadix / 32;
  __shared__ union {
    Stored elements[kTile];
    u32 positions[GivesPositions ? kTile : 1];
  } sorted;
  // Each warp's count of each digit, and then where in `sorted` those elements start.
  __shared__ u16 warp_counts[kWarps][kRadix];
  // What turns a place in `sorted` into one in the line.
  __shared__ u32 shifts[kRadix];

  const Candidates& in = args.candidates;
  const u32 lane = threadIdx.x % 32;
  const u32 warp = threadIdx.x / 32;
#pragma unroll
  for (int i = 0; i < kRadix; i += 32) warp_counts[warp][i + lane] = 0;
  const u32 tile = take_ticket(args.tickets);
  const u32 parts = (u32(in.count) + kTile - 1) / kTile;
  const u32 line = tile / parts;
  const u32 part = tile % parts;
  const int size = min(u32(in.count) - part * kTile, u32(kTile));

  // A line of equal keys still needs one pass, to write its results.
  const int digit = args.digit;
  const u32 passes = max(args.varying[line], 1U);
  if ((passes >> digit & 1) == 0) return;
  const int turn = __popc(passes & ~(~0U << digit));
  const bool is_last = passes >> digit == 1;
  const auto digit_in = [&](Key bits) { return digit_of(in.key<T>(bits), digit); };

  // A warp holds neighbouring elements, 32 in each item. The tile's last element fills the places
  // past the end, and they are ranked last.
  const int first = warp * 32 * Items + lane;
  const i64 line_start = line * in.count;
  const auto candidate = [&](int i) { return part * kTile + min(first + 32 * i, size - 1); };
  Fragment<Key, Items> bits;
  if (turn == 0 && in.groups != nullptr) {
#pragma unroll
    for (int i = 0; i < Items; ++i)
      bits.values[i] = in.elements<T>(line)[in.position(line, candidate(i))];
  } else {
    const Stored* from = turn == 0
                             ? in.elements<T>(line)
                             : static_cast<const Stored*>(args.elements[~turn & 1]) + line_start;
#pragma unroll
    for (int i = 0; i < Items; ++i) bits.values[i] = from[candidate(i)];
  }
  const u32 line_count = args.counts[(i64(line) * sizeof(T) + digit) * kRadix + threadIdx.x];

  // Each item's digit, and below it its rank among the warp's elements with that digit.
  Fragment<u32, Items> ranks;
  const bool warp_has_elements = __any_sync(~0U, first < size);
  if (warp_has_elements) {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      const u32 value = digit_in(bits[i]) | (first + 32 * i < size ? 0 : kRadix - 1);
      const u32 peers = lanes_with(value);
      const u32 rank = warp_counts[warp][value] + __popc(peers & ~(~0U << lane));
      __syncwarp();
      if (peers >> lane == 1) warp_counts[warp][value] = rank + 1;
      __syncwarp();
      ranks.values[i] = value << 16 | rank;
    }
  }
  __syncthreads();

  const PublishedCount<kTile> published{args.published + i64(tile) * kRadix + threadIdx.x};
  u32 count = 0;
#pragma unroll
  for (int w = 0; w < kWarps; ++w) count += warp_counts[w][threadIdx.x];
  published.publish(published.kOwn, count);
  // One sum gives where the digit starts both in the line and in the tile.
  const u64 starts = block_sum<kRadix>(u64(line_count) << 32 | count).before;
  u32 start = starts;
#pragma unroll
  for (int w = 0; w < kWarps; ++w) {
    const u32 own = warp_counts[w][threadIdx.x];
    warp_counts[w][threadIdx.x] = start;
    start += own;
  }
  __syncthreads();

  if (warp_has_elements) {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      ranks.values[i] = warp_counts[warp][ranks[i] >> 16] + (ranks[i] & 0xffff);
      sorted.elements[ranks[i]] = bits[i];
    }
  }
  Fragment<u32, Items> positions;
  if (GivesPositions && turn == 0) {
#pragma unroll
    for (int i = 0; i < Items; ++i) positions.values[i] = in.position(line, candidate(i));
  } else if (GivesPositions) {
    const u32* from = args.positions[~turn & 1] + line_start;
#pragma unroll
    for (int i = 0; i < Items; ++i) positions.values[i] = from[candidate(i)];
  }
  const u32 earlier = published.look_back(part);
  published.publish(published.kCumulative, earlier + count);
  shifts[threadIdx.x] = u32(starts >> 32) + earlier - u32(starts);
  __syncthreads();

  Stored* elements = is_last ? static_cast<Stored*>(args.results) + line * args.wanted
                             : static_cast<Stored*>(args.elements[turn & 1]) + line_start;
  Fragment<u32, Items> places;
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const int slot = i * kRadix + threadIdx.x;
    if (slot >= size) continue;
    const Key element = sorted.elements[slot];
    places.values[i] = shifts[digit_in(element)] + slot;
    if (!GivesPositions || !is_last) elements[places[i]] = element;
  }

  if constexpr (GivesPositions) {
    __syncthreads();
    if (warp_has_elements) {
#pragma unroll
      for (int i = 0; i < Items; ++i) sorted.positions[ranks[i]] = positions[i];
    }
    __syncthreads();
    i64* results = static_cast<i64*>(args.results) + line * args.wanted;
    u32* to = args.positions[turn & 1] + line_start;
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      const int slot = i * kRadix + threadIdx.x;
      if (slot >= size) continue;
      if (!is_last) to[places[i]] = sorted.positions[slot];
      if (is_last && places[i] < u32(args.wanted)) results[places[i]] = sorted.positions[slot];
    }
  }
}

}  // namespace mu
