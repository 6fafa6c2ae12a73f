#include "muricea/kernels/cpu/convolution/loops.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "muricea/kernels/cpu/lanes.h"

namespace muricea::cpu {
namespace {

template <class T>
using Vector = Lanes<T, kLanesOf<T>>;

// Works through a list, two cache lines at a time.
class PrefetchCursor {
 public:
  explicit PrefetchCursor(const PrefetchList& list)
      : next_(list.runs.data()), last_(next_ + list.count) {}

  void step() {
    constexpr int kLine = 64;
    if (run_.begin >= run_.end) {
      if (next_ == last_) return;
      run_ = *next_++;
    }
    __builtin_prefetch(run_.begin, 0, 2);
    __builtin_prefetch(run_.begin + kLine, 0, 2);
    run_.begin += kLine + kLine;
  }

 private:
  const PrefetchList::Run* next_;
  const PrefetchList::Run* last_;
  PrefetchList::Run run_ = {};
};

// Copies one tap of one vector of windows, for a few channels. `offsets` are from `plane`.
template <class T>
class TapCopier {
 public:
  static constexpr int kLanes = kLanesOf<T>;
  using Indices = Lanes<std::int32_t, kLanes>;

  TapCopier(const PatchBlock& block, std::int64_t channel, std::int64_t count)
      : volume_(block.axes[0].length * block.axes[1].length * block.axes[2].length),
        first_(block.first + channel * volume_),
        plane_(static_cast<const T*>(block.source) + first_),
        last_start_(block.source_count - first_ - (count - 1) * volume_ - kLanes),
        count_(count) {}

  void copy(Indices offsets, Indices is_inside, bool are_consecutive, T* target,
            std::int64_t pitch) const {
    using Mask = Lanes<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>, kLanes>;
    const auto mask = __builtin_convertvector(is_inside, Mask);
    const auto store = [&](std::int64_t channel, Vector<T> values) {
      store_lanes<kLanes>(target + channel * pitch, Vector<T>(Mask(values) & mask));
    };
    if (const std::int64_t start = offsets[0];
        are_consecutive && start >= -first_ && start <= last_start_) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count_; ++i)
        store(i, load_lanes<kLanes>(plane_ + i * volume_ + start));
      return;
    }
    const Indices safe = offsets & is_inside;
    for (std::int64_t i = 0; i < count_; ++i)
      store(i, make_lanes<T, kLanes>([&](int lane) { return plane_[i * volume_ + safe[lane]]; }));
  }

 private:
  std::int64_t volume_;
  std::int64_t first_;
  const T* plane_;
  std::int64_t last_start_;
  std::int64_t count_;
};

// Which lanes lie inside the input is the same for all channels, so it is found once for several.
// Taking no more than that keeps the reads in few enough streams for the processor to prefetch.
template <class T>
[[gnu::flatten]] void load_patches(const PatchBlock& block) {
  constexpr std::int64_t kChannels = 16;
  constexpr int kLanes = kLanesOf<T>;
  using Indices = TapCopier<T>::Indices;
  const SlidingAxes axes = block.axes;
  const std::int64_t taps = axes[0].taps * axes[1].taps * axes[2].taps;
  const auto reach = [&axes](int axis, std::int64_t tap) {
    return static_cast<std::int32_t>(tap * axes[axis].dilation);
  };
  const auto length = [&axes](int axis) { return static_cast<std::int32_t>(axes[axis].length); };

  for (std::int64_t channel = 0; channel < block.channels; channel += kChannels) {
    const TapCopier<T> copier(block, channel, std::min(kChannels, block.channels - channel));
    for (std::int64_t column = 0, panel = 0; column < block.columns; column += kLanes) {
      if (column == panel + block.panel_width) panel = column;
      const std::int64_t pitch = std::min(block.panel_width, block.columns - panel);
      T* row = static_cast<T*>(block.target) + panel * block.channels * taps +
               channel * taps * pitch + (column - panel);
      const auto is_within = [&](int axis, std::int64_t tap) {
        const Indices at =
            load_lanes<kLanes>(block.origins.coordinates[axis] + column) + reach(axis, tap);
        return (at >= 0) & (at < length(axis));
      };
      // The offsets need not increase, since windows overlap the padding.
      const Indices offsets = load_lanes<kLanes>(block.origins.offsets + column);
      const Indices counting = make_lanes<std::int32_t, kLanes>([](int lane) { return lane; });
      const Indices skew = offsets - offsets[0] - counting;
      const Indices none = {};
      // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a vector of integers has no padding
      const bool are_consecutive = std::memcmp(&skew, &none, sizeof(none)) == 0;
      for (std::int64_t i = 0; i < axes[0].taps; ++i) {
        for (std::int64_t j = 0; j < axes[1].taps; ++j) {
          const Indices is_in_rows = is_within(0, i) & is_within(1, j);
          const Indices starts = offsets + (reach(0, i) * length(1) + reach(1, j)) * length(2);
          for (std::int64_t k = 0; k < axes[2].taps; ++k, row += pitch) {
            copier.copy(starts + reach(2, k), is_in_rows & is_within(2, k), are_consecutive, row,
                        taps * pitch);
          }
        }
      }
    }
  }
}

