// The layers of convolutional networks as plain f64 loops, for one item of a batch.
#pragma once

#include <muricea/muricea.h>

#include <array>
#include <cstdint>
#include <vector>

namespace bench::reference {

/// [channels, depth, height, width], or a weight with its first two axes joined. A picture has a
/// depth of 1.
struct Image {
  /// The last item of a batch.
  static Image last_of(const muricea::Tensor& batch);
  static Image of_weight(const muricea::Tensor& weight);

  std::int64_t channels;
  std::array<std::int64_t, 3> sizes;
  std::vector<double> values = std::vector<double>(channels * volume());

  std::int64_t volume() const { return sizes[0] * sizes[1] * sizes[2]; }
};

/// Pads each axis by half the kernel. It is depthwise if the weight has one plane for each channel
/// and `outputs` is that number.
Image convolved(const Image& x, const Image& weight, std::int64_t outputs, std::int64_t stride = 1);
/// The transposed convolution whose kernel and stride are 2 along all three axes.
Image doubled(const Image& x, const Image& weight);
/// The maxima of windows with a stride of 2, of which one of size 3 is padded.
Image pooled(const Image& x, std::int64_t size);

/// Adds the bias, and clamps the sums.
Image biased(Image x, const std::vector<double>& bias, double least, double most);

}  // namespace bench::reference
