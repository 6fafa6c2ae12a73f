// Conversions between stored elements and their compute types. They are those of `convert`, except
// that f16 uses the processor's own instructions where it has them. Those round in the same way,
// and are several times quicker.
#pragma once

#include <cstdint>

#include "muricea/core/element.h"
#include "muricea/kernels/cpu/lanes.h"

namespace muricea::cpu {

template <DType D>
Computed<D> from_stored(Stored<D> x) {
#ifdef __F16C__
  if constexpr (D == f16) return _cvtsh_ss(x.bits);
#endif
  return convert<Computed<D>>(x);
}

template <DType D>
Stored<D> to_stored(Computed<D> x) {
#ifdef __F16C__
  if constexpr (D == f16) return {_cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT)};
#endif
  return convert<Stored<D>>(x);
}

/// Converts N consecutive elements in a register. The compiler would take narrow ones singly.
template <DType D, int N>
Lanes<Computed<D>, N> from_stored_lanes(const Stored<D>* x) {
  if constexpr (!is_narrow(D)) return load_lanes<N>(reinterpret_cast<const Computed<D>*>(x));
#ifdef __AVX2__
  if constexpr (is_narrow(D) && D != u32 && N == 8) {
    using Result = Lanes<Computed<D>, N>;
    const __m128i bits = sizeof(*x) == 2 ? _mm_loadu_si128(reinterpret_cast<const __m128i*>(x))
                                         : _mm_loadl_epi64(reinterpret_cast<const __m128i*>(x));
    if constexpr (D == f16) return Result(_mm256_cvtph_ps(bits));
    if constexpr (D == bf16) return Result(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
    if constexpr (D == u16) return Result(_mm256_cvtepu16_epi32(bits));
    if constexpr (D == i16) return Result(_mm256_cvtepi16_epi32(bits));
    if constexpr (D == u8) return Result(_mm256_cvtepu8_epi32(bits));
    if constexpr (D == i8) return Result(_mm256_cvtepi8_epi32(bits));
  }
#endif
  return make_lanes<Computed<D>, N>([x](int i) { return from_stored<D>(x[i]); });
}

/// These two convert consecutive elements.
template <DType D>
void from_stored(Computed<D>* __restrict out, const Stored<D>* __restrict x, std::int64_t count) {
  std::int64_t i = 0;
#ifdef __F16C__
  if constexpr (D == f16) {
#pragma GCC unroll 4
    for (; i + 8 <= count; i += 8) {
      const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(x + i));
      _mm256_storeu_ps(out + i, _mm256_cvtph_ps(halves));
    }
  }
#endif
  for (; i < count; ++i) out[i] = from_stored<D>(x[i]);
}

template <DType D>
void to_stored(Stored<D>* __restrict out, const Computed<D>* __restrict x, std::int64_t count) {
  std::int64_t i = 0;
#ifdef __F16C__
  if constexpr (D == f16) {
#pragma GCC unroll 4
    for (; i + 8 <= count; i += 8) {
      const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i), halves);
    }
  }
#endif
  for (; i < count; ++i) out[i] = to_stored<D>(x[i]);
}

/// Rounds f32 values to the nearest that f16 has. `out` may be `x`.
inline void round_to_f16(float* out, const float* x, std::int64_t count) {
  std::int64_t i = 0;
#ifdef __F16C__
#pragma GCC unroll 4
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(x + i), _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_ps(out + i, _mm256_cvtph_ps(halves));
  }
#endif
  for (; i < count; ++i) out[i] = from_stored<f16>(to_stored<f16>(x[i]));
}

}  // namespace muricea::cpu
