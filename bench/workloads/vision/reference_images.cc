#include "muricea/bench/workloads/vision/reference_images.h"

#include <algorithm>
#include <cmath>

#include "muricea/bench/in_parallel.h"

namespace bench::reference {
namespace {

using Index = std::int64_t;
using Point = std::array<Index, 3>;

Point spatial_sizes(const muricea::Shape& shape) {
  return {shape.rank() == 5 ? shape[2] : 1, shape[-2], shape[-1]};
}

Point point_at(Index position, const Point& sizes) {
  return {position / sizes[2] / sizes[1], position / sizes[2] % sizes[1], position % sizes[2]};
}

// Calls `combine(result, element)` for each result whose window has an element of x at `offset`.
template <class Combine>
void sweep_tap(const double* x, const Point& sizes, double* y, const Point& places, Index stride,
               const Point& offset, const Combine& combine) {
  const Index begin = offset[2] < 0 ? (stride - 1 - offset[2]) / stride : 0;
  const Index end = std::min(places[2], (sizes[2] - offset[2] + stride - 1) / stride);
  for (Index i = 0; i < places[0]; ++i) {
    for (Index j = 0; j < places[1]; ++j) {
      const Index plane = i * stride + offset[0];
      const Index row = j * stride + offset[1];
      if (plane < 0 || plane >= sizes[0] || row < 0 || row >= sizes[1]) continue;
      for (Index k = begin; k < end; ++k) {
        combine(y[(i * places[1] + j) * places[2] + k],
                x[(plane * sizes[1] + row) * sizes[2] + k * stride + offset[2]]);
      }
    }
  }
}

Point strided(Point sizes, Index stride) {
  for (Index& size : sizes) size = (size + stride - 1) / stride;
  return sizes;
}

Point offset_of(Index tap, const Point& kernel) {
  Point offset = point_at(tap, kernel);
  for (std::size_t i = 0; i < 3; ++i) offset[i] -= (kernel[i] - 1) / 2;
  return offset;
}

}  // namespace

Image Image::last_of(const muricea::Tensor& batch) {
  const muricea::Tensor last = muricea::eval(muricea::slice(batch, 0, -1, INT64_MAX));
  return {batch.shape()[1], spatial_sizes(batch.shape()), last.to_vector<double>()};
}

Image Image::of_weight(const muricea::Tensor& weight) {
  const muricea::Shape& shape = weight.shape();
  return {shape[0] * shape[1], spatial_sizes(shape), weight.to_vector<double>()};
}

Image convolved(const Image& x, const Image& weight, Index outputs, Index stride) {
  Image y = {outputs, strided(x.sizes, stride)};
  const Index inputs = weight.channels / outputs;
  in_parallel(outputs, [&](Index output) {
    for (Index term = 0; term < inputs * weight.volume(); ++term) {
      const Index channel = inputs < x.channels ? output : term / weight.volume();
      const double factor = weight.values[output * inputs * weight.volume() + term];
      sweep_tap(&x.values[channel * x.volume()], x.sizes, &y.values[output * y.volume()], y.sizes,
                stride, offset_of(term % weight.volume(), weight.sizes),
                [factor](double& sum, double value) { sum += factor * value; });
    }
  });
  return y;
}

Image doubled(const Image& x, const Image& weight) {
  Image y = {weight.channels / x.channels, {2 * x.sizes[0], 2 * x.sizes[1], 2 * x.sizes[2]}};
  in_parallel(std::ssize(y.values), [&](Index at) {
    const auto [i, j, k] = point_at(at % y.volume(), y.sizes);
    const Index source = (i / 2 * x.sizes[1] + j / 2) * x.sizes[2] + k / 2;
    const Index tap = i % 2 * 4 + j % 2 * 2 + k % 2;
    for (Index channel = 0; channel < x.channels; ++channel) {
      y.values[at] += x.values[channel * x.volume() + source] *
                      weight.values[(channel * y.channels + at / y.volume()) * 8 + tap];
    }
  });
  return y;
}

Image pooled(const Image& x, Index size) {
  Image y = {x.channels, strided(x.sizes, 2)};
  std::ranges::fill(y.values, -HUGE_VAL);
  for (Index channel = 0; channel < x.channels; ++channel) {
    for (Index tap = 0; tap < size * size * size; ++tap) {
      sweep_tap(&x.values[channel * x.volume()], x.sizes, &y.values[channel * y.volume()], y.sizes,
                2, offset_of(tap, {size, size, size}),
                [](double& most, double value) { most = std::max(most, value); });
    }
  }
  return y;
}

Image biased(Image x, const std::vector<double>& bias, double least, double most) {
  for (Index i = 0; i < std::ssize(x.values); ++i)
    x.values[i] = std::clamp(x.values[i] + bias[i / x.volume()], least, most);
  return x;
}

}  // namespace bench::reference
