// Where the windows of a convolution lie, and how they are dealt out to the columns of a GEMM.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "muricea/kernels/cpu/convolution/loops.h"
#include "muricea/vm/ir/convolution.h"

namespace muricea::cpu {

/// The loader of patches counts in 32 bits. This bounds both a padded plane, and the distance
/// between the images of one block.
inline constexpr std::int64_t kFarthestOffset = 1 << 29;

/// The convolution's axes, padded to three with axes of one element. One real axis comes first, and
/// two come first and last.
SlidingAxes sliding_axes(const Convolution& convolution);

/// The axes along which a depthwise kernel slides. For the input's gradient it slides over y, with
/// the taps flipped and with zeros for the stride's gaps, and has a place for each element of x.
SlidingAxes depthwise_axes(const Convolution& convolution);

/// The place from which a tap meets an element, if there is one.
inline std::optional<std::int64_t> place_meeting(const SlidingAxis& axis, std::int64_t element,
                                                 std::int64_t tap) {
  const std::int64_t distance = element + axis.before - tap * axis.dilation;
  if (distance < 0 || distance % axis.stride != 0 || distance / axis.stride >= axis.places)
    return std::nullopt;
  return distance / axis.stride;
}

/// The product of one field over the axes, as in `product(axes, &SlidingAxis::taps)`.
inline std::int64_t product(const SlidingAxes& axes, std::int64_t SlidingAxis::* field) {
  return axes[0].*field * axes[1].*field * axes[2].*field;
}

/// Steps through the places of a convolution in row-major order, and on into the next images.
class PlaceWalk {
 public:
  PlaceWalk(const SlidingAxes& axes, std::int64_t place);

  std::int64_t image() const { return image_; }
  std::int64_t operator[](int axis) const { return at_[axis]; }
  void advance() {
    for (int axis = 2; axis >= 0; --axis) {
      if (++at_[axis] < axes_[axis].places) return;
      at_[axis] = 0;
    }
    ++image_;
  }

 private:
  const SlidingAxes& axes_;
  std::array<std::int64_t, 3> at_ = {};
  std::int64_t image_ = 0;
};

/// The windows that are the columns of one block of patches: the same run of places in each of some
/// images. With several images, that run is all of their places.
struct Columns {
  std::int64_t image;
  std::int64_t images;
  std::int64_t place;
  std::int64_t places;

  std::int64_t count() const { return images * places; }
};

/// The range of a plane's elements within which those windows lie.
std::array<std::int64_t, 2> elements_read(const SlidingAxes& axes, const Columns& columns);

/// Cuts the windows of a batch into blocks of about equal size. Small images share a block, so that
/// they fill its vectors.
class ColumnBlocks {
 public:
  ColumnBlocks() = default;
  /// A block has about `most` columns at most. One that is a part of an image starts at a multiple
  /// of `step`. `image_pitch` is the number of elements in an image of the input.
  ColumnBlocks(std::int64_t batch, std::int64_t places, std::int64_t image_pitch, std::int64_t most,
               std::int64_t step);

  std::int64_t count() const { return ceil_divide(batch_, images_) * parts_; }
  std::int64_t widest() const;
  bool joins_images() const { return images_ > 1; }
  Columns operator[](std::int64_t number) const;

 private:
  std::int64_t batch_ = 0;
  std::int64_t places_ = 0;
  std::int64_t step_ = 1;
  std::int64_t images_ = 1;
  std::int64_t parts_ = 1;
};

inline std::size_t origins_bytes(std::int64_t columns) {
  return 4 * sizeof(std::int32_t) * static_cast<std::size_t>(columns);
}

/// Writes the origins of these windows to `memory`, and pads them to `padded` with windows that lie
/// nowhere.
WindowOrigins find_origins(const SlidingAxes& axes, const Columns& columns, std::int64_t padded,
                           std::int64_t image_pitch, std::byte* memory);

}  // namespace muricea::cpu
