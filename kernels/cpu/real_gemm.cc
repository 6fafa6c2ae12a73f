// Multiplies one tile of real float matrices, using Eigen's packets. Six rows of sums stay in
// registers while `b` streams past in packed panels. Unlike Eigen's own kernel it reads `a` in
// place, and so is as quick on small and thin matrices as on large ones.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <utility>

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/lookups.h"
#include "muricea/kernels/cpu/transposes.h"

namespace muricea::cpu {
namespace {

constexpr int kSumRows = 6;
// This many rows of a transposed `a` are copied together at a time.
constexpr std::int64_t kGatheredRows = 24;
// A `b` that spans no more than this fits the first-level cache without being packed.
constexpr std::size_t kUnpackedBytes = 16 << 10;

// AVX-512 has 32 registers, which is room for twice as many sums.
template <class T>
constexpr int kSumPackets = sizeof(PacketOf<T>) == 64 ? 4 : 2;

template <class T>
struct Strip {
  const T* a;
  std::int64_t a_down;
  std::int64_t a_across;
  const T* b;
  std::int64_t b_down;
  std::int64_t k;
  /// Memory to prefetch meanwhile, and how many bytes of it to fetch in each of the k steps.
  std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(a);
  std::int64_t ahead_step = 0;
};

template <class T, int Rows, int Packets>
[[gnu::flatten]] void multiply_strip(const Strip<T>& strip, T* c, std::int64_t c_down, bool adds) {
  using namespace Eigen::internal;  // NOLINT(google-build-using-namespace): the packet functions
  using P = PacketOf<T>;
  constexpr int kWidth = kPacketWidth<T>;
  auto [a, a_down, a_across, b, b_down, k, ahead, ahead_step] = strip;
  P sums[Rows * Packets];  // NOLINT(modernize-avoid-c-arrays): std::array would lose P's alignment
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Packets; ++i) {
    sums[i] = pset1<P>(0);
    __builtin_prefetch(c + i / Packets * c_down + i % Packets * kWidth, 1);
  }
#pragma GCC unroll 2
  for (; k > 0; --k, a += a_across, b += b_down, ahead += ahead_step) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside any object
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
      const P factor = pset1<P>(a[row * a_down]);
#pragma GCC unroll 4
      for (int i = 0; i < Packets; ++i) {
        sums[row * Packets + i] = pmadd(factor, ploadu<P>(b + i * kWidth), sums[row * Packets + i]);
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Packets; ++i) {
    T* target = c + i / Packets * c_down + i % Packets * kWidth;
    pstoreu(target, adds ? padd(ploadu<P>(target), sums[i]) : sums[i]);
  }
}

template <class T, int... I>
constexpr auto strip_loops(std::integer_sequence<int, I...> /*numbers*/) {
  return std::array{multiply_strip<T, I / kSumPackets<T> + 1, I % kSumPackets<T> + 1>...};
}

template <class T>
auto strip_loop(std::int64_t rows, std::int64_t columns) {
  static constexpr auto kLoops =
      strip_loops<T>(std::make_integer_sequence<int, kSumRows * kSumPackets<T>>());
  return kLoops[(rows - 1) * kSumPackets<T> + (columns - 1) / kPacketWidth<T>];
}

template <class T>
void multiply_panel(const Strip<T>& strip, std::int64_t rows, std::int64_t columns, T* c,
                    const Gemm& gemm) {
  constexpr std::int64_t kWidth = kPacketWidth<T>;
  constexpr std::int64_t kPanel = kWidth * kSumPackets<T>;
  const auto loop = strip_loop<T>(rows, columns);
  if (columns % kWidth == 0) return loop(strip, c, gemm.c_leading, gemm.adds);

  alignas(kCacheLine) std::array<T, kSumRows * kPanel> sums;
  loop(strip, sums.data(), kPanel, false);
  for (std::int64_t i = 0; i < rows; ++i, c += gemm.c_leading) {
    for (std::int64_t j = 0; j < columns; ++j)
      c[j] = gemm.adds ? c[j] + sums[i * kPanel + j] : sums[i * kPanel + j];
  }
}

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
  constexpr std::int64_t kPanel = kWidth * kSumPackets<T>;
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
  constexpr std::int64_t kPanel = kWidth * kSumPackets<T>;
  const bool is_small =
      static_cast<std::size_t>(gemm.k * gemm.b.leading) * sizeof(T) <= kUnpackedBytes;
  const bool packs = gemm.b.transposed || gemm.b.is_half || gemm.n % kWidth != 0 ||
                     (!is_small && gemm.m > std::int64_t{2} * kSumRows);
  auto* panels = static_cast<T*>(gemm.packing);
  T* gathered = panels + round_up(gemm.n, kWidth) * gemm.k;
  const PackedBlock block = packs ? PackedBlock{gemm.b.data, gemm.n, gemm.k} : PackedBlock{};
  if (std::exchange(*gemm.packed_b, block) != block && packs) pack(panels, gemm);

