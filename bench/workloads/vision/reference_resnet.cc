#include "muricea/bench/workloads/vision/reference_resnet.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

namespace bench::reference {
namespace {

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

Image rectified(Image x) {
  for (double& value : x.values) value = std::max(value, 0.0);
  return x;
}

Image normalised_convolution(const ResNet& net, const Image& x, const std::string& conv,
                             const std::string& norm, std::int64_t stride = 1) {
  const auto field = [&](const char* name) -> auto& {
    return net.variables.at(norm + name).values;
  };
  Image y = convolved(x, net.variables.at(conv + ".weight"), std::ssize(field(".bias")), stride);
  for (std::int64_t i = 0; i < y.channels; ++i) {
    const std::span plane(&y.values[i * y.volume()], y.volume());
    const bool trains = net.mode == muricea::nn::Mode::training;
    const double mean = trains ? mean_of(plane) : field(".running_mean")[i];
    for (double& value : plane) value -= mean;
    const double squares = std::inner_product(plane.begin(), plane.end(), plane.begin(), 0.0);
    const double variance =
        trains ? squares / static_cast<double>(y.volume()) : field(".running_var")[i];
    const double scale = field(".weight")[i] / std::sqrt(variance + 1e-5);
    const double bias = field(".bias")[i];
    for (double& value : plane) value = value * scale + bias;
  }
  return y;
}

Image bottleneck(const ResNet& net, Image x, const std::string& block, std::int64_t stride) {
  const auto unit = [&](const Image& input, const char* number, std::int64_t step) {
    return normalised_convolution(net, input, block + "conv" + number, block + "bn" + number, step);
  };
  const Image y = unit(rectified(unit(rectified(unit(x, "1", 1)), "2", stride)), "3", 1);
  if (y.channels != x.channels)
    x = normalised_convolution(net, x, block + "downsample.0", block + "downsample.1", stride);
  std::ranges::transform(x.values, y.values, x.values.begin(), std::plus());
  return rectified(x);
}

}  // namespace

ResNet::ResNet(const muricea::nn::Module& module, muricea::nn::Mode mode) : mode(mode) {
  for (const muricea::Variable& each : module.variables()) {
    const muricea::Tensor value = each.value();
    variables.emplace(each.name(),
                      value.shape().rank() == 4
                          ? Image::of_weight(value)
                          : Image{value.shape().count(), {1, 1, 1}, value.to_vector<double>()});
  }
}

std::vector<double> ResNet::logits(const Image& picture) const {
  Image x = pooled(rectified(normalised_convolution(*this, picture, "conv1", "bn1", 2)), 3);
  const auto name_of = [](int stage, int block) {
    return "layer" + std::to_string(stage) + "." + std::to_string(block) + ".";
  };
  for (int stage = 1; stage <= 4; ++stage) {
    for (int i = 0; variables.contains(name_of(stage, i) + "conv1.weight"); ++i)
      x = bottleneck(*this, x, name_of(stage, i), stage > 1 && i == 0 ? 2 : 1);
  }
  Image means = {x.channels, {1, 1, 1}};
  for (std::int64_t i = 0; i < x.channels; ++i)
    means.values[i] = mean_of(std::span(&x.values[i * x.volume()], x.volume()));
  const Image& bias = variables.at("fc.bias");
  const Image sums = convolved(means, variables.at("fc.weight"), bias.channels);
  return biased(sums, bias.values, -HUGE_VAL, HUGE_VAL).values;
}

}  // namespace bench::reference
