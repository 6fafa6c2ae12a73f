#include "muricea/kernels/cpu/convolution/loops.h"

#include <algorithm>
#include <type_traits>

#include <cstring>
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
  const std::int64_t live = pitch - column - (Vectors - 1) * kLanes;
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

// The taps of one place that are not in the padding.
struct TapRange {
  TapRange(const SlidingAxis& axis, std::int64_t place)
      : at(place * axis.stride - axis.before), end(axis.taps) {
    for (std::int64_t last = at + (end - 1) * axis.dilation; end > 0 && last >= axis.length; --end)
      last -= axis.dilation;
    for (; begin < end && at < 0; ++begin) at += axis.dilation;
  }

  std::int64_t at;  ///< the element that the first of them meets
  std::int64_t begin = 0;
  std::int64_t end;
};

// Calls `visit(position in a row of y, for_each_line)` for each place along the last two axes.
// `for_each_line(f)` calls `f(position in a row of x, position in w)` for each line of taps along
// the first axis that is not in the padding of the others.
template <class Visit>
void for_each_column(const SlidingAxes& axes, const Visit& visit) {
  const SlidingAxis middle = axes[1];
  const SlidingAxis last = axes[2];
  for (std::int64_t p = 0; p < middle.places; ++p) {
    const TapRange outer(middle, p);
    for (std::int64_t q = 0; q < last.places; ++q) {
      const TapRange inner(last, q);
      visit(p * last.places + q, [&](const auto& use) {
        for (std::int64_t j = outer.begin, line = outer.at; j < outer.end;
             ++j, line += middle.dilation) {
          std::int64_t at = line * last.length + inner.at;
          for (std::int64_t k = inner.begin; k < inner.end; ++k, at += last.dilation)
            use(at, j * last.taps + k);
        }
      });
    }
  }
}

// Adds `Taps` taps to the sums of consecutive rows. The taps lie as far apart as those rows do, so
// each element is loaded once for all of them.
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

// The sums of one column of several rows stay in registers. They all have the same taps in the
// padding of the last two axes, so those are skipped.
template <class T>
[[gnu::flatten]] void depthwise_output(const DepthwiseBand& band, const PrefetchList& ahead) {
  constexpr int kRows = DepthwiseBand::kRowStep;
  constexpr int kSharingTaps = 3;
  const SlidingAxis first = band.axes[0];
  const std::int64_t down = first.stride * band.x_pitch;
  const std::int64_t x_step = first.dilation * band.x_pitch;
  const std::int64_t w_step = band.axes[1].taps * band.axes[2].taps;
  const std::int64_t sharing = first.stride == first.dilation ? first.taps / kSharingTaps : 0;
  const std::int64_t single = first.taps - sharing * kSharingTaps;
  const std::int64_t y_pitch = band.y_pitch;
  const auto* weights = static_cast<const Vector<T>*>(band.w);
  PrefetchCursor cursor(ahead);
  for (std::int64_t row = 0; row < band.rows; row += kRows) {
    const auto* rows = static_cast<const Vector<T>*>(band.x) + row * down;
    for_each_column(band.axes, [&](std::int64_t column, const auto& for_each_line) {
      Vector<T> sums[kRows] = {};
      for_each_line([&](std::int64_t at, std::int64_t tap) {
        cursor.step();
        const Vector<T>* x = rows + at;
        const Vector<T>* w = weights + tap;
        for (std::int64_t i = 0; i < sharing;
             ++i, x += kSharingTaps * x_step, w += kSharingTaps * w_step)
          add_taps<kSharingTaps>(sums, x, down, w, w_step);
        for (std::int64_t i = 0; i < single; ++i, x += x_step, w += w_step)
          add_taps<1>(sums, x, down, w, w_step);
      });
      auto* y = static_cast<Vector<T>*>(band.y) + row * y_pitch + column;
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i, y += y_pitch) *y = sums[i];
    });
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
[[gnu::flatten]] void depthwise_weight(const DepthwiseBand& band, bool is_guarded) {
  const SlidingAxis first = band.axes[0];
  const std::int64_t w_step = band.axes[1].taps * band.axes[2].taps;
  const std::int64_t rows = band.rows;
  const std::int64_t x_pitch = band.x_pitch;
  const std::int64_t y_pitch = band.y_pitch;
  const auto* x = static_cast<const Vector<T>*>(band.x);
  const auto* y = static_cast<const Vector<T>*>(band.y);
  auto* w = static_cast<Vector<T>*>(band.w);
  for_each_column(band.axes, [&](std::int64_t column, const auto& for_each_line) {
    for_each_line([&](std::int64_t at, std::int64_t tap) {
      for (std::int64_t k = 0; k < first.taps; ++k) {
        Vector<T> sum = {};
        for (std::int64_t i = 0; i < rows; ++i) {
          const Vector<T> factor = y[column + i * y_pitch];
          Vector<T> value = x[at + (i * first.stride + k * first.dilation) * x_pitch];
          if (is_guarded) value = factor == 0 ? factor : value;
          sum += factor * value;
        }
        w[tap + k * w_step] += sum;
      }
    });
  });
}

template <class T>
constexpr ConvolutionLoops kLoopsOf = {std::int64_t{kPanelVectors} * kLanesOf<T>, load_patches<T>,
                                       multiply<T>, depthwise_output<T>, depthwise_weight<T>};

}  // namespace

extern "C" constinit const ConvolutionTable MURICEA_ENTRY = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace muricea::cpu
