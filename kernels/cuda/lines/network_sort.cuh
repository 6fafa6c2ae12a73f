// Sorts lines that fit in a block, with a bitonic network. The items stay in registers, so most
// comparisons cost an instruction or two and no memory access. Those between threads go through
// shuffles, and the few between warps through shared memory. Its speed does not depend on the data.
//
// A network is not stable, so each item also holds whatever is needed to order equal keys.
#pragma once

#include "lines/keys.cuh"
#include "lines/line_tile.cuh"

namespace mu {

struct NetworkSortArguments {
  Candidates candidates;
  /// It receives the first `wanted` results of each line.
  void* results;
  i64 wanted;
};

/// Items for sorting the elements themselves. The only equal ones that differ are -0 and 0. Floats
/// leave many keys unused, so those above 0 move up, and each zero gets its own by its position.
template <class T>
struct ValueItems {
  using Item = typename Keys<T>::Key;
  using Result = typename Keys<T>::Stored;
  static constexpr Item kZero = Keys<T>::kSign;
  static constexpr Item kZeros = 1 << 16;

  __device__ static Item last() { return ~Item(0); }

  __device__ static Item make(Item key, Item bits, u32 position) {
    if (!Keys<T>::kIsFloat || key < kZero) return key;
    return key + (key > kZero ? kZeros : 2 * position + (bits != 0));
  }

  __device__ static Result result(Item item) {
    if (!Keys<T>::kIsFloat || item < kZero) return Keys<T>::decode(item);
    return item < kZero + kZeros ? item % 2 * Keys<T>::kSign : Keys<T>::decode(item - kZeros);
  }
};

/// Items for finding positions: a key and then a position, in the two halves of one integer.
template <class Both>
struct PackedItems {
  using Item = Both;
  using Result = i64;
  static constexpr int kHalf = 4 * sizeof(Item);

  __device__ static Item last() { return ~Item(0); }
  __device__ static Item make(Item key, Item, u32 position) { return key << kHalf | position; }
  __device__ static i64 result(Item item) { return item & last() >> kHalf; }
};

/// The same for keys of 64 bits.
struct WideItems {
  struct Item {
    u32 position;
    u32 low;
    u32 high;

    __device__ u64 key() const { return u64(high) << 32 | low; }
    __device__ bool operator<(const Item& other) const {
      return (key() < other.key()) | (key() == other.key()) & (position < other.position);
    }
  };
  using Result = i64;

  __device__ static Item last() { return {~0U, ~0U, ~0U}; }
  __device__ static Item make(u64 key, u64, u32 position) {
    return {position, u32(key), u32(key >> 32)};
  }
  __device__ static i64 result(Item item) { return item.position; }
};

/// One of two items. Given whole integers, the compiler would turn two such choices into a minimum
/// and a maximum, which for 64 bits each compare again.
template <class Item>
__device__ Item choose(bool second, Item a, Item b) {
  const auto choice = [second](u32 x, u32 y) { return second ? y : x; };
  return bit_cast<Item>(map<u32>(choice, bit_cast<WordsOf<Item>>(a), bit_cast<WordsOf<Item>>(b)));
}

/// The larger or the smaller of two items.
template <class Item>
__device__ Item pick(bool larger, Item a, Item b) {
  if constexpr (kSame<Item, u32>) {
    return larger ? max(a, b) : min(a, b);
  } else {
    return choose((a < b) == larger, a, b);
  }
}

/// Orders each item i with item i ^ `mask`.
template <class Item, int N>
__device__ void compare_within_thread(Fragment<Item, N>& items, int mask) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if ((i ^ mask) < i) continue;
    const Item a = items[i];
    const Item b = items[i ^ mask];
    items.values[i] = pick(false, a, b);
    items.values[i ^ mask] = pick(true, a, b);
  }
}

