#include "muricea/backends/cpu/convolution/exact_gradient.h"

#include <cmath>
#include <optional>

#include "muricea/core/scalar.h"

namespace muricea::cpu {
namespace {

// The place in a plane of y from which this tap meets that position in a plane of x.
std::optional<std::int64_t> place_in_plane(const SlidingAxes& axes, std::int64_t position,
                                           std::int64_t tap) {
  std::int64_t place = 0;
  std::int64_t pitch = 1;
  for (int i = 2; i >= 0; --i) {
    const SlidingAxis& axis = axes[i];
    const auto along = place_meeting(axis, position % axis.length, tap % axis.taps);
    if (!along) return std::nullopt;
    place += *along * pitch;
    pitch *= axis.places;
    position /= axis.length;
    tap /= axis.taps;
  }
  return place;
}

}  // namespace

void ExactInputGradient::mend(std::byte* sum, std::int64_t image, std::int64_t channel,
                              std::int64_t position) const {
  const auto replace = [&]<class T>(T* value) {
    if (std::isnan(*value)) *value = static_cast<T>(at(image, channel, position));
  };
  convolution_.dtype == f64 ? replace(reinterpret_cast<double*>(sum))
                            : replace(reinterpret_cast<float*>(sum));
}

double ExactInputGradient::at(std::int64_t image, std::int64_t channel,
                              std::int64_t position) const {
  const Convolution& c = convolution_;
  const std::int64_t inputs = c.channels / c.groups;
  const std::int64_t outputs = c.outputs / c.groups;
  const std::int64_t taps = c.kernel.count();
  const std::int64_t places = c.places.count();
  const auto read = [&c](const std::byte* array, std::int64_t index) {
    return Scalar(c.dtype, array + byte_size(c.dtype, index)).as<double>();
  };
  // A NaN is final. Stopping there keeps a model whose weights have all diverged quick.
  double sum = 0;
  for (std::int64_t tap = 0; tap < taps && !std::isnan(sum); ++tap) {
    const std::optional<std::int64_t> place = place_in_plane(axes_, position, tap);
    for (std::int64_t i = 0; place && i < outputs && !std::isnan(sum); ++i) {
      const std::int64_t output = channel / inputs * outputs + i;
      const std::int64_t weight = c.has_transposed_filters
                                      ? (channel * taps + tap) * outputs + i
                                      : (output * inputs + channel % inputs) * taps + tap;
      sum += read(w_, weight) * read(y_, (image * c.outputs + output) * places + *place);
    }
  }
  return sum;
}

}  // namespace muricea::cpu
