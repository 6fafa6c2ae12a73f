#include "muricea/backends/cpu/convolution/geometry.h"

#include <algorithm>
#include <utility>

namespace muricea::cpu {

SlidingAxes sliding_axes(const Convolution& c) {
  SlidingAxes axes;
  int count = 0;
  for (int i = 0; i < c.lengths.rank(); ++i) {
    if (std::max({c.lengths[i], c.places[i], c.kernel[i], c.before[i] + 1}) == 1) continue;
    axes[count++] = {c.lengths[i], c.places[i],   c.kernel[i],
                     c.stride[i],  c.dilation[i], c.before[i]};
  }
  if (count == 2) std::swap(axes[1], axes[2]);
  return axes;
}

SlidingAxes depthwise_axes(const Convolution& convolution) {
  SlidingAxes axes = sliding_axes(convolution);
  if (convolution.pass != Convolution::Pass::input_gradient) return axes;
  for (SlidingAxis& axis : axes) {
    std::swap(axis.length, axis.places);
    axis.stride = 1;
    axis.before = (axis.taps - 1) * axis.dilation - axis.before;
  }
  return axes;
}

PlaceWalk::PlaceWalk(const SlidingAxes& axes, std::int64_t place) : axes_(axes) {
  for (int axis = 2; axis >= 0; place /= axes[axis--].places) at_[axis] = place % axes[axis].places;
}

std::array<std::int64_t, 2> elements_read(const SlidingAxes& axes, const Columns& columns) {
  const auto element = [&axes](std::int64_t place, bool of_last_tap) {
    const PlaceWalk walk(axes, place);
    std::int64_t offset = 0;
    for (int i = 0; i < 3; ++i) {
      const SlidingAxis& axis = axes[i];
      offset = offset * axis.length + walk[i] * axis.stride - axis.before +
               (of_last_tap ? (axis.taps - 1) * axis.dilation : 0);
    }
    return std::clamp<std::int64_t>(offset, 0, product(axes, &SlidingAxis::length) - 1);
  };
  return {element(columns.place, false), element(columns.place + columns.places - 1, true) + 1};
}

ColumnBlocks::ColumnBlocks(std::int64_t batch, std::int64_t places, std::int64_t image_pitch,
                           std::int64_t most, std::int64_t step)
    : batch_(batch), places_(places), step_(step) {
  // Larger images waste little of their last vector, and are not worth parting again afterwards.
  const bool is_small = places <= 8 * step;
  const std::int64_t fitting =
      is_small ? std::min(most / places, kFarthestOffset / image_pitch) : 1;
  images_ = ceil_divide(batch, ceil_divide(batch, std::max<std::int64_t>(fitting, 1)));
  parts_ = std::min(ceil_divide(places, most), ceil_divide(places, step));
}

std::int64_t ColumnBlocks::widest() const {
  return images_ * std::min(places_, ceil_divide(ceil_divide(places_, step_), parts_) * step_);
}

Columns ColumnBlocks::operator[](std::int64_t number) const {
  const auto start_of = [this](std::int64_t part) {
    return std::min(places_, ceil_divide(places_, step_) * part / parts_ * step_);
  };
  const std::int64_t image = number / parts_ * images_;
  const std::int64_t place = start_of(number % parts_);
  return {image, std::min(images_, batch_ - image), place, start_of(number % parts_ + 1) - place};
}

WindowOrigins find_origins(const SlidingAxes& axes, const Columns& columns, std::int64_t padded,
                           std::int64_t image_pitch, std::byte* memory) {
  auto* lists = reinterpret_cast<std::int32_t*>(memory);
  const WindowOrigins origins = {{lists, lists + padded, lists + 2 * padded}, lists + 3 * padded};
  PlaceWalk walk(axes, columns.place);
  for (std::int64_t i = 0; i < columns.count(); ++i, walk.advance()) {
    std::int64_t offset = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t at = walk[axis] * axes[axis].stride - axes[axis].before;
      origins.coordinates[axis][i] = static_cast<std::int32_t>(at);
      offset = offset * axes[axis].length + at;
    }
    origins.offsets[i] = static_cast<std::int32_t>(offset + walk.image() * image_pitch);
  }
  // Consecutive offsets keep the last vector one load.
  for (std::int64_t i = columns.count(); i < padded; ++i) {
    for (std::int32_t* list : origins.coordinates) list[i] = WindowOrigins::kNowhere;
    origins.offsets[i] = origins.offsets[i - 1] + 1;
  }
  return origins;
}

}  // namespace muricea::cpu
