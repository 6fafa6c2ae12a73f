// Multiplies one tile of real float matrices, strip by strip (strips/strips.h). Unlike Eigen's own
// kernel it packs only `b`, and so is as quick on small and thin matrices as on large ones.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <utility>

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/lanes.h"
#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/strips/strips.h"
#include "muricea/kernels/cpu/transposes.h"

namespace muricea::cpu {
namespace {

// This many rows of a transposed `a` are copied together at a time.
constexpr std::int64_t kGatheredRows = 24;
// A `b` that spans no more than this fits the first-level cache without being packed.
constexpr std::size_t kUnpackedBytes = 16 << 10;

template <DType D, class T>
[[gnu::always_inline]] inline void pack_packet(T* packed, const Stored<D>* x) {
  if constexpr (is_narrow(D)) {
    from_stored<D>(packed, x, kPacketWidth<T>);
  } else {
    Eigen::internal::pstore(packed, Eigen::internal::ploadu<PacketOf<T>>(x));
  }
}

// Each panel is k rows of whole packets, which are widened on the way. The sums of its padding are
// not used.
template <DType D, class T = Computed<D>>
void pack_panels(T* packed, const Gemm& gemm) {
  constexpr std::int64_t kWidth = kPacketWidth<T>;
  constexpr std::int64_t kPanel = kWidth * panel_vectors(kVectorBytes);
  const auto* b = static_cast<const Stored<D>*>(gemm.b.data);
  const std::int64_t whole = gemm.b.transposed ? 0 : gemm.n - gemm.n % kPanel;
  for (std::int64_t row = 0; row < gemm.k && whole > 0; ++row) {
    for (std::int64_t first = 0; first < whole; first += kPanel) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < kPanel; i += kWidth) {
        pack_packet<D>(packed + first * gemm.k + row * kPanel + i,
                       b + row * gemm.b.leading + first + i);
      }
    }
  }
  for (std::int64_t first = whole; first < gemm.n; first += kPanel) {
    const std::int64_t columns = std::min(kPanel, gemm.n - first);
    const std::int64_t pitch = round_up(columns, kWidth);
    T* panel = packed + first * gemm.k;
    if (pitch > columns) std::fill_n(panel, pitch * gemm.k, 0);
    if (gemm.b.transposed) {
      transpose<D>(panel, pitch, gemm.k, columns,
                   [&](std::int64_t j) { return b + (first + j) * gemm.b.leading; });
      continue;
    }
    // Whole packets may run on into the next rows, whose values then stand in for the padding.
    std::int64_t row = 0;
    for (; (gemm.k - 1 - row) * gemm.b.leading + columns >= pitch && gemm.b.leading == gemm.n;
         ++row) {
      for (std::int64_t i = 0; i < pitch; i += kWidth)
        pack_packet<D>(panel + row * pitch + i, b + row * gemm.b.leading + first + i);
    }
    for (; row < gemm.k; ++row)
      from_stored<D>(panel + row * pitch, b + row * gemm.b.leading + first, columns);
  }
}

template <class T>
void multiply_tile(const Gemm& gemm, void (*pack)(T* packed, const Gemm& gemm)) {
  constexpr std::int64_t kWidth = kPacketWidth<T>;
  static_assert(kWidth == kLanesOf<T>);
  const bool is_small =
      static_cast<std::size_t>(gemm.k * gemm.b.leading) * sizeof(T) <= kUnpackedBytes;
  const bool packs = gemm.b.transposed || gemm.b.is_half || gemm.n % kWidth != 0 ||
                     (!is_small && gemm.m > 2 * Strip::kMostRows);
  auto* panels = static_cast<T*>(gemm.packing);
  T* gathered = panels + round_up(gemm.n, kWidth) * gemm.k;
  const PackedBlock block = packs ? PackedBlock{gemm.b.data, gemm.n, gemm.k} : PackedBlock{};
  if (std::exchange(*gemm.packed_b, block) != block && packs) pack(panels, gemm);

  const auto multiply = strip_loops(kVectorBytes, sizeof(T)).multiply;
  const auto* a = static_cast<const T*>(gemm.a.data);
  Strip strip = {.a = a,
                 .down = gemm.a.transposed ? 1 : gemm.a.leading,
                 .across = gemm.a.transposed ? gemm.a.leading : 1,
                 .rows = 0,
                 .depth = gemm.k,
                 .b = packs ? panels : gemm.b.data,
                 .b_down = gemm.b.leading,
                 .is_packed = packs,
                 .columns = gemm.n,
                 .c_down = gemm.c_leading,
                 .adds = gemm.adds};
  for (std::int64_t row = 0; row < gemm.m; row += Strip::kMostRows) {
    strip.a = a + row * strip.down;
    strip.rows = std::min(Strip::kMostRows, gemm.m - row);
    strip.c = static_cast<T*>(gemm.c) + row * gemm.c_leading;
    PrefetchList ahead;
    if (gemm.a.transposed && gemm.a.leading > kGatheredRows) {
      const std::int64_t count = std::min(kGatheredRows, gemm.m - row);
      for (std::int64_t i = 0; i < gemm.k && row % kGatheredRows == 0; ++i) {
        const T* source = a + i * gemm.a.leading + row;
        count == kGatheredRows ? std::copy_n(source, kGatheredRows, gathered + i * kGatheredRows)
                               : std::copy_n(source, count, gathered + i * kGatheredRows);
      }
      strip.a = gathered + row % kGatheredRows;
      strip.across = kGatheredRows;
    } else if (!gemm.a.transposed && gemm.a.leading == gemm.k) {
      // Short rows share a page, within which the processor prefetches only one stream.
      const std::int64_t next = row + strip.rows;
      ahead.add(a + next * gemm.k,
                std::min(Strip::kMostRows, gemm.m - next) * gemm.k * std::int64_t{sizeof(T)});
    }
    multiply(strip, ahead);
  }
}

