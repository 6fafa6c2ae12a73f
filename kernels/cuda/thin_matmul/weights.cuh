// What the generated code for a thin matmul's weights is made of. A thread loads the bytes behind a
// run of neighbouring weights, and later turns them into values without leaving its registers.
// backends/cuda/thin_matmul/weights_source.h describes the generated type.
#pragma once

#include "base/access.cuh"

namespace mu::thin {

/// `Count` neighbouring elements as they lie in memory, which move in pieces of `Width` bytes. They
/// stay packed in words, since a register for each would leave room for few loads in flight.
template <class T, int Count, int Width>
struct Stored {
  using Element = T;
  static constexpr int kWordBytes = Width < 4 ? Width : 4;
  static constexpr int kWords = Count * sizeof(T) / kWordBytes;
  u32 words[kWords];

  /// Weights are read once, so they are the first to leave the caches. That keeps the next kernel's
  /// prefetched weights there.
  __device__ void load(const T* first) {
    using Piece = typename Word<Width>::Type;
    constexpr int kPieceWords = Width / kWordBytes;
#pragma unroll
    for (int i = 0; i < kWords; i += kPieceWords) {
      const Piece piece = __ldcs(reinterpret_cast<const Piece*>(first) + i / kPieceWords);
      if constexpr (Width <= 4) {
        words[i] = piece;
      } else {
        memcpy(words + i, &piece, Width);
      }
    }
  }

  /// Brings so many runs into the L2 cache, given where the first and the last begin, unless there
  /// are gaps between them. The range is cut to multiples of 16 bytes, and so stays in the array.
  __device__ static void prefetch(const void* first, const T* last, u32 runs) {
#if __CUDA_ARCH__ >= 900
    const u64 start = reinterpret_cast<u64>(first) / 16 * 16;
    const u64 bytes = reinterpret_cast<u64>(last + Count) / 16 * 16 - start;
    if (bytes == 0 || bytes > runs * Count * sizeof(T) + 16) return;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(start), "r"(u32(bytes)));
#endif
  }

  __device__ T operator[](int i) const {
    if constexpr (sizeof(T) > 4) {
      return bit_cast<T>(uint2{words[2 * i], words[2 * i + 1]});
    } else {
      const int byte = i * sizeof(T);
      using Bits = typename Word<sizeof(T)>::Type;
      return bit_cast<T>(Bits(words[byte / kWordBytes] >> (byte % kWordBytes * 8)));
    }
  }

  /// Two elements in the halves of a word. For neighbours that takes one instruction, or none.
  __device__ u32 pair(int i, int j) const {
    constexpr int kPerWord = kWordBytes / sizeof(T);
    const u32 word = words[i / kPerWord];
    if constexpr (sizeof(T) == 1) {
      if (i / kPerWord != j / kPerWord) return u8((*this)[i]) | u8((*this)[j]) << 16;
      return __byte_perm(word, 0, 0x4040 | j % kPerWord << 8 | i % kPerWord);
    } else {
      if (kPerWord == 2 && i % 2 == 0 && j == i + 1) return word;
      return __byte_perm(word, words[j / kPerWord],
                         0x5410 + j % kPerWord * 0x2200 + i % kPerWord * 0x22);
    }
  }
};

/// The elements at these places, in their compute type.
template <int... Places, class Source>
__device__ auto pick(const Source& source) {
  return Fragment<Computed<typename Source::Element>, sizeof...(Places)>{widen(source[Places])...};
}

/// The tile that `gather` is given for a lookup in a table that is the same for all weights.
template <int Points>
struct TablePoints {
  static constexpr int kWidth = 1;
  static constexpr int kPacks = Points;

  __device__ bool contains(int, int) const { return true; }
  template <class Access>
  __device__ i64 index(const Access& access, int, int) const {
    return access.offset;
  }
};

/// Converts integers of at most 22 bits. Adding one to the bits of 1.5 · 2²³ adds it to that
/// number, which takes a quarter of the time of a conversion instruction.
template <class Integers>
__device__ auto small_to_f32(const Integers& integers) {
  return map<f32>([](i32 x) { return __int_as_float(0x4b400000 + x) - 0x1.8p23F; }, integers);
}

