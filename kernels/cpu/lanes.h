// Vectors of the compiler's own, for loops that it would not vectorise well by itself. They have
// the operators of scalars, including `?:`, so one function serves whole vectors and single values.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace muricea::cpu {

#if defined(__AVX512F__)
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

/// How many values of T fill a register.
template <class T>
inline constexpr int kLanesOf = std::is_arithmetic_v<T> ? kVectorBytes / sizeof(T) : 1;

template <class T, int N>
struct LanesOf {
  using Type [[gnu::vector_size(N * sizeof(T))]] = T;
};

template <class T>
struct LanesOf<T, 1> {
  using Type = T;
};

/// N values of T. A single one is a plain T.
template <class T, int N>
using Lanes = typename LanesOf<T, N>::Type;

/// Lane i of the result is `value(i)`.
template <class T, int N, class Function>
Lanes<T, N> make_lanes(const Function& value) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Lanes<T, N>{static_cast<T>(value(I))...};
  }(std::make_integer_sequence<int, N>());
}

template <class T, int N>
Lanes<T, N> same_lanes(T value) {
  return make_lanes<T, N>([value](int) { return value; });
}

template <int N, class T>
Lanes<T, N> load_lanes(const T* source) {
  Lanes<T, N> lanes;
  std::memcpy(&lanes, source, sizeof(lanes));
  return lanes;
}

template <int N, class T>
void store_lanes(T* target, Lanes<T, N> lanes) {
  std::memcpy(target, &lanes, sizeof(lanes));
}

/// Converts each lane to a type that is at least as wide.
template <class To, class From, int N>
Lanes<To, N> widen_lanes(Lanes<From, N> x) {
  if constexpr (N == 1 || std::is_same_v<To, From>) {
    return static_cast<Lanes<To, N>>(x);
  } else {
    // GCC 12 converts the halves of a vector separately, which takes four times the instructions.
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<From, float>) return _mm512_cvtps_pd(x);
    if constexpr (std::is_same_v<From, int>) return Lanes<To, N>(_mm512_cvtepi32_epi64(__m256i(x)));
#elif defined(__AVX2__)
    if constexpr (std::is_same_v<From, float>) return _mm256_cvtps_pd(x);
    if constexpr (std::is_same_v<From, int>) return Lanes<To, N>(_mm256_cvtepi32_epi64(__m128i(x)));
#endif
    return __builtin_convertvector(x, Lanes<To, N>);
  }
}

}  // namespace muricea::cpu
