// Depthwise convolutions and their gradients, as stencils.
//
// A thread has one pack of channels, and a *strip* of neighbouring windows along the last axis. The
// settings of that axis are compiled in, so each element that the strip reads is loaded once, and
// stays in registers for all the taps that meet it. The threads of a block have strips above each
// other, which share the other axes' neighbours through the L1 cache.
//
// With the channels first, each plane is an item with one channel, and packs lie along the strip.
#pragma once

#include "convolution/parts.cuh"

namespace mu::convolution {

template <class C>
class Depthwise {
  using T = typename C::Element;
  static constexpr int kLast = C::kRank - 1;
  static constexpr int kWidth = C::kWidth;
  static constexpr int kStrip = C::kStrip;
  static constexpr bool kGivesX = Problem<C>::kGivesX;
  using Pack = Fragment<f32, kWidth>;
  using Stored = typename Word<kWidth * sizeof(T)>::Type;
  /// So many neighbours along a line are loaded at once, which needs the channels to be first.
  static constexpr int kRun = C::kRun;
  using Run = Fragment<T, kRun * kWidth>;

  // Where a tap of a strip's window lies in the source, from the strip's own start there. For the
  // input's gradient this is still to be divided by the stride, and the tap is absent if it cannot.
  __device__ static constexpr int distance(int window, int tap) {
    return kGivesX ? window + C::kBefore - tap * C::kDilation
                   : window * C::kStride - C::kBefore + tap * C::kDilation;
  }
  static constexpr int kDivisor = kGivesX ? C::kStride : 1;
  static constexpr int kLowest = distance(0, kGivesX ? C::kTaps - 1 : 0) / kDivisor & -kRun;
  static constexpr int kSpan =
      distance(kStrip - 1, kGivesX ? 0 : C::kTaps - 1) / kDivisor - kLowest + 1;

  /// A *line* is all that has the same item, and the same coordinates but the last.
  struct Strip {
    i32 line;
    i32 first;
    i32 channel;
  };

  /// The elements of one line of the source that a strip reads.
  class Neighbours {
   public:
    /// `line` is -1 in the padding.
    __device__ Neighbours(const Problem<C>& problem, const Strip& strip, i32 line)
        : first_((kGivesX ? strip.first / C::kStride : strip.first * C::kStride) + kLowest),
          length_(line >= 0 ? problem.source_length(kLast) : 0) {
      const T* first = pack_at(problem, problem.source, line * length_ + first_, strip.channel);
#pragma unroll
      for (int i = 0; i < kSpan; i += kRun) {
        runs_[i / kRun] = {};
        if (exists(i)) runs_[i / kRun] = read_word<Run>(first + i * pitch(problem));
      }
    }

    __device__ static constexpr int number(int window, int tap) {
      return distance(window, tap) / kDivisor - kLowest;
    }
    __device__ bool exists(int i) const { return u32(first_ + i) < u32(length_); }
    __device__ Pack operator[](int i) const {
      return Fetched<T, Run::kSize>(bit_cast<Run>(runs_[i / kRun]))
          .template pack<kWidth>(i % kRun)
          .widened();
    }

   private:
    i32 first_;
    i32 length_;
    typename Word<sizeof(Run)>::Type runs_[(kSpan + kRun - 1) / kRun];
  };

 public:
  /// Gives y, or the input's gradient.
  template <class Epilogue>
  __device__ static void run(const Problem<C>& problem, const Epilogue& epilogue) {
    i32 number = blockIdx.x * blockDim.x + threadIdx.x;
    const i32 channel = split_off(number, problem.across) * kWidth;
    const Strip strip = strip_of(problem, number, channel);
    await_earlier_kernels();
    if (strip.line >= i32(problem.windows)) return;

    auto sums = sums_of<false>(problem, strip);
    if constexpr (kGivesX) {
      f32 total = 0;
#pragma unroll
      for (const f32 sum : sums.values) total += sum;
      if (total != total) sums = sums_of<true>(problem, strip);
    }

    using Index = typename Epilogue::Index;
    constexpr int kInAPack = Epilogue::kWidth / kWidth;
    const i32 length = kGivesX ? problem.axes[kLast].length : problem.axes[kLast].places;
    Fragment<Index, kStrip / kInAPack> positions;
#pragma unroll
    for (int i = 0; i < kStrip; i += kInAPack) {
      const Index pixel = strip.line * length + strip.first + i;
      positions.values[i / kInAPack] =
          strip.first + i < length ? pixel * pitch(problem) + channel : -1;
    }
    epilogue(positions, sums, epilogue.fetch(positions));
  }

