#include "muricea/tests/support/convolutions.h"

#include <array>
#include <sstream>
#include <vector>

namespace reference {
namespace {

Sizes with_spatial_axes(std::int64_t first, std::int64_t second, const Sizes& spatial) {
  Sizes shape = {first, second};
  shape.insert(shape.end(), spatial.begin(), spatial.end());
  return shape;
}

// The element of a plane of x that a tap meets at a place, or -1 in the padding.
std::int64_t element_met(const Convolution& c, const Sizes& places, std::int64_t place,
                         std::int64_t tap) {
  std::int64_t element = 0;
  std::int64_t pitch = 1;
  for (std::size_t i = places.size(); i-- > 0;) {
    const std::int64_t at =
        place % places[i] * c.stride[i] + tap % c.kernel[i] * c.dilation[i] - c.before[i];
    if (at < 0 || at >= c.lengths[i]) return -1;
    element += at * pitch;
    pitch *= c.lengths[i];
    place /= places[i];
    tap /= c.kernel[i];
  }
  return element;
}

// Calls `visit` with the positions in x, w and y of each product. That in x is -1 in the padding.
template <class Visit>
void for_each_product(const Convolution& c, const Visit& visit) {
  const Sizes y = c.output_shape();
  const Sizes places(y.begin() + 2, y.end());
  const std::int64_t area = count(c.lengths);
  const std::int64_t taps = count(c.kernel);
  const std::int64_t points = count(places);
  const std::int64_t width = c.channels / c.groups;
  for (std::int64_t pair = 0; pair < points * taps; ++pair) {
    const std::int64_t element = element_met(c, places, pair / taps, pair % taps);
    for (std::int64_t plane = 0; plane < c.batch * c.outputs; ++plane) {
      const std::int64_t output = plane % c.outputs;
      const std::int64_t first =
          plane / c.outputs * c.channels + output / (c.outputs / c.groups) * width;
      for (std::int64_t i = 0; i < width; ++i) {
        visit(element < 0 ? -1 : (first + i) * area + element,
              (output * width + i) * taps + pair % taps, plane * points + pair / taps);
      }
    }
  }
}

auto padded_value(const Array& x, std::int64_t position) {
  return position < 0 ? Values::value_type(0) : x.values[position];
}

Array all_zeros(DType dtype, const Sizes& shape) { return {dtype, shape, Values(count(shape))}; }

Array with_integers_wrapped(const Array& sums) {
  return map(sums.dtype, {sums}, [](const Values& x) { return x[0]; });
}

}  // namespace

Sizes Convolution::input_shape() const { return with_spatial_axes(batch, channels, lengths); }

Sizes Convolution::weight_shape() const {
  return with_spatial_axes(outputs, channels / groups, kernel);
}

Sizes Convolution::output_shape() const {
  Sizes places = lengths;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::int64_t span = (kernel[i] - 1) * dilation[i] + 1;
    places[i] = (lengths[i] + before[i] + after[i] - span) / stride[i] + 1;
  }
  return with_spatial_axes(batch, outputs, places);
}

Array Convolution::output(const Array& x, const Array& w) const {
  Array y = all_zeros(x.dtype, output_shape());
  for_each_product(
      *this, [&](auto i, auto j, auto k) { y.values[k] += padded_value(x, i) * w.values[j]; });
  return with_integers_wrapped(y);
}

Array Convolution::input_gradient(const Array& w, const Array& y) const {
  Array x = all_zeros(w.dtype, input_shape());
  for_each_product(*this, [&](auto i, auto j, auto k) {
    if (i >= 0) x.values[i] += w.values[j] * y.values[k];
  });
  return with_integers_wrapped(x);
}

Array Convolution::weight_gradient(const Array& x, const Array& y) const {
  Array w = all_zeros(x.dtype, weight_shape());
  for_each_product(
      *this, [&](auto i, auto j, auto k) { w.values[j] += padded_value(x, i) * y.values[k]; });
  return w;
}

}  // namespace reference

namespace muricea::test {
namespace {

nn::ConvOptions options_of(const reference::Convolution& c) {
  nn::ConvOptions options = {
      .stride = c.stride, .padding = c.before, .dilation = c.dilation, .groups = c.groups};
  options.padding.after = c.after;
  return options;
}

}  // namespace

Expr convolved(const reference::Convolution& c, const Expr& x, const Expr& w) {
  constexpr std::array kByRank = {nn::conv1d, nn::conv2d, nn::conv3d};
  return kByRank.at(c.lengths.size() - 1)(x, w, std::nullopt, options_of(c));
}

Expr convolved_back(const reference::Convolution& c, const Expr& y, const Expr& w) {
  constexpr std::array kByRank = {nn::conv_transpose1d, nn::conv_transpose2d, nn::conv_transpose3d};
  nn::ConvOptions options = options_of(c);
  options.output_padding = {};
  for (std::size_t i = 0; i < c.lengths.size(); ++i) {
    const std::int64_t span = (c.kernel[i] - 1) * c.dilation[i] + 1;
    options.output_padding.push_back((c.lengths[i] + c.before[i] + c.after[i] - span) %
                                     c.stride[i]);
  }
  return kByRank.at(c.lengths.size() - 1)(y, w, std::nullopt, options);
}

std::string describe(const reference::Convolution& c) {
  std::ostringstream text;
  text << "x " << Shape(c.input_shape()) << ", w " << Shape(c.weight_shape()) << ", stride "
       << Shape(c.stride) << ", dilation " << Shape(c.dilation) << ", padding " << Shape(c.before)
       << " and " << Shape(c.after);
  return text.str();
}

}  // namespace muricea::test