/// Values in the 16-bit halves of registers: floats, as tensor cores take them, or bytes, for which
/// `T` is u8 or i8.
template <class T, int Points>
struct Halves {
  u32 words[Points / 2];
};

/// Rounds f32 values to `T`, or packs integers that it holds.
template <class T, int Points, class Values>
__device__ Halves<T, Points> paired(const Values& values) {
  Halves<T, Points> result;
#pragma unroll
  for (int i = 0; i < Points; i += 2) {
    u32& word = result.words[i / 2];
    if constexpr (kSame<T, u8>) {
      word = u32(values[i]) | u32(values[i + 1]) << 16;
    } else {
      word = round_pair<T>(values[i], values[i + 1]);
    }
  }
  return result;
}

/// As `pick`, for elements that are bytes or 16-bit floats.
template <int... Places, class Source>
__device__ auto pick_pairs(const Source& source) {
  constexpr int kPlaces[] = {Places...};
  Halves<typename Source::Element, sizeof...(Places)> result;
#pragma unroll
  for (int i = 0; i < int(sizeof...(Places)); i += 2) {
    result.words[i / 2] = source.pair(kPlaces[i], kPlaces[i + 1]);
  }
  return result;
}

/// Arithmetic on pairs. It gives the bits that an f32 operation and a rounding would, since f32 has
/// more than twice the digits. Each is a multiply-add, the only such instruction that sm_80 has.
template <class T>
struct PairMath {
  static constexpr u32 kOne = kSame<T, f16> ? 0x3c003c00 : 0x3f803f80;
  static constexpr u32 kSigns = 0x80008000;

  __device__ static u32 fma(u32 a, u32 b, u32 c) {
    if constexpr (kSame<T, f16>) {
      asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    } else {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    }
    return a;
  }
  __device__ static u32 add(u32 a, u32 b) { return fma(a, kOne, b); }
  __device__ static u32 subtract(u32 a, u32 b) { return fma(b, kOne | kSigns, a); }
  __device__ static u32 multiply(u32 a, u32 b) { return fma(a, b, kSigns); }
};

template <>
struct PairMath<u8> {
  __device__ static u32 bitwise_and(u32 a, u32 b) { return a & b; }
  /// The counts are constants below 8, so the test costs nothing.
  __device__ static u32 right_shift(u32 a, u32 b) {
    const u32 low = b & 0xffff;
    const u32 high = b >> 16;
    return low == high ? a >> low & 0xff00ff : (a >> low & 0xff) | (a >> high & 0xff0000);
  }
};

template <u32 (*Function)(u32, u32), class T, int Points>
__device__ Halves<T, Points> map_pairs(Halves<T, Points> a, const Halves<T, Points>& b) {
#pragma unroll
  for (int i = 0; i < Points / 2; ++i) a.words[i] = Function(a.words[i], b.words[i]);
  return a;
}

/// A pair of the power of two whose last digit is worth 1.
template <class T>
inline constexpr u32 kPowers = kSame<T, f16> ? 0x64006400 : 0x43004300;

/// threadIdx.y is always 0. Adding it keeps the number in a register, so that an AND and an OR with
/// it become one instruction, which has room for only one constant.
template <class T>
__device__ u32 powers() {
  return kPowers<T> + threadIdx.y;
}

/// Converts integers from 0 to 127, two at a time, by making them the last digits of that power.
template <class T, int Points>
__device__ Halves<T, Points> tiny_to_pairs(const Halves<u8, Points>& integers) {
  Halves<T, Points> result;
#pragma unroll
  for (int i = 0; i < Points / 2; ++i)
    result.words[i] = PairMath<T>::subtract(integers.words[i] | powers<T>(), kPowers<T>);
  return result;
}

/// Converts signed bytes in the same way. Each is its low seven bits, less its high bit.
template <class T, int Points>
__device__ Halves<T, Points> signed_to_pairs(const Halves<i8, Points>& bytes) {
  Halves<T, Points> result;
#pragma unroll
  for (int i = 0; i < Points / 2; ++i) {
    const u32 pair = bytes.words[i];
    result.words[i] =
        PairMath<T>::subtract(pair & 0x7f007f | powers<T>(), pair & 0x800080 | powers<T>());
  }
  return result;
}

}  // namespace mu::thin
