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

template <class T>
using Bits = Lanes<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>, kLanesOf<T>>;

// The even or the odd elements of two vectors. It picks them within each 16 bytes, and then puts
// the halves of those in order, which takes half the time of the permutations that GCC would
// choose.
template <int Parity, class T>
Vector<T> every_other(Vector<T> low, Vector<T> high) {
  constexpr int kHalf = 8 / sizeof(T);
  constexpr int kParts = kVectorBytes / 16;
  const auto halves = Vector<double>([&]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(
        low, high,
        (I / kHalf % 2 * kLanesOf<T> + I / (2 * kHalf) * 2 * kHalf + I % kHalf * 2 + Parity)...);
  }(std::make_integer_sequence<int, kLanesOf<T>>()));
  return Vector<T>([&]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(halves, halves, (I % kParts * 2 + I / kParts)...);
  }(std::make_integer_sequence<int, 2 * kParts>()));
}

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

  /// `step` is 1 or 2 if the offsets all lie that far apart, and otherwise 0.
  void copy(Indices offsets, Indices is_inside, int step, T* target, std::int64_t pitch) const {
    const auto mask = __builtin_convertvector(is_inside, Bits<T>);
    const auto store = [&](std::int64_t channel, Vector<T> values) {
      store_lanes<kLanes>(target + channel * pitch, Vector<T>(Bits<T>(values) & mask));
    };
    const std::int64_t start = offsets[0];
    if (step == 1 && start >= -first_ && start <= last_start_) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count_; ++i)
        store(i, load_lanes<kLanes>(plane_ + i * volume_ + start));
      return;
    }
    if (step == 2 && start >= -first_ && start + kLanes <= last_start_) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count_; ++i) {
        const T* x = plane_ + i * volume_ + start;
        store(i, every_other<0, T>(load_lanes<kLanes>(x), load_lanes<kLanes>(x + kLanes)));
      }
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
  const std::int64_t channel_rows = block.is_by_taps ? 1 : taps;
  const std::int64_t tap_rows = block.is_by_taps ? block.channels : 1;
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
               channel * channel_rows * pitch + (column - panel);
      const auto is_within = [&](int axis, std::int64_t tap) {
        const Indices at =
            load_lanes<kLanes>(block.origins.coordinates[axis] + column) + reach(axis, tap);
        return (at >= 0) & (at < length(axis));
      };
      // The offsets need not increase, since windows overlap the padding.
      const Indices offsets = load_lanes<kLanes>(block.origins.offsets + column);
      const Indices counting = make_lanes<std::int32_t, kLanes>([](int lane) { return lane; });
      const auto lie_apart = [&](int step) {
        const Indices skew = offsets - offsets[0] - counting * step;
        const Indices none = {};
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): integers have no padding
        return std::memcmp(&skew, &none, sizeof(none)) == 0;
      };
      const int step = lie_apart(1) ? 1 : lie_apart(2) ? 2 : 0;
      for (std::int64_t i = 0; i < axes[0].taps; ++i) {
        for (std::int64_t j = 0; j < axes[1].taps; ++j) {
          const Indices is_in_rows = is_within(0, i) & is_within(1, j);
          const Indices starts = offsets + (reach(0, i) * length(1) + reach(1, j)) * length(2);
          for (std::int64_t k = 0; k < axes[2].taps; ++k, row += tap_rows * pitch) {
            copier.copy(starts + reach(2, k), is_in_rows & is_within(2, k), step, row,
                        channel_rows * pitch);
          }
        }
      }
    }
  }
}

template <class T>
[[gnu::flatten]] void split_rows(const RowSplit& split) {
  constexpr int kLanes = kLanesOf<T>;
  const auto [source, rows, length, even, odd, pitch] = split;
  const std::int64_t pairs = length / 2;
  for (std::int64_t row = 0; row < rows; ++row) {
    const T* x = static_cast<const T*>(source) + row * length;
    T* evens = static_cast<T*>(even) + row * pitch;
    T* odds = static_cast<T*>(odd) + row * pitch;
    // The last vectors overlap those before them.
    for (std::int64_t next = 0; next < pairs; next += kLanes) {
      const std::int64_t i = std::min(next, pairs - kLanes);
      const Vector<T> low = load_lanes<kLanes>(x + 2 * i);
      const Vector<T> high = load_lanes<kLanes>(x + 2 * i + kLanes);
      store_lanes<kLanes>(evens + i, every_other<0, T>(low, high));
      store_lanes<kLanes>(odds + i, every_other<1, T>(low, high));
    }
    if (length % 2 != 0) evens[pairs] = x[length - 1];
  }
}

