// Where a shape's elements lie in flat memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "muricea/core/dtype.h"
#include "muricea/core/shape.h"

namespace muricea {

/// Kernels may assume that every operand starts at a multiple of this, on an accelerator.
inline constexpr std::size_t kOperandAlignment = 16;

template <class T>
constexpr T ceil_divide(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
constexpr T round_up(T a, T multiple) {
  return ceil_divide(a, multiple) * multiple;
}

/// Sixteen bytes for each of these, and sums of a few such sizes, still fit 64 bits.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

/// Why no tensor can have this shape, if so.
std::optional<std::string> shape_fault(const Shape& shape);

/// Throws a ShapeError in the name of `op` if a size is negative or the tensor is beyond any
/// memory.
void check_shape(std::string_view op, const Shape& shape);

/// a + b. Throws a MemoryError well before a sum of such sums could wrap.
std::size_t add_bytes(std::size_t a, std::size_t b);

inline std::size_t byte_size(DType dtype, const Shape& shape) {
  return size_of(dtype) * static_cast<std::size_t>(shape.count());
}

/// Axes `first` up to, but not including, `last`.
Shape sub_shape(const Shape& shape, int first, int last);

/// The shape as [outer, axis, inner].
Shape around(const Shape& shape, int axis);

Strides row_major_strides(const Shape& shape);

/// Takes a point of an index space to a flat index: offset + Σ strides[axis] · point[axis].
/// Strides past the space's rank are zero, so a space can gain axes without its maps changing.
struct IndexMap {
  std::int64_t offset = 0;
  std::array<std::int64_t, kMaxRank> strides{};

  static IndexMap from(const Strides& strides);
  /// Row-major order, with a zero stride for axes of size 1.
  static IndexMap dense(const Shape& space);

  /// Whether the index changes along any of axes `first` up to `last`.
  bool varies(int first, int last = kMaxRank) const {
    return std::any_of(strides.begin() + first, strides.begin() + last,
                       [](std::int64_t stride) { return stride != 0; });
  }

  /// Whether the points, in row-major order, go to consecutive indices.
  bool is_contiguous(const Shape& space) const;

  bool operator==(const IndexMap&) const = default;
};

/// The index that the point at row-major `position` of the space goes to.
std::int64_t index_at(const Shape& space, const IndexMap& map, std::int64_t position);

/// The lowest and the highest index that a map gives on a space that is not empty.
struct IndexRange {
  std::int64_t lowest;
  std::int64_t highest;
};
IndexRange index_range(const Shape& space, const IndexMap& map);

/// How many points of the space remain when the axes along which `map` is constant are left out.
std::int64_t distinct_indices(const Shape& space, const IndexMap& map);

/// Whether the axes along which `map` varies go to each of 0 … count-1 exactly once.
bool visits_each_once(const Shape& space, const IndexMap& map, std::int64_t count);

/// A shape and a map on it, without axes of size 1 and with neighbours that the map walks as one
/// merged. The fewer the axes, the more maps onto them keep to one axis.
std::pair<Shape, IndexMap> merge_axes(const Shape& shape, const IndexMap& map);

/// `outer` takes `space` to the row-major indices of `shape`, and `inner` takes `shape` further.
/// Gives the one map that does both, if there is one: flattening a transpose has none.
std::optional<IndexMap> compose(const Shape& space, const IndexMap& outer, const Shape& shape,
                                const IndexMap& inner);

/// Splits `count` points of `space`, from row-major position `start` on, into runs along the last
/// axis, and calls `visit(points before the run, first index, stride, length)` for each.
template <class Visitor>
void for_each_run(const Shape& space, const IndexMap& map, std::int64_t start, std::int64_t count,
                  const Visitor& visit) {
  if (count == 0) return;
  const int last = space.rank() - 1;
  if (last <= 0) {
    visit(0, map.offset + start * map.strides[0], map.strides[0], count);
    return;
  }
  const std::int64_t* sizes = space.begin();
  std::array<std::int64_t, kMaxRank> point{};
  std::int64_t index = map.offset;
  for (int axis = last; axis >= 0; --axis) {
    point[axis] = start % sizes[axis];
    start /= sizes[axis];
    index += point[axis] * map.strides[axis];
  }
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t length = std::min(count - done, sizes[last] - point[last]);
    visit(done, index, map.strides[last], length);
    done += length;
    point[last] += length;
    index += length * map.strides[last];
    for (int axis = last; axis > 0 && point[axis] == sizes[axis]; --axis) {
      index += map.strides[axis - 1] - sizes[axis] * map.strides[axis];
      point[axis] = 0;
      ++point[axis - 1];
    }
  }
}

}  // namespace muricea
