// Shifts within a stencil tile. Along the stream a neighbour is another register of the same
// thread, which costs nothing, and along the lanes only the ends of a pack take a warp shuffle.
// Only the rows of a volume go through shared memory.
#pragma once

#include "base/pairs.cuh"
#include "stencil_tile.cuh"

namespace mu {

/// Returns the value of the thread `distance` lanes further on.
template <class T>
__device__ T from_later_lane(T value, int distance) {
  if (distance == 0) return value;
  const auto exchange = [distance](u32 word) {
    return distance > 0 ? __shfl_down_sync(~0U, word, distance)
                        : __shfl_up_sync(~0U, word, -distance);
  };
  return bit_cast<T>(map<u32>(exchange, bit_cast<Fragment<u32, sizeof(T) / 4>>(value)));
}

/// Does the same for pairs of bytes, with the distance counted in halves of a word.
__device__ inline Pair from_later_lane(Pair value, int distance) {
  const Pair low = from_later_lane<Pair>(value, distance >> 1);
  if (distance % 2 == 0) return low;
  return __byte_perm(low, from_later_lane<Pair>(value, (distance >> 1) + 1), 0x5432);
}

/// A step's values at a thread's points. It is the base of what `shift` reads from.
template <class Layout, class T>
class ShiftSource {
 protected:
  static constexpr bool kPaired = kSame<T, Pair>;
  static constexpr int kRow = Layout::kWidth / (kPaired ? 2 : 1);
  static constexpr int kPlane = Layout::kStrips * kRow;

 public:
  using Values = Fragment<T, Layout::kPlanes * kPlane>;

  /// Overwrites `values` with `other` at the points for which `test` holds.
  template <class Other, class Test>
  __device__ static void replace(Values& values, const Other& other, Test test) {
#pragma unroll
    for (int i = 0; i < Values::kSize; ++i) {
      if constexpr (kPaired) {
        const int low = low_point<Layout::kWidth>(i);
        const u32 mask = (test(low) ? 0xffff : 0) | (test(low + kRow) ? 0xffff0000 : 0);
        values.values[i] = pairs::select(mask, other[i], values[i]);
      } else if (test(i)) {
        values.values[i] = other[i];
      }
    }
  }
};

/// Holds a step's values in the latest planes, and in the `Depth` planes before those.
template <class Layout, class T, int Depth>
class History : public ShiftSource<Layout, T> {
  using ShiftSource<Layout, T>::kRow;
  using ShiftSource<Layout, T>::kPlane;

 public:
  using Values = typename ShiftSource<Layout, T>::Values;

  template <class Latest>
  __device__ void push(const Latest& latest) {
#pragma unroll
    for (int i = 0; i < Depth * kPlane; ++i) values_[i] = values_[i + Values::kSize];
#pragma unroll
    for (int i = 0; i < Values::kSize; ++i) values_[Depth * kPlane + i] = latest[i];
  }

  __device__ Values delayed(int planes) const {
    Values result;
#pragma unroll
    for (int i = 0; i < Values::kSize; ++i)
      result.values[i] = values_[(Depth - planes) * kPlane + i];
    return result;
  }

  /// Returns the values `Offset` points further along the stream or the lanes. At the rim of the
  /// tile, where there is no such neighbour, the result is meaningless.
  template <Role Along, int Offset>
  __device__ Values moved(int delay) const {
    if constexpr (Along == stream_role) {
      return delayed(delay - Offset);
    } else {
      return along_lanes<Offset>(delayed(delay));
    }
  }

  template <int Offset>
  __device__ static Values along_lanes(const Values& source) {
    Values result;
#pragma unroll
    for (int i = 0; i < Values::kSize; ++i) {
      const int place = ((i + Offset) % kRow + kRow) % kRow;
      result.values[i] =
          from_later_lane(source[i - i % kRow + place], (i % kRow + Offset - place) / kRow);
    }
    return result;
  }

 private:
  T values_[Depth * kPlane + Values::kSize] = {};
};

/// Holds one plane's values in the rows from `Lowest` to `Highest` away from the thread's own.
template <class Layout, class T, int Lowest, int Highest>
struct NearRows : ShiftSource<Layout, T> {
  using Values = typename ShiftSource<Layout, T>::Values;

  template <Role, int Offset>
  __device__ Values moved(int) const {
    return rows[Offset - Lowest];
  }

