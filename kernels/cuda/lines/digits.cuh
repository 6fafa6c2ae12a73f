// What the radix sort and the radix selection share. Both take keys a byte at a time.
#pragma once

#include "lines/collectives.cuh"
#include "lines/keys.cuh"

namespace mu {

inline constexpr int kRadix = 256;

/// Digit 0 is the least significant.
template <class Key>
__device__ u32 digit_of(Key key, int digit) {
  return u32(key >> 8 * digit) % kRadix;
}

/// The candidates of one line that a block reads, where `parts` blocks share each line.
struct LinePart {
  u32 line;
  u32 number;
  u32 begin;
  u32 end;

  __device__ LinePart(const Candidates& in, u32 parts)
      : line(blockIdx.x / parts), number(blockIdx.x % parts) {
    const u64 size = (u32(in.count) + 32 * parts - 1) / (32 * parts) * 32;
    begin = min(number * size, u64(in.count));
    end = min(begin + size, u64(in.count));
  }

  /// Calls `visit(key)` for each of them, in no particular order.
  template <class T, class Visit>
  __device__ void for_each_key(const Candidates& in, Visit visit) const {
    constexpr int kItems = 8;
    const auto* elements = in.elements<T>(line);
    for (u32 first = begin + threadIdx.x; first < end; first += kItems * kRadix) {
      Fragment<typename Keys<T>::Key, kItems> bits;
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        bits.values[i] = elements[in.position(line, min(first + i * kRadix, end - 1))];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + i * kRadix < end) visit(in.key<T>(bits[i]));
      }
    }
  }
};

}  // namespace mu