  // Short rows share a page, within which the processor prefetches only one stream. The panels of
  // each strip therefore each prefetch a part of the next strip.
  const bool has_short_rows = gemm.a.leading == gemm.k;
  const auto ahead_step =
      ceil_divide<std::int64_t>(kSumRows * sizeof(T), ceil_divide(gemm.n, kPanel));

  const auto* a = static_cast<const T*>(gemm.a.data);
  for (std::int64_t row = 0; row < gemm.m; row += kSumRows) {
    Strip<T> strip = {a + row * gemm.a.leading, gemm.a.leading, 1, nullptr, 0, gemm.k};
    if (gemm.a.transposed && gemm.a.leading <= kGatheredRows) {
      strip = {a + row, 1, gemm.a.leading, nullptr, 0, gemm.k};
    } else if (gemm.a.transposed) {
      const std::int64_t count = std::min(kGatheredRows, gemm.m - row);
      for (std::int64_t i = 0; i < gemm.k && row % kGatheredRows == 0; ++i) {
        const T* source = a + i * gemm.a.leading + row;
        count == kGatheredRows ? std::copy_n(source, kGatheredRows, gathered + i * kGatheredRows)
                               : std::copy_n(source, count, gathered + i * kGatheredRows);
      }
      strip = {gathered + row % kGatheredRows, 1, kGatheredRows, nullptr, 0, gemm.k};
    } else if (has_short_rows && row + kSumRows < gemm.m) {
      strip.ahead += kSumRows * gemm.k * sizeof(T);
      strip.ahead_step = ahead_step;
    }
    for (std::int64_t first = 0; first < gemm.n; first += kPanel) {
      const std::int64_t columns = std::min(kPanel, gemm.n - first);
      strip.b = packs ? panels + first * gemm.k : static_cast<const T*>(gemm.b.data) + first;
      strip.b_down = packs ? round_up(columns, kWidth) : gemm.b.leading;
      multiply_panel(strip, std::min<std::int64_t>(kSumRows, gemm.m - row), columns,
                     static_cast<T*>(gemm.c) + row * gemm.c_leading + first, gemm);
      strip.ahead += strip.ahead_step * gemm.k;
    }
  }
}

template <DType D>
void real_gemm_loop(const Gemm& gemm) {
  multiply_tile<Computed<D>>(gemm, gemm.b.is_half ? pack_panels<D> : pack_panels<compute_dtype(D)>);
}

// Multiplies `Rows` rows of a matrix, with `Packets` for each. A row's last packet runs over into
// the next row, which is written afterwards.
template <class T, int Rows, int Packets>
[[gnu::always_inline]] inline void multiply_small_rows(const Strip<T>& strip, T* c) {
  using namespace Eigen::internal;  // NOLINT(google-build-using-namespace): the packet functions
  using P = PacketOf<T>;
  P sums[Rows][Packets] = {};  // NOLINT(modernize-avoid-c-arrays): as in `multiply_strip`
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
    Strip<T> strip = {static_cast<const T*>(a) + i * m * k,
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
