// The first step of a selection: the element that sorts first in each group of neighbours. The
// first k elements of a line all lie in the k groups whose best elements come first, so the rest of
// the line need not be read again.
#pragma once

#include "lines/collectives.cuh"
#include "lines/keys.cuh"

namespace mu {

struct GroupBestArguments {
  /// Whole lines.
  Candidates candidates;
  /// It receives an element for each group.
  void* best;
};

/// A warp reads `Items` · 32 elements of a line, and there are at most 32 in a `Group`.
template <class T, int Group, int Items>
__device__ void group_best(const GroupBestArguments& args) {
  using Key = typename Keys<T>::Key;
  const Candidates& in = args.candidates;
  const u32 length = in.length;
  const u32 parts = (length + 32 * Items - 1) / (32 * Items);
  const u32 warp = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  const u32 line = warp / parts;
  if (line >= in.lines) return;
  const u32 lane = threadIdx.x % 32;
  const u32 start = warp % parts * 32 * Items;

  // The last element stands in for those past the end, which changes no group's best.
  Fragment<Key, Items> keys;
#pragma unroll
  for (int i = 0; i < Items; ++i)
    keys.values[i] = in.elements<T>(line)[min(start + i * 32 + lane, length - 1)];
  keys = map<Key>([&in](Key bits) { return in.key<T>(bits); }, keys);

  // In each round a lane hands half of its items to its partner, and takes over the partner's other
  // half. That takes one shuffle for each item in all, and not one in each round.
  int left = Items;
  int first_item = 0;
#pragma unroll
  for (int distance = 1; distance < Group; distance *= 2) {
    const bool is_upper = lane & distance;
    const int half = left / 2;
#pragma unroll
    for (int i = 0; i < Items / 2; ++i) {
      if (i >= max(half, 1)) continue;
      const Key given = is_upper ? keys[i] : keys[i + half];
      const Key kept = is_upper ? keys[i + half] : keys[i];
      keys.values[i] = min(kept, from_lane(given, lane ^ distance));
    }
    if (is_upper) first_item += half;
    left = max(half, 1);
  }

  const u32 groups = (length + Group - 1) / Group;
  auto* best = static_cast<typename Keys<T>::Stored*>(args.best) + i64(line) * groups;
#pragma unroll
  for (int i = 0; i < left; ++i) {
    const u32 group = (start + (first_item + i) * 32 + lane) / Group;
    if (group < groups && lane % Group < Items)
      best[group] = Keys<T>::decode(keys[i] ^ typename Keys<T>::Stored(in.flip));
  }
}

}  // namespace mu
