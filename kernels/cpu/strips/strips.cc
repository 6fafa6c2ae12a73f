#include "muricea/kernels/cpu/strips/strips.h"

#include <algorithm>
#include <array>
#include <utility>

#include "muricea/kernels/cpu/lanes.h"

namespace muricea::cpu {
namespace {

template <class T>
using Vector = Lanes<T, kLanesOf<T>>;

constexpr int kPanelVectors = panel_vectors(kVectorBytes);

std::int64_t run_count(const Strip& strip) {
  return std::max<std::int64_t>(std::ssize(strip.runs), 1);
}
std::int64_t terms_of(const Strip& strip) { return run_count(strip) * strip.depth; }
std::int64_t start_of(const Strip& strip, std::int64_t run) {
  return strip.runs.empty() ? 0 : strip.runs[run];
}

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would lose the vectors' alignment

// Stores a panel that lacks a row or some columns, and touches nothing past those. `sums` has a row
// of `pitch` elements for each.
template <class T>
[[gnu::noinline]] void store_partly(const Strip& strip, const T* sums, std::int64_t pitch,
                                    std::int64_t column) {
  constexpr std::int64_t kLanes = kLanesOf<T>;
  const std::int64_t count = std::min(pitch, strip.columns - column);
  T* target = static_cast<T*>(strip.c) + column;
  for (std::int64_t row = 0; row < strip.rows; ++row, sums += pitch, target += strip.c_down) {
    std::int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      const Vector<T> sum = load_lanes<kLanes>(sums + i);
      store_lanes<kLanes>(target + i, strip.adds ? load_lanes<kLanes>(target + i) + sum : sum);
    }
#pragma GCC unroll 16
    for (std::int64_t last = i + kLanes - 1; i < last && i < count; ++i)
      target[i] = strip.adds ? target[i] + sums[i] : sums[i];
  }
}

template <bool Adds, class T, int Rows, int Vectors>
void store_panel(const Vector<T> (&sums)[Rows][Vectors], T* target, std::int64_t pitch) {
  constexpr std::int64_t kLanes = kLanesOf<T>;
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row, target += pitch) {
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) {
      T* place = target + i * kLanes;
      store_lanes<kLanes>(place, Adds ? load_lanes<kLanes>(place) + sums[row][i] : sums[row][i]);
    }
  }
}

// Takes the panels from `column` up to `end`, with `Vectors` of each. `Rows` is even: if the strip
// has one fewer, its last is computed twice.
template <class T, int Rows, int Vectors>
[[gnu::flatten]] void multiply_panels(const Strip& strip, std::int64_t column, std::int64_t end,
                                      PrefetchCursor& cursor) {
  constexpr std::int64_t kLanes = kLanesOf<T>;
  constexpr std::int64_t kWidth = Vectors * kLanes;
  constexpr std::int64_t kStepsPerPrefetch = 8;
  // Only a tail makes a packed panel wider than the part that is taken.
  const std::int64_t packed_width =
      std::min<std::int64_t>((strip.columns - column + kLanes - 1) / kLanes, kPanelVectors) *
      kLanes;
  const std::int64_t b_down = strip.is_packed ? packed_width : strip.b_down;
  const std::int64_t b_across = strip.is_packed ? terms_of(strip) : 1;
  const std::int64_t down = strip.down;
  const std::int64_t across = strip.across;
  const std::int64_t last_row = (strip.rows - 1) * down;

  for (; column < end; column += kWidth) {
    const T* b = static_cast<const T*>(strip.b) + column * b_across;
    T* c = static_cast<T*>(strip.c) + column;
#pragma GCC unroll 6
    for (int row = 0; row < Rows - 1; ++row) __builtin_prefetch(c + row * strip.c_down, 1);
    __builtin_prefetch(c + (strip.rows - 1) * strip.c_down, 1);

    Vector<T> sums[Rows][Vectors] = {};
    for (std::int64_t run = 0; run < run_count(strip); ++run) {
      const T* a = static_cast<const T*>(strip.a) + start_of(strip, run);
      const auto step = [&] {
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
          const T factor = a[row == Rows - 1 ? last_row : row * down];
#pragma GCC unroll 4
          for (int i = 0; i < Vectors; ++i)
            sums[row][i] += factor * load_lanes<kLanes>(b + i * kLanes);
        }
        a += across;
        b += b_down;
      };
      std::int64_t left = strip.depth;
      for (; left >= kStepsPerPrefetch; left -= kStepsPerPrefetch) {
        cursor.step();
#pragma GCC unroll 4
        for (int k = 0; k < kStepsPerPrefetch; ++k) step();
      }
      for (; left > 0; --left) step();
    }

    if (strip.rows < Rows || column + kWidth > strip.columns) {
      T stored[Rows * kWidth];
      store_panel<false>(sums, stored, kWidth);
      store_partly(strip, stored, kWidth, column);
    } else if (strip.adds) {
      store_panel<true>(sums, c, strip.c_down);
    } else {
      store_panel<false>(sums, c, strip.c_down);
    }
  }
}

