// Sort keys: unsigned integers that are in the same order as the elements that they stand for. -0
// and 0 have one key, and all NaNs have one, which is the largest. They mirror the CPU's in
// kernels/cpu/lines/keys.h.
#pragma once

#include "base/types.cuh"

namespace mu {

// clang-format off
template <int Bytes> struct Unsigned;
template <> struct Unsigned<1> { using Stored = u8;  using Held = u32; };
template <> struct Unsigned<2> { using Stored = u16; using Held = u32; };
template <> struct Unsigned<4> { using Stored = u32; using Held = u32; };
template <> struct Unsigned<8> { using Stored = u64; using Held = u64; };
// clang-format on

/// Elements are only moved and compared, so they are handled as their bits.
template <class T>
struct Keys {
  using Stored = typename Unsigned<sizeof(T)>::Stored;
  /// A key, or an element's bits, in a register.
  using Key = typename Unsigned<sizeof(T)>::Held;

  static constexpr bool kIsFloat = OneOf<T, f16, bf16, f32, f64>;
  static constexpr Key kAll = Stored(~0ULL);
  static constexpr Key kSign = kAll / 2 + 1;
  static constexpr int kFractionBits = kSame<T, f64>   ? 52
                                       : kSame<T, f32> ? 23
                                       : kSame<T, f16> ? 10
                                                       : 7;
  static constexpr Key kInfinity = kSign - (Key(1) << kFractionBits);
  static constexpr Key kNaN = kInfinity + (Key(1) << (kFractionBits - 1));

  __device__ static Key encode(Key bits) {
    if constexpr (kIsFloat) {
      const Key size = bits & ~kSign;
      return size > kInfinity ? kSign + kNaN : bits & kSign ? kSign - size : kSign + size;
    } else if constexpr (kSame<T, boolean>) {
      return bits != 0;
    } else {
      return T(-1) < 0 ? bits ^ kSign : bits;
    }
  }

  __device__ static Key decode(Key key) {
    if constexpr (kIsFloat) {
      return key >= kSign ? key - kSign : kSign + (kSign - key);
    } else {
      return encode(key);
    }
  }
};

/// What a sort or a selection reads: the lines of an array, or only some groups of neighbours in
/// each line.
struct Candidates {
  const void* values;
  i64 lines;
  i64 length;
  /// All ones for descending order, and otherwise 0.
  u64 flip;
  /// If this is not null, it lists each line's groups, and group g starts at g << `group_bits`.
  const i64* groups;
  i64 group_bits;
  /// The candidates in each line. The last group may reach past the line's end.
  i64 count;

  __device__ u32 position(i64 line, u32 candidate) const {
    if (groups == nullptr) return candidate;
    const u32 group = groups[line * (count >> group_bits) + (candidate >> group_bits)];
    return group << group_bits | candidate & ~(~0U << group_bits);
  }

  template <class T>
  __device__ const auto* elements(i64 line) const {
    return static_cast<const typename Keys<T>::Stored*>(values) + line * length;
  }

  /// The key in the order that is asked for, so that the least one comes first.
  template <class T>
  __device__ auto key(typename Keys<T>::Key bits) const {
    return Keys<T>::encode(bits) ^ typename Keys<T>::Stored(flip);
  }
};

}  // namespace mu
