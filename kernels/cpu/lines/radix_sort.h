// A stable least-significant-digit radix sort, on any number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "muricea/core/layout.h"
#include "muricea/core/system/thread_pool.h"

namespace muricea::cpu {

/// An item to sort is a key, or one of these.
template <class Key, class Position>
struct Positioned {
  Key key;
  Position position;
};

template <class Item>
auto key_of(const Item& item) {
  if constexpr (std::integral<Item>) {
    return item;
  } else {
    return item.key;
  }
}

/// With more bits in a digit, the places that a pass writes to no longer stay in the cache.
inline constexpr int kMostDigitBits = 11;

/// One thread's scratch memory.
struct RadixCounters {
  std::array<std::int64_t, 1 << kMostDigitBits> places;
  std::uint64_t varying_bits;
};

inline int bits_in(std::uint64_t x) { return static_cast<int>(std::bit_width(x)); }

/// Calls `work(part, begin, end)` for each of `parts` ranges that cover `count`, each on a thread.
template <class Work>
void in_parts(std::int64_t count, int parts, const Work& work) {
  parallel_for(parts, parts, [&](std::int64_t part, int /*worker*/) {
    work(part, count * part / parts, count * (part + 1) / parts);
  });
}

/// Calls `visit(batch)` with copies of the items, a few at a time. A loop that reads a whole batch
/// before it stores anything is several times quicker on a processor that does not let a load pass
/// a store whose address is still unknown.
template <class Item, class Visit>
void in_batches(const Item* begin, const Item* end, Visit visit) {
  std::array<Item, 8> batch;
  for (; end - begin >= std::ssize(batch); begin += batch.size()) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < batch.size(); ++i) batch[i] = begin[i];
    visit(batch);
  }
  for (; begin < end; ++begin) visit(std::array<Item, 1>{*begin});
}

/// Sorts by the `bits` bits from `shift` up.
template <class Item>
void radix_pass(const Item* from, Item* to, std::int64_t count, int shift, int bits,
                std::span<RadixCounters> threads) {
  const int parts = static_cast<int>(threads.size());
  const std::size_t digits = std::size_t{1} << bits;
  const auto digit_of = [=](const Item& item) { return (key_of(item) >> shift) & (digits - 1); };
  in_parts(count, parts, [=](std::int64_t part, std::int64_t begin, std::int64_t end) {
    std::int64_t* counts = threads[part].places.data();
    std::fill_n(counts, digits, 0);
    in_batches(from + begin, from + end, [=](const auto& batch) {
#pragma GCC unroll 8
      for (const Item& item : batch) ++counts[digit_of(item)];
    });
  });
  std::int64_t place = 0;
  for (std::size_t digit = 0; digit < digits; ++digit) {
    for (RadixCounters& own : threads) place += std::exchange(own.places[digit], place);
  }
  in_parts(count, parts, [=](std::int64_t part, std::int64_t begin, std::int64_t end) {
    std::int64_t* next = threads[part].places.data();
    in_batches(from + begin, from + end, [=]<std::size_t N>(const std::array<Item, N>& batch) {
      std::array<std::int64_t, N> places;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < N; ++i) places[i] = next[digit_of(batch[i])]++;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < N; ++i) to[places[i]] = batch[i];
    });
  });
}

/// The bits in which some keys differ.
template <class Item>
std::uint64_t varying_bits(const Item* items, std::int64_t count,
                           std::span<RadixCounters> threads) {
  in_parts(count, static_cast<int>(threads.size()),
           [=](std::int64_t part, std::int64_t begin, std::int64_t end) {
             decltype(key_of(*items)) varying = 0;
             for (std::int64_t i = begin; i < end; ++i)
               varying |= key_of(items[i]) ^ key_of(*items);
             threads[part].varying_bits = varying;
           });
  std::uint64_t varying = 0;
  for (const RadixCounters& own : threads) varying |= own.varying_bits;
  return varying;
}

/// Sorts by the bits in `mask`, and returns whichever of the two buffers ends up with the items.
template <class Item>
Item* sort_by_bits(Item* items, Item* spare, std::int64_t count, std::uint64_t mask,
                   std::span<RadixCounters> threads) {
  // A short line does not pay for many counters.
  const int most_bits = std::clamp(bits_in(count) - 2, 8, kMostDigitBits);
  while (mask != 0) {
    const int shift = std::countr_zero(mask);
    const int span = bits_in(mask) - shift;
    const int bits = ceil_divide(span, ceil_divide(span, most_bits));
    radix_pass(items, spare, count, shift, bits, threads);
    std::swap(items, spare);
    mask &= ~(((std::uint64_t{1} << bits) - 1) << shift);
  }
  return items;
}

template <class Item>
void insertion_sort(Item* items, std::int64_t count) {
  for (std::int64_t i = 1; i < count; ++i) {
    const Item item = items[i];
    std::int64_t place = i;
    for (; place > 0 && key_of(item) < key_of(items[place - 1]); --place)
      items[place] = items[place - 1];
    items[place] = item;
  }
}

/// Finishes a sort that has left out the lowest `low_bits` bits.
template <class Item>
void sort_ties(Item* items, Item* spare, std::int64_t count, int low_bits,
               std::span<RadixCounters> threads) {
  constexpr std::int64_t kLongestInserted = 64;
  constexpr std::int64_t kShortestShared = 65536;
  for (std::int64_t begin = 0, end = 1; begin < count; begin = end++) {
    Item* run = items + begin;
    while (end < count && (key_of(items[end]) ^ key_of(*run)) >> low_bits == 0) ++end;
    const std::int64_t length = end - begin;
    if (length <= kLongestInserted) {
      insertion_sort(run, length);
      continue;
    }
    const std::span sharers = threads.first(length < kShortestShared ? 1 : threads.size());
    if (sort_by_bits(run, spare, length, varying_bits(run, length, sharers), sharers) != run)
      std::copy_n(spare, length, run);
  }
}

/// Returns whichever of the two buffers ends up with the sorted items. Bits in which all keys agree
/// cost nothing, so small integers in a wide dtype take few passes. Keys of 64 bits mostly differ
/// in their leading bits already, so the others are looked at only where those tie.
template <class Item>
Item* radix_sort(Item* items, Item* spare, std::int64_t count, std::span<RadixCounters> threads) {
  constexpr int kLeadingBits = 32;
  const std::uint64_t varying = varying_bits(items, count, threads);
  const int low_bits = std::max(0, bits_in(varying) - kLeadingBits);
  const std::uint64_t leading = varying >> low_bits << low_bits;
  Item* sorted = sort_by_bits(items, spare, count, leading, threads);
  if (leading != varying)
    sort_ties(sorted, sorted == items ? spare : items, count, low_bits, threads);
  return sorted;
}

}  // namespace muricea::cpu