template <class T>
[[gnu::flatten]] void multiply_column(const Strip& strip, const T* b, std::int64_t column) {
  constexpr int kLanes = kLanesOf<T>;
  constexpr int kRows = Strip::kMostRows;
  const std::int64_t whole = strip.depth / kLanes * kLanes;
  Vector<T> sums[kRows] = {};
  T totals[kRows] = {};
  for (std::int64_t run = 0; run < run_count(strip); ++run) {
    const std::int64_t start = start_of(strip, run);
    const auto a = [&](std::int64_t row) {
      return static_cast<const T*>(strip.a) + std::min(row, strip.rows - 1) * strip.down + start;
    };
    for (std::int64_t k = 0; k < whole; k += kLanes) {
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row)
        sums[row] += load_lanes<kLanes>(a(row) + k) * load_lanes<kLanes>(b + k);
    }
    for (std::int64_t k = whole; k < strip.depth; ++k) {
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) totals[row] += a(row)[k] * b[k];
    }
    b += strip.depth;
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    if (row == strip.rows) break;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) totals[row] += sums[row][lane];
    T& target = static_cast<T*>(strip.c)[row * strip.c_down + column];
    target = strip.adds ? target + totals[row] : totals[row];
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
void multiply(const Strip& strip, const PrefetchList& ahead) {
  constexpr std::int64_t kLanes = kLanesOf<T>;
  static constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply_panels<T, I / kPanelVectors * 2 + 2, I % kPanelVectors + 1>...};
  }(std::make_integer_sequence<int, Strip::kMostRows / 2 * kPanelVectors>());
  const auto* loops = kLoops.data() + (strip.rows - 1) / 2 * kPanelVectors;
  const std::int64_t vectors = (strip.columns + (strip.tail != nullptr ? 0 : kLanes - 1)) / kLanes;
  const std::int64_t end = vectors * kLanes;
  const std::int64_t rest = vectors % kPanelVectors;
  PrefetchCursor cursor(ahead);
  if (vectors > rest) loops[kPanelVectors - 1](strip, 0, end - rest * kLanes, cursor);
  if (rest > 0) loops[rest - 1](strip, end - rest * kLanes, end, cursor);
  for (std::int64_t column = end; column < strip.columns; ++column) {
    multiply_column(strip, static_cast<const T*>(strip.tail) + (column - end) * terms_of(strip),
                    column);
  }
}

template <class T>
bool are_finite(const void* values, std::int64_t count) {
  const auto* x = static_cast<const T*>(values);
  int found = 0;
  for (std::int64_t i = 0; i < count; ++i) found |= x[i] * 0 != 0 ? -1 : 0;
  return found == 0;
}

template <class T>
constexpr StripLoops kLoopsOf = {std::int64_t{kPanelVectors} * kLanesOf<T>, multiply<T>,
                                 are_finite<T>};

}  // namespace

extern "C" constinit const StripTable MURICEA_ENTRY = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace muricea::cpu