template <DType D>
void real_gemm_loop(const Gemm& gemm) {
  multiply_tile<Computed<D>>(gemm, gemm.b.is_half ? pack_panels<D> : pack_panels<compute_dtype(D)>);
}

// Some rows of one of many small matrices, and the dense matrix that they are multiplied by.
template <class T>
struct SmallStrip {
  const T* a;
  std::int64_t a_down;
  std::int64_t a_across;
  const T* b;
  std::int64_t b_down;
  std::int64_t k;
};

// Multiplies `Rows` rows of a matrix, with `Packets` for each. A row's last packet runs over into
// the next row, which is written afterwards.
template <class T, int Rows, int Packets>
[[gnu::always_inline]] inline void multiply_small_rows(const SmallStrip<T>& strip, T* c) {
  using namespace Eigen::internal;  // NOLINT(google-build-using-namespace): the packet functions
  using P = PacketOf<T>;
  P sums[Rows][Packets] =
      {};  // NOLINT(modernize-avoid-c-arrays): std::array would lose P's alignment
  for (std::int64_t i = 0; i < strip.k; ++i) {
#pragma GCC unroll 16
    for (int j = 0; j < Rows * Packets; ++j) {
      P& sum = sums[j / Packets][j % Packets];
      sum = pmadd(pset1<P>(strip.a[j / Packets * strip.a_down + i * strip.a_across]),
                  ploadu<P>(strip.b + i * strip.b_down + j % Packets * kPacketWidth<T>), sum);
    }
  }
#pragma GCC unroll 16
  for (int j = 0; j < Rows * Packets; ++j)
    pstoreu(c + j / Packets * strip.b_down + j % Packets * kPacketWidth<T>,
            sums[j / Packets][j % Packets]);
}

template <class T, int Packets>
[[gnu::flatten]] void multiply_small(const SmallGemms& gemms) {
  constexpr int kRows = Packets > 2 ? 2 : 4;
  const auto [count, m, n, k, a, b, c, a_transposed] = gemms;
  auto* results = static_cast<T*>(c);
  for (std::int64_t i = 0; i < count; ++i) {
    SmallStrip<T> strip = {static_cast<const T*>(a) + i * m * k,
                           a_transposed ? 1 : k,
                           a_transposed ? m : 1,
                           static_cast<const T*>(b) + i * k * n,
                           n,
                           k};
    std::int64_t row = 0;
    for (; row + kRows <= m; row += kRows, strip.a += kRows * strip.a_down, results += kRows * n)
      multiply_small_rows<T, kRows, Packets>(strip, results);
    for (; row < m; ++row, strip.a += strip.a_down, results += n)
      multiply_small_rows<T, 1, Packets>(strip, results);
  }
}

template <class T>
void small_gemm_loop(const SmallGemms& gemms) {
  static constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply_small<T, I + 1>...};
  }(std::make_integer_sequence<int, SmallGemms::kLongestSide / kPacketWidth<T>>());
  kLoops[(gemms.n - 1) / kPacketWidth<T>](gemms);
}

}  // namespace

SmallGemmLoop find_small_gemm(DType operands) {
  return compute_dtype(operands) == f32 ? small_gemm_loop<float> : small_gemm_loop<double>;
}

GemmLoop find_real_gemm(DType operands) {
  if (is_half(operands)) return operands == f16 ? real_gemm_loop<f16> : real_gemm_loop<bf16>;
  return operands == f32 ? real_gemm_loop<f32> : real_gemm_loop<f64>;
}

}  // namespace muricea::cpu
