#include "muricea/tests/support/convolutions.h"

#include <array>
#include <sstream>
#include <vector>
#include "muricea/tests/support/fake_gpu.h"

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

Graph with_gradients(const reference::Convolution& c, DType dtype, bool channels_last) {
  std::vector<Expr> inputs = {input("x", dtype, c.input_shape()),
                              input("w", dtype, c.weight_shape()),
                              input("g", dtype, c.output_shape())};
  std::vector<Expr> in = inputs;
  for (const int i : {0, 2}) {
    if (!channels_last) break;
    inputs[i] = input(i == 0 ? "x" : "g", dtype, moveaxis(in[i], 1, -1).shape());
    in[i] = moveaxis(inputs[i], -1, 1);
  }
  const Expr y = convolved(c, in[0], in[1]);
  const std::vector<Expr> gradients = vjp({y}, {in[0], in[1]}, {in[2]});
  return Graph(inputs, {y, gradients[0], gradients[1], convolved_back(c, in[2], in[1])});
}

Machine on_an_old_card(const Graph& graph) {
  const auto gpu = std::make_shared<FakeGpu>();
  gpu->guesses_convolutions = true;
  return machine_with(gpu, graph, {.placement = Placement::require_cuda});
}

const std::vector<GpuLayer>& gpu_layers() {
  static const std::vector<GpuLayer> all = {
      {{9, 320, 384, 1, {31, 34}, {3, 4}, {1, 1}, {2, 1}, {1, 0}, {2, 3}},
       bf16,
       {"TMA", "TMA", "TMA"}},
      {{6, 512, 1024, 2, {11, 10, 13}, {3, 2, 3}, {2, 1, 1}, {1, 1, 1}, {1, 0, 1}, {1, 1, 0}},
       f16,
       {"TMA", "TMA", "wgmma"}},
      {{2, 3080, 264, 1, {3001}, {1}, {1}, {1}, {0}, {0}}, bf16, {"TMA", "wgmma", "parts"}},
      {{1, 200, 72, 1, {9, 7}, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}},
       f16,
       {"4 parts", "wgmma", "wgmma"}},
      {{4, 3, 64, 1, {61, 70}, {7, 7}, {2, 2}, {1, 1}, {3, 3}, {3, 3}},
       bf16,
       {"wgmma", "mma", "parts"}},
      {{2, 128, 128, 32, {20, 21}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
       bf16,
       {"x 64", "x 64", "x 64"}},
      {{3, 4, 70, 1, {30, 33}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
       f32,
       {"plain", "mma", "parts"}},
      {{2, 24, 24, 24, {30, 33}, {7, 7}, {2, 2}, {1, 1}, {3, 3}, {3, 3}},
       bf16,
       {"depthwise", "depthwise", "depthwise"}}};
  return all;
}

}  // namespace muricea::test