  /// Gives the parts of the weight's gradient. A thread has one line of taps, in one part.
  __device__ static void run(const Problem<C>& problem) {
    i32 number = blockIdx.x * blockDim.x + threadIdx.x;
    const i32 channel = split_off(number, problem.across) * kWidth;
    const i32 taps = number % C::kLinesOfTaps;
    const i32 part = number / C::kLinesOfTaps;
    await_earlier_kernels();
    if (part >= i32(problem.parts.size)) return;

    const i32 places = problem.axes[kLast].places;
    Fragment<f32, C::kTaps * kWidth> sums = {};
#pragma unroll 1
    for (i32 step = 0; step < i32(problem.part_steps); ++step) {
      const Strip strip = strip_of(problem, step * i32(problem.parts.size) + part, channel);
      if (strip.line >= i32(problem.windows)) continue;
      const Neighbours neighbours(problem, strip, source_line(problem, strip.line, taps));
      const T* first = pack_at(problem, problem.other, strip.line * places + strip.first, channel);
      Stored gradients[kStrip] = {};
#pragma unroll
      for (int window = 0; window < kStrip; ++window) {
        if (strip.first + window < places)
          gradients[window] = read_word<Stored>(first + window * i32(problem.groups.size));
      }
#pragma unroll
      for (int window = 0; window < kStrip; ++window) {
        const Pack y = widened(gradients[window]);
#pragma unroll
        for (int i = 0; i < sums.kSize; ++i) {
          if (C::kIsGuarded ? y[i] == 0 : strip.first + window >= places) continue;
          sums.values[i] =
              __fmaf_rn(neighbours[neighbours.number(window, i / kWidth)][i], y[i], sums[i]);
        }
      }
    }

    Fragment<i32, C::kTaps> positions;
#pragma unroll
    for (int tap = 0; tap < C::kTaps; ++tap)
      positions.values[tap] = (taps * C::kTaps + tap) * i32(problem.groups.size) + channel;
    const PartWriter<kWidth> write_part(problem, part);
    write_part(positions, sums);
  }

 private:
  // The input's gradient has no products with what lies past the ends of y. Leaving them out is
  // slow, and matters only if a weight is not finite.
  template <bool SkipsPadding>
  __device__ __forceinline__ static auto sums_of(const Problem<C>& problem, const Strip& strip) {
    Fragment<f32, kStrip * kWidth> sums = {};
    const T* weights = problem.other + strip.channel;
    if constexpr (C::kHasChannelsFirst) {
      i32 plane = strip.line;
#pragma unroll
      for (int a = 0; a < kLast; ++a) plane = quotient(plane, problem.axes[a].windows);
      weights += split_off(plane, problem.groups) * C::kLinesOfTaps * C::kTaps;
    }
#pragma unroll(C::kLineUnrolling)
    for (i32 taps = 0; taps < C::kLinesOfTaps; ++taps) {
      const i32 line = source_line(problem, strip.line, taps);
      if (kGivesX && line < 0) continue;
      const Neighbours neighbours(problem, strip, line);
#pragma unroll
      for (int tap = 0; tap < C::kTaps; ++tap) {
        const Pack weight =
            widened(read_word<Stored>(weights + (taps * C::kTaps + tap) * pitch(problem)));
#pragma unroll
        for (int window = 0; window < kStrip; ++window) {
          const int i = neighbours.number(window, tap);
          if (distance(window, tap) % kDivisor != 0 || (SkipsPadding && !neighbours.exists(i)))
            continue;
#pragma unroll
          for (int v = 0; v < kWidth; ++v) {
            f32& sum = sums.values[window * kWidth + v];
            sum = __fmaf_rn(neighbours[i][v], weight[v], sum);
          }
        }
      }
    }
    return sums;
  }

  __device__ static i32 pitch(const Problem<C>& problem) {
    return C::kHasChannelsFirst ? 1 : i32(problem.groups.size);
  }

  __device__ static Pack widened(Stored stored) {
    return Fetched<T, kWidth>(bit_cast<Fragment<T, kWidth>>(stored)).widened();
  }

  __device__ static const T* pack_at(const Problem<C>& problem, const T* tensor, i32 pixel,
                                     i32 channel) {
    return tensor + channel + i64(pixel) * pitch(problem);
  }

  // The strips are numbered down a band of a few lines, and then along it.
  __device__ static Strip strip_of(const Problem<C>& problem, i32 number, i32 channel) {
    const i32 in_band = u32(number) % C::kBandLines;
    number = u32(number) / C::kBandLines;
    const i32 first = split_off(number, problem.axes[kLast].windows) * kStrip;
    return {number * C::kBandLines + in_band, first, channel};
  }

  // The line of the source that these taps bring to a line of windows, or -1 if there is none.
  __device__ static i32 source_line(const Problem<C>& problem, i32 line, i32 taps) {
    bool exists = true;
    i32 found = 0;
    i32 pitch = 1;
#pragma unroll
    for (int a = kLast - 1; a >= 0; --a) {
      const SpatialAxis& axis = problem.axes[a];
      const i32 tap = a > 0 ? taps % i32(axis.taps) : taps;
      taps /= i32(axis.taps);
      const i32 reach = tap * i32(axis.dilation) - i32(axis.before);
      i32 at = split_off(line, axis.windows);
      at = kGivesX ? at - reach : at * i32(axis.stride.size) + reach;
      if (kGivesX) exists &= at >= 0 && split_off(at, axis.stride) == 0;
      exists &= u32(at) < u32(problem.source_length(a));
      found += at * pitch;
      pitch *= problem.source_length(a);
    }
    return exists ? found + line * pitch : -1;
  }
};

}  // namespace mu::convolution