  Values rows[Highest - Lowest + 1];
};

/// Exchanges use two buffers in turn, so that one barrier is enough for each. A thread can only
/// write to a buffer again after all have passed the other's barrier, and so have read this one.
template <class Layout>
__device__ void* exchange_buffer(int turn) {
  constexpr int kBytes = Layout::kThreads * Layout::kPlanes * Layout::kWidth * Layout::kValueBytes;
  __shared__ __align__(16) char buffers[2][kBytes];
  return buffers[turn];
}

/// Passes the values of `delay` planes ago between the rows of a tile. Every thread of the block
/// has to call it. At the rim of the tile, where a row has no such neighbour, the result is
/// meaningless.
template <int Lowest, int Highest, class Tile, class Layout, class T, int Depth>
__device__ auto exchange_rows(Tile& tile, const History<Layout, T, Depth>& history, int delay) {
  using Values = typename History<Layout, T, Depth>::Values;
  using Part = typename Word<sizeof(Values) < 16 ? sizeof(Values) : 16>::Type;
  using Parts = Fragment<Part, sizeof(Values) / sizeof(Part)>;
  auto* buffer = static_cast<Part(*)[Layout::kThreads]>(exchange_buffer<Layout>(tile.take_turn()));
  const Parts own = bit_cast<Parts>(history.delayed(delay));
#pragma unroll
  for (int i = 0; i < Parts::kSize; ++i) buffer[i][threadIdx.x] = own[i];
  __syncthreads();

  NearRows<Layout, T, Lowest, Highest> near;
#pragma unroll
  for (int offset = Lowest; offset <= Highest; ++offset) {
    const u32 thread = (threadIdx.x + offset * Layout::kLanes) % Layout::kThreads;
    Parts parts;
#pragma unroll
    for (int i = 0; i < Parts::kSize; ++i)
      parts.values[i] = offset == 0 ? own[i] : buffer[i][thread];
    near.rows[offset - Lowest] = bit_cast<Values>(parts);
  }
  return near;
}

/// Returns how far past the end of the axis the neighbour of point i lies. It is 0 or less for a
/// neighbour inside.
template <Role Along, int Offset, class Points>
__device__ auto overshoot(const Points& points, int i) {
  const auto there = points.coordinate(Along, i / Points::kWidth, i % Points::kWidth) + Offset;
  return Offset > 0 ? there - (points.size(Along) - 1) : -there;
}

/// Applies a clamped or mirrored border. Each point whose neighbour overshoots the axis by `Past`
/// or less gets the nearer neighbour that the border's rule leads to.
template <Role Along, int Offset, Edge Rule, int Past, class Points, class Source>
__device__ void fold_back(const Points& points, const Source& source, int delay,
                          typename Source::Values& result) {
  constexpr int kBack = (Rule == Edge::mirror ? 2 * Past : Past) * (Offset > 0 ? 1 : -1);
  Source::replace(result, source.template moved<Along, Offset - kBack>(delay),
                  [&](int i) { return overshoot<Along, Offset>(points, i) == Past; });
  if constexpr (Past > 1) fold_back<Along, Offset, Rule, Past - 1>(points, source, delay, result);
}

/// Does the same along the lanes, by a loop that moves the values one place at a time in
/// `Direction`. For a wide stencil, unrolled code would grow with the square of the radius.
template <int Offset, Edge Rule, int Direction, class Points, class Source>
__device__ void walk_back(const Points& points, const Source& source, int delay,
                          typename Source::Values& result) {
  constexpr int kSign = Offset > 0 ? 1 : -1;
  auto nearer = source.delayed(delay);
#pragma unroll 1
  for (int places = 0; places <= Offset * kSign; ++places) {
    const int back = (Offset - places * Direction) * kSign;
    Source::replace(result, nearer, [&](int i) {
      return overshoot<lane_role, Offset>(points, i) * (Rule == Edge::mirror ? 2 : 1) == back;
    });
    nearer = Source::template along_lanes<Direction>(nearer);
  }
}

/// Computes one shift step.
template <Role Along, int Offset, Edge Rule, class Points, class Source, class Fill>
__device__ auto shift(const Points& points, const Source& source, int delay, const Fill& fill) {
  auto result = source.template moved<Along, Offset>(delay);
  if constexpr (Points::lacks_border(Along, Rule) && Rule == Edge::constant) {
    Source::replace(result, fill, [&](int i) { return overshoot<Along, Offset>(points, i) > 0; });
  } else if constexpr (Points::lacks_border(Along, Rule)) {
    constexpr int kSign = Offset > 0 ? 1 : -1;
    // A wide border takes much code, which most warps of a tile at an edge can skip.
    if constexpr (Offset * kSign > 1) {
      bool overshoots = false;
#pragma unroll
      for (int i = 0; i < Points::kPacks * Points::kWidth; ++i)
        overshoots |= overshoot<Along, Offset>(points, i) > 0;
      if (!__any_sync(~0U, overshoots)) return result;
    }
    if constexpr (Along != lane_role || Offset * kSign <= 2) {
      fold_back<Along, Offset, Rule, Offset * kSign>(points, source, delay, result);
    } else {
      walk_back<Offset, Rule, kSign>(points, source, delay, result);
      if constexpr (Rule == Edge::mirror)
        walk_back<Offset, Rule, -kSign>(points, source, delay, result);
    }
  }
  return result;
}

}  // namespace mu
