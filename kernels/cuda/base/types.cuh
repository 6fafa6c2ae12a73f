// The dtypes on the device, and the casts between them. They must give the same results as
// core/element.h does on the host. NVRTC has no standard library, so the few type traits that the
// templates need are here too.
#pragma once

namespace mu {

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;

struct boolean {
  u8 byte;
};
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <class T>
struct ComplexOf {
  T re;
  T im;

  __device__ bool operator==(const ComplexOf& other) const {
    return re == other.re && im == other.im;
  }
};
using c64 = ComplexOf<f32>;
using c128 = ComplexOf<f64>;

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T, class... Choices>
concept OneOf = (kSame<T, Choices> || ...);
template <class T>
concept Integral = OneOf<T, u8, i8, u16, i16, u32, i32, u64, i64>;
template <class T>
concept Real = OneOf<T, f32, f64>;
template <class T>
concept Complex = OneOf<T, c64, c128>;

template <class To, class From>
__device__ To bit_cast(const From& from) {
  static_assert(sizeof(To) <= sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <Integral T>
inline constexpr T kLowest = T(-1) > 0 ? T(0) : T(1ULL << (8 * sizeof(T) - 1));
template <Integral T>
inline constexpr T kHighest = T(~kLowest<T>);

/// Converts an element in memory to its compute type, in which kernels hold it: i32, i64, f32, f64,
/// c64 or c128.
template <class T>
__device__ auto widen(T x) {
  if constexpr (kSame<T, boolean>) {
    return i32(x.byte != 0);
  } else if constexpr (kSame<T, f16>) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
  } else if constexpr (kSame<T, bf16>) {
    return __uint_as_float(u32(x.bits) << 16);
  } else if constexpr (OneOf<T, u32, u64>) {
    return i64(x);
  } else if constexpr (OneOf<T, u8, i8, u16, i16>) {
    return i32(x);
  } else {
    return x;
  }
}

template <class T>
using Computed = decltype(widen(T{}));

/// Rounds to odd. Rounding the result again to 16 bits gives what rounding the double directly
/// would, which two roundings to nearest do not.
__device__ inline f32 round_to_odd(f64 x) {
  const f32 truncated = __double2float_rz(x);
  return truncated == x ? truncated : __uint_as_float(__float_as_uint(truncated) | 1);
}

/// Rounds two numbers to 16 bits, and packs them. From sm_80 on that is one instruction, and four
/// times as quick as the one for a single bf16.
template <class To>
__device__ u32 round_pair(f32 low, f32 high) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  if constexpr (kSame<To, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
#else
  const auto rounded = [](f32 x) -> u32 {
    const u32 all = __float_as_uint(x);
    u16 bits = x != x ? 0x7fff : (all + 0x7fff + (all >> 16 & 1)) >> 16;
    if constexpr (kSame<To, f16>) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
  };
  pair = rounded(low) | rounded(high) << 16;
#endif
  return pair;
}

template <class To>
__device__ To round_to_16_bits(f32 x) {
  return {u16(round_pair<To>(x, 0))};
}

/// Converts a value in a compute type, or a u64, to an element for memory.
template <class To, class From>
__device__ To convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<To, boolean>) {
    return {u8(x != From{})};
  } else if constexpr (Complex<To> && Complex<From>) {
    return {decltype(To::re)(x.re), decltype(To::re)(x.im)};
  } else if constexpr (Complex<To>) {
    return {decltype(To::re)(x), 0};
  } else if constexpr (Complex<From>) {
    return convert<To>(x.re);
  } else if constexpr (OneOf<To, f16, bf16> && kSame<From, f32>) {
    return round_to_16_bits<To>(x);
  } else if constexpr (OneOf<To, f16, bf16>) {
    return round_to_16_bits<To>(round_to_odd(f64(x)));
  } else if constexpr (Integral<To> && Real<From>) {
    if (x >= From(kHighest<To>)) return kHighest<To>;
    if (x > From(kLowest<To>)) return To(x);
    return x < 0 ? kLowest<To> : To(0);
  } else {
    return To(x);
  }
}

/// The value that `x` has as a `To`, held in that type's compute type.
template <class To, class From>
__device__ Computed<To> cast(From x) {
  if constexpr (kSame<To, bf16> && kSame<From, f32>) {
    return __uint_as_float(round_pair<bf16>(0, x));
  } else {
    return widen(convert<To>(x));
  }
}

}  // namespace mu