// AVX-512 has 32 registers, which is room for twice as many sums.
constexpr int kPanelVectors = kVectorBytes == 64 ? 4 : 2;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would lose the vectors' alignment

// The sums of one panel stay in registers. Rows beyond the strip's repeat its last, and are
// dropped.
template <class T, int Rows, int Vectors>
[[gnu::flatten]] void multiply_panel(const FilterStrip& strip, std::int64_t column,
                                     PrefetchCursor& shared_cursor) {
  constexpr int kLanes = kLanesOf<T>;
  constexpr std::int64_t kStepsPerPrefetch = 8;
  const auto* a = static_cast<const T*>(strip.filters);
  const auto* b = static_cast<const Vector<T>*>(strip.patches) + column / kLanes * strip.depth;
  const std::int64_t b_step =
      std::min<std::int64_t>((strip.columns - column + kLanes - 1) / kLanes, kPanelVectors);
  const std::int64_t down = strip.down;
  const std::int64_t across = strip.across;
  const std::int64_t last_row = (strip.rows - 1) * down;
  Vector<T> sums[Rows][Vectors] = {};
  const auto step = [&] {
#pragma GCC unroll 6
    for (int row = 0; row < Rows; ++row) {
      const T factor = a[row == Rows - 1 ? last_row : row * down];
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i) sums[row][i] += factor * b[i];
    }
    a += across;
    b += Vectors == kPanelVectors ? Vectors : b_step;
  };
  PrefetchCursor cursor = shared_cursor;
  std::int64_t left = strip.depth;
  for (; left >= kStepsPerPrefetch; left -= kStepsPerPrefetch) {
    cursor.step();
#pragma GCC unroll 4
    for (int k = 0; k < kStepsPerPrefetch; ++k) step();
  }
  for (; left > 0; --left) step();
  shared_cursor = cursor;

  // A last vector may reach into the next row, whose sums it has to leave as they are.
  const std::int64_t pitch = strip.columns;
  const bool adds = strip.adds;
  const std::int64_t live = pitch - column - std::int64_t{Vectors - 1} * kLanes;
  const auto numbers = make_lanes<T, kLanes>([](int lane) { return lane; });
  T* target = static_cast<T*>(strip.sums) + column;
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row, target += pitch) {
    if (row == Rows - 1 && strip.rows < Rows) break;
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) {
      Vector<T> sum = sums[row][i];
      if (adds) sum += load_lanes<kLanes>(target + i * kLanes);
      if (i == Vectors - 1 && live < kLanes)
        sum = numbers < static_cast<T>(live) ? sum : load_lanes<kLanes>(target + i * kLanes);
      store_lanes<kLanes>(target + i * kLanes, sum);
    }
  }
}

template <class T>
[[gnu::flatten]] void multiply_column(const FilterStrip& strip, const T* patch,
                                      std::int64_t column) {
  constexpr int kLanes = kLanesOf<T>;
  constexpr int kRows = FilterStrip::kMostRows;
  const auto filter = [&strip](std::int64_t row) {
    return static_cast<const T*>(strip.filters) + std::min(row, strip.rows - 1) * strip.down;
  };
  const std::int64_t whole = strip.depth / kLanes * kLanes;
  Vector<T> sums[kRows] = {};
  for (std::int64_t k = 0; k < whole; k += kLanes) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row)
      sums[row] += load_lanes<kLanes>(filter(row) + k) * load_lanes<kLanes>(patch + k);
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    if (row == strip.rows) break;
    T total = 0;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) total += sums[row][lane];
    for (std::int64_t k = whole; k < strip.depth; ++k) total += filter(row)[k] * patch[k];
    T& target = static_cast<T*>(strip.sums)[row * strip.columns + column];
    target = strip.adds ? target + total : total;
  }
}