// Has the bits of 0 or of a NaN, as x · 0 does but for its sign. Such terms can be added by an
// `or`.
template <class T>
Bits<T> times_zero(Vector<T> x) {
  return Bits<T>(x - x);  // NOLINT(misc-redundant-expression): it is NaN unless x is finite
}

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would lose the vectors' alignment

// Adds a single tap or a triple to the sums of consecutive rows.
template <int Taps, class T, int Rows>
void add_taps(Vector<T> (&sums)[Rows], const T* x, std::int64_t down, const Vector<T>* w,
              std::int64_t w_step) {
#pragma GCC unroll 16
  for (int i = 0; i < Rows + Taps - 1; ++i, x += down) {
    const Vector<T> value = load_lanes<kLanesOf<T>>(x);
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
    for (const auto& [origin, result, first_tap, triples, singles, padded] : band.columns) {
      const T* x = static_cast<const T*>(band.x) + row * x_down + origin;
      const DepthwiseTap* taps = band.taps + first_tap;
      for (std::int64_t i = 0; i < band.prefetches; ++i) cursor.step();
      Bits<T> start = {};
      for (const DepthwiseTap& tap : std::span(taps + triples + singles, padded))
        start |= times_zero<T>(w[tap.w]);
      Vector<T> sums[kRows];
#pragma GCC unroll 8
      for (Vector<T>& sum : sums) sum = Vector<T>(start);
      for (const DepthwiseTap& tap : std::span(taps, triples))
        add_taps<kSharingTaps>(sums, x + tap.x, x_down, w + tap.w, w_down);
      for (const DepthwiseTap& tap : std::span(taps + triples, singles))
        add_taps<1>(sums, x + tap.x, x_down, w + tap.w, w_down);
      T* target = static_cast<T*>(band.y) + row * y_down + result;
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i, target += y_down) store_lanes<kLanesOf<T>>(target, sums[i]);
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

template <class T>
[[gnu::flatten]] void depthwise_weight(const DepthwiseBand& band, bool is_guarded) {
  constexpr int kLanes = kLanesOf<T>;
  auto* w = static_cast<Vector<T>*>(band.w);
  for (const DepthwiseColumn& column : band.columns) {
    const T* y = static_cast<const T*>(band.y) + column.result;
    const DepthwiseTap* taps = band.taps + column.first_tap;
    for (const DepthwiseTap& tap : std::span(taps, column.singles)) {
      const T* x = static_cast<const T*>(band.x) + column.origin + tap.x;
      Vector<T> sum = {};
      for (std::int64_t i = 0; i < band.rows; ++i) {
        const Vector<T> factor = load_lanes<kLanes>(y + i * band.y_down);
        Vector<T> value = load_lanes<kLanes>(x + i * band.x_down);
        if (is_guarded) value = factor == 0 ? factor : value;
        sum += factor * value;
      }
      w[tap.w] += sum;
    }
    Bits<T> by_padding = {};
    for (std::int64_t i = 0; i < band.rows && column.padded > 0; ++i)
      by_padding |= times_zero<T>(load_lanes<kLanes>(y + i * band.y_down));
    for (const DepthwiseTap& tap : std::span(taps + column.singles, column.padded))
      w[tap.w] += Vector<T>(by_padding);
  }
}

template <class T>
constexpr ConvolutionLoops kLoopsOf = {load_patches<T>, split_rows<T>, depthwise_output<T>,
                                       depthwise_weight<T>};

}  // namespace

extern "C" constinit const ConvolutionTable MURICEA_ENTRY = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace muricea::cpu
