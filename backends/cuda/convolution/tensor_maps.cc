#include "muricea/backends/cuda/convolution/tensor_maps.h"

#include <algorithm>

#include "muricea/backends/cuda/convolution/problem.h"
#include "muricea/backends/cuda/convolution/tiling.h"

namespace muricea::cuda {
namespace {

// The channels, or the windows, that a step takes.
constexpr int kStepDepth = 64;

// The tensor that the windows slide over.
struct Source {
  explicit Source(const Convolution& c)
      : is_y(gives_x(c)),
        lengths(is_y ? c.places : c.lengths),
        channels(is_y ? c.channels_last.value().outputs : c.channels_last.value().inputs) {}

  bool is_y;
  Shape lengths;
  /// Those of one group.
  std::int64_t channels;
};

// The first window's lowest coordinate, and how far that of the last lies beyond the source's end.
IndexRange corners_along(const Convolution& c, int axis) {
  const Source source(c);
  const std::int64_t lowest = reach_of_first_windows(c, axis).lowest;
  const std::int64_t steps = ImplicitMatmul(c).windows_along[axis] - 1;
  return {lowest, lowest + steps * (source.is_y ? 1 : c.stride[axis]) + 1 - source.lengths[axis]};
}

}  // namespace

bool suits_copy_engine(const Convolution& c) {
  constexpr std::int64_t kPack = 8;
  constexpr std::int64_t kLongestStride = 8;
  // Drivers up to CUDA 13.1 encode the windows of a smaller tensor wrongly.
  constexpr std::size_t kFewestBytes = 128 << 10;
  const Source source(c);
  if (!is_half(c.dtype) || c.channels_last.value().outputs % kPack != 0) return false;
  // Past the last channel it brings zeros, so a single tap need not have whole steps.
  if (source.channels % (c.kernel.count() == 1 && c.groups == 1 ? kPack : kStepDepth) != 0)
    return false;
  if (c.is_pointwise()) return true;
  // The axes share 16 bits for their corners, and 16 for their offsets.
  const std::int64_t range = std::int64_t{1} << (16 / c.kernel.rank());
  for (int axis = 0; axis < c.kernel.rank(); ++axis) {
    const auto [first, last] = corners_along(c, axis);
    const auto [lowest, highest] = reach_of_first_windows(c, axis);
    if (std::min(first, last) < -range / 2 || std::max(first, last) >= range / 2 ||
        highest - lowest >= range || c.stride[axis] > kLongestStride) {
      return false;
    }
  }
  return byte_size(c.dtype, c.batch * source.lengths.count() * c.groups * source.channels) >=
         kFewestBytes;
}

std::array<TiledArray, 2> tiled_operands(const Convolution& c, int rows, int columns) {
  const Source source(c);
  TiledArray windows = {
      nullptr, c.dtype, c.groups * source.channels, {}, gives_w(c) ? kStepDepth : rows};
  std::int64_t stride = windows.columns;
  const int rank = c.kernel.rank();
  for (int axis = rank - 1; axis >= 0; --axis) {
    windows.axes[rank - 1 - axis] = {source.lengths[axis], stride};
    stride *= source.lengths[axis];
    if (c.is_pointwise()) continue;
    const auto [first, last] = corners_along(c, axis);
    windows.windows.push_back({static_cast<int>(first), static_cast<int>(last),
                               static_cast<int>(source.is_y ? 1 : c.stride[axis])});
  }
  windows.axes[rank] = {c.batch, stride};

  const auto [inputs, outputs, merged] = c.channels_last.value();
  const std::int64_t other_rows =
      gives_w(c) ? c.batch * c.places.count() : c.kernel.count() * inputs;
  return {windows, TiledArray{nullptr,
                              c.dtype,
                              c.groups * outputs,
                              {{{other_rows, c.groups * outputs}}},
                              source.is_y ? columns : kStepDepth}};
}

}  // namespace muricea::cuda
