// An array as Hopper's copy engine (TMA) sees it. Planning describes it, and the driver encodes it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "muricea/core/dtype.h"

namespace muricea::cuda {

/// The copy engine brings boxes of some rows with 128 bytes of each, and swizzles them.
struct TiledArray {
  struct Axis {
    std::int64_t size = 1;
    /// In elements, and a multiple of 16 bytes. With 0, a kernel has to give the coordinate 0.
    std::int64_t stride = 0;
  };

  /// A multiple of 16 bytes. The elements have one or two.
  const std::byte* data;
  DType dtype;
  std::int64_t columns;
  /// The rows, and then the batch axes from the last to the first.
  std::array<Axis, 4> axes;
  int box_rows;

  /// Windows slide along an axis by `stride`, from `first` on, and up to `last` beyond its end.
  struct Sliding {
    int first;
    int last;
    int stride;
  };
  /// If there are any, the rows of a box are one pixel of each of so many windows in a row. These
  /// are for the first `axes`, and the next has the items.
  std::vector<Sliding> windows = {};
};

/// A `CUtensorMap`, which is what a kernel gets.
struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> words;
};

}  // namespace muricea::cuda