/// Orders each item i with item i ^ `ItemMask` of the thread whose number differs by `mask`.
template <class Tile, int ItemMask, class Item, int N>
__device__ void compare_across_threads(Fragment<Item, N>& items, int mask, bool is_idle) {
  const int partner = threadIdx.x ^ mask;
  Fragment<Item, N> others;
  if (Tile::kThreadsPerLine > 32 && mask >= 32) {
    others = exchange(
        items, Tile::buffer(), [](int i) { return i * Tile::kThreads + int(threadIdx.x); },
        [partner](int i) { return (i ^ ItemMask) * Tile::kThreads + partner; });
  } else if (is_idle) {
    return;
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) others.values[i] = from_lane(items[i ^ ItemMask], partner);
  }
#pragma unroll
  for (int i = 0; i < N; ++i) items.values[i] = pick(partner < threadIdx.x, items[i], others[i]);
}

/// Sorts each line of a blocked tile. To merge two sorted halves, the network compares each item
/// with its mirror image, and then with the items at ever shorter distances.
///
/// Every comparison puts the larger item later. So the padding after a line's first `count` items
/// never moves, and a warp that holds nothing else is idle.
template <class Tile, class Item, int N>
__device__ void sort_tile(Fragment<Item, N>& items, int count) {
  const bool is_idle = Tile::kThreadsPerLine > 32 &&
                       __all_sync(~0U, threadIdx.x % Tile::kThreadsPerLine * N >= count);
  if (!is_idle) {
#pragma unroll
    for (int size = 2; size <= Tile::kItemsPerLine; size *= 2) {
      compare_within_thread(items, size - 1);
#pragma unroll
      for (int distance = N / 4; distance > 0; distance /= 2) {
        if (distance <= size / 4) compare_within_thread(items, distance);
      }
    }
  }
#pragma unroll 1
  for (int threads = 2; threads <= Tile::kThreadsPerLine; threads *= 2) {
    compare_across_threads<Tile, N - 1>(items, threads - 1, is_idle);
#pragma unroll 1
    for (int distance = threads / 4; distance > 0; distance /= 2)
      compare_across_threads<Tile, 0>(items, distance, is_idle);
    if (is_idle) continue;
#pragma unroll
    for (int distance = N / 2; distance > 0; distance /= 2) compare_within_thread(items, distance);
  }
}

template <class T, class Items, class Tile>
__device__ void network_sort(const NetworkSortArguments& args) {
  const Candidates& in = args.candidates;
  const i64 first_line = i64(blockIdx.x) * Tile::kOuters;
  const int lines = min(in.lines - first_line, i64(Tile::kOuters));

  const auto* elements = in.elements<T>(first_line);
  Fragment<u32, Tile::kItems> positions;
  Fragment<typename Keys<T>::Key, Tile::kItems> bits = {};
  if (in.groups == nullptr) {
#pragma unroll
    for (int i = 0; i < Tile::kItems; ++i) {
      const auto [line, row, column] = Tile::point(i);
      positions.values[i] = row;
      if (line < lines && row < int(in.length))
        bits.values[i] = elements[line * int(in.length) + row];
    }
  } else {
    // Each kind of load has a loop of its own, so that all of them are in flight together.
#pragma unroll
    for (int i = 0; i < Tile::kItems; ++i) {
      const auto [line, row, column] = Tile::point(i);
      positions.values[i] =
          line < lines && row < int(in.count) ? in.position(first_line + line, row) : ~0U;
    }
#pragma unroll
    for (int i = 0; i < Tile::kItems; ++i) {
      if (positions[i] < u32(in.length))
        bits.values[i] = elements[Tile::point(i).outer * in.length + positions[i]];
    }
  }
  const auto make_item = [&in](typename Keys<T>::Key element, u32 position) {
    const auto item = Items::make(in.key<T>(element), element, position);
    return position < u32(in.length) ? item : Items::last();
  };
  auto items = Tile::blocked(map<typename Items::Item>(make_item, bits, positions));

  sort_tile<Tile>(items, in.count);

  items = Tile::striped(items);
  auto* results = static_cast<typename Items::Result*>(args.results) + first_line * args.wanted;
  const int wanted = args.wanted;
#pragma unroll
  for (int i = 0; i < Tile::kItems; ++i) {
    const auto [line, row, column] = Tile::point(i);
    if (line < lines && row < wanted) results[line * wanted + row] = Items::result(items[i]);
  }
}

}  // namespace mu
