// Multiplies one tile of matrices of 8-bit or 16-bit integers, by x86's dot product of pairs. Each
// lane holds two neighbours along k in 16 bits each, so one instruction does two terms.
#include <algorithm>
#include <array>
#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
#ifdef __SSE2__
namespace {

constexpr int kPairLanes = kLanesOf<std::int32_t>;
constexpr int kPairRows = 4;
constexpr int kPairVectors = kVectorBytes == 64 ? 4 : 2;
constexpr std::int64_t kPairColumns = std::int64_t{kPairLanes} * kPairVectors;
using PairLanes = Lanes<std::int32_t, kPairLanes>;

PairLanes dot_of_pairs(PairLanes a, PairLanes b) {
#if defined(__AVX512F__)
  return PairLanes(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return PairLanes(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  return PairLanes(_mm_madd_epi16(__m128i(a), __m128i(b)));
#endif
}

std::int32_t pair_of(std::int32_t first, std::int32_t second) {
  return (first & 0xffff) | (second << 16);
}

// Packs `count` lines of k elements into [pairs][Width], and pads them with zeros. `along` and
// `across` are the distances between the elements of a line, and between lines.
template <std::int64_t Width>
void pack_pairs(std::int32_t* __restrict packed, const std::int32_t* __restrict x,
                std::int64_t count, std::int64_t k, std::int64_t along, std::int64_t across) {
  for (std::int64_t i = 0; i < k; i += 2, packed += Width, x += 2 * along) {
    const std::int64_t next = i + 1 < k ? along : 0;
    const std::int32_t mask = i + 1 < k ? -1 : 0;
    for (std::int64_t j = 0; j < count; ++j)
      packed[j] = pair_of(x[j * across], x[j * across + next] & mask);
    std::fill(packed + count, packed + Width, 0);
  }
}

using PairSums = std::array<std::int32_t, kPairRows * kPairColumns>;

void multiply_pairs(const std::int32_t* a, const std::int32_t* b, std::int64_t pairs,
                    PairSums& results) {
  PairLanes sums[kPairRows * kPairVectors] = {};  // NOLINT(modernize-avoid-c-arrays): of vectors
#pragma GCC unroll 2
  for (; pairs > 0; --pairs, a += kPairRows, b += kPairColumns) {
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      sums[i] += dot_of_pairs(same_lanes<std::int32_t, kPairLanes>(a[i / kPairVectors]),
                              load_lanes<kPairLanes>(b + i % kPairVectors * kPairLanes));
    }
  }
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < std::ssize(sums); ++i)
    store_lanes<kPairLanes>(results.data() + i * kPairLanes, sums[i]);
}

void pair_gemm_loop(const Gemm& gemm) {
  const std::int64_t pairs = ceil_divide<std::int64_t>(gemm.k, 2);
  const auto pack = [&]<std::int64_t Width>(std::int32_t* packed, const GemmOperand& x,
                                            bool is_along_k, std::int64_t first, std::int64_t end) {
    const auto* data = static_cast<const std::int32_t*>(x.data);
    const std::int64_t count = std::min(Width, end - first);
    is_along_k ? pack_pairs<Width>(packed, data + first * x.leading, count, gemm.k, 1, x.leading)
               : pack_pairs<Width>(packed, data + first, count, gemm.k, x.leading, 1);
  };
  auto* const panels = static_cast<std::int32_t*>(gemm.packing);
  std::int32_t* const rows = panels + round_up(gemm.n, kPairColumns) * pairs;
  for (std::int64_t first = 0; first < gemm.n; first += kPairColumns)
    pack.operator()<kPairColumns>(panels + first * pairs, gemm.b, gemm.b.transposed, first, gemm.n);

  PairSums sums;
  for (std::int64_t row = 0; row < gemm.m; row += kPairRows) {
    pack.operator()<kPairRows>(rows, gemm.a, !gemm.a.transposed, row, gemm.m);
    for (std::int64_t first = 0; first < gemm.n; first += kPairColumns) {
      multiply_pairs(rows, panels + first * pairs, pairs, sums);
      const std::int64_t columns = std::min(kPairColumns, gemm.n - first);
      for (std::int64_t i = 0; i < std::min<std::int64_t>(kPairRows, gemm.m - row); ++i) {
        auto* c = static_cast<std::int32_t*>(gemm.c) + (row + i) * gemm.c_leading + first;
        for (std::int64_t j = 0; j < columns; ++j)
          c[j] = (gemm.adds ? c[j] : 0) + sums[i * kPairColumns + j];
      }
    }
  }
}

}  // namespace

// A u16 is read as the i16 with its bits, which changes only the bits that its result drops.
GemmLoop find_pair_gemm(DType operands) {
  return kind_of(operands) == Kind::integer && size_of(operands) <= 2 ? pair_gemm_loop : nullptr;
}
#else
GemmLoop find_pair_gemm(DType /*operands*/) { return nullptr; }
#endif

}  // namespace muricea::cpu