template <class T>
void multiply(const FilterStrip& strip, const PrefetchList& ahead) {
  constexpr std::int64_t kLanes = kLanesOf<T>;
  static constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{multiply_panel<T, I / kPanelVectors * 2 + 2, I % kPanelVectors + 1>...};
  }(std::make_integer_sequence<int, FilterStrip::kMostRows / 2 * kPanelVectors>());
  const auto* loops = kLoops.data() + (strip.rows - 1) / 2 * kPanelVectors;
  const std::int64_t end = strip.tail != nullptr ? strip.columns / kLanes * kLanes : strip.columns;
  PrefetchCursor cursor(ahead);
  for (std::int64_t column = 0; column < end; column += kPanelVectors * kLanes) {
    const std::int64_t vectors =
        std::min<std::int64_t>((end - column + kLanes - 1) / kLanes, kPanelVectors);
    loops[vectors - 1](strip, column, cursor);
  }
  for (std::int64_t column = end; column < strip.columns; ++column)
    multiply_column(strip, static_cast<const T*>(strip.tail) + (column - end) * strip.depth,
                    column);
}

// Adds a single tap or a triple to the sums of consecutive rows.
template <int Taps, class V, int Rows>
void add_taps(V (&sums)[Rows], const V* x, std::int64_t down, const V* w, std::int64_t w_step) {
#pragma GCC unroll 16
  for (int i = 0; i < Rows + Taps - 1; ++i, x += down) {
    const V value = *x;
#pragma GCC unroll 4
    for (int k = 0; k < Taps; ++k) {
      if (i - k >= 0 && i - k < Rows) sums[i - k] += value * w[k * w_step];
    }
  }
}

// The sums of one column of several rows stay in registers.
template <class T>
[[gnu::flatten]] void depthwise_output(const DepthwiseBand& band, const PrefetchList& ahead) {
  constexpr int kRows = DepthwiseBand::kRowStep;
  const std::int64_t x_down = band.x_down;
  const std::int64_t w_down = band.w_down;
  const std::int64_t y_down = band.y_down;
  const auto* w = static_cast<const Vector<T>*>(band.w);
  PrefetchCursor cursor(ahead);
  for (std::int64_t row = 0; row < band.rows; row += kRows) {
    auto* y = static_cast<Vector<T>*>(band.y) + row * y_down;
    for (const auto [origin, first_tap, triples, singles] : band.columns) {
      const auto* x = static_cast<const Vector<T>*>(band.x) + row * x_down + origin;
      // A column reads four cache lines that are new, and writes four.
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) cursor.step();
      Vector<T> sums[kRows] = {};
      for (const DepthwiseTap& tap : std::span(band.taps + first_tap, triples))
        add_taps<kSharingTaps>(sums, x + tap.x, x_down, w + tap.w, w_down);
      for (const DepthwiseTap& tap : std::span(band.taps + first_tap + triples, singles))
        add_taps<1>(sums, x + tap.x, x_down, w + tap.w, w_down);
      Vector<T>* target = y++;
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i, target += y_down) *target = sums[i];
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
[[gnu::flatten]] void depthwise_weight(const DepthwiseBand& band, bool is_guarded) {
  const auto* y = static_cast<const Vector<T>*>(band.y);
  for (const DepthwiseColumn& column : band.columns) {
    for (const DepthwiseTap& tap : std::span(band.taps + column.first_tap, column.singles)) {
      const auto* x = static_cast<const Vector<T>*>(band.x) + column.origin + tap.x;
      Vector<T> sum = {};
      for (std::int64_t i = 0; i < band.rows; ++i) {
        const Vector<T> factor = y[i * band.y_down];
        Vector<T> value = x[i * band.x_down];
        if (is_guarded) value = factor == 0 ? factor : value;
        sum += factor * value;
      }
      static_cast<Vector<T>*>(band.w)[tap.w] += sum;
    }
    ++y;
  }
}

template <class T>
constexpr ConvolutionLoops kLoopsOf = {std::int64_t{kPanelVectors} * kLanesOf<T>, load_patches<T>,
                                       multiply<T>, depthwise_output<T>, depthwise_weight<T>};

}  // namespace

extern "C" constinit const ConvolutionTable MURICEA_ENTRY = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace muricea::cpu
