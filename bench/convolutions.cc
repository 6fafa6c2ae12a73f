// Times single convolutions of f16 images on a GPU, and prints a line of JSON for each. Give those
// lines to convolutions.py, which times cuDNN on the same layers.
//
// The images have their channels last, as they would inside a network. A run has several layers,
// each with the first results of the one before as its bias, so that they cannot overlap.
#include <muricea/muricea.h>

#include <cstdio>
#include <exception>
#include <vector>

#include "muricea/bench/timing.h"
#include "muricea/bench/workloads/vision/layer_shapes.h"

namespace {

namespace mu = muricea;
namespace nn = muricea::nn;

constexpr int kLayersInARun = 10;

double microseconds_of(const bench::LayerShape& layer) {
  const mu::Random random(0);
  mu::Shape images = {layer.batch};
  mu::Shape filters = {layer.outputs, layer.inputs / layer.groups};
  for (int axis = 0; axis < layer.rank; ++axis) {
    images.push_back(layer.side);
    filters.push_back(layer.kernel);
  }
  images.push_back(layer.inputs);
  const auto convolve = std::array{nn::conv1d, nn::conv2d, nn::conv3d}[layer.rank - 1];
  const nn::ConvOptions options = {.stride = layer.stride,
                                   .padding = layer.padding(),
                                   .dilation = layer.dilation,
                                   .groups = layer.groups};
  const mu::Options on_the_gpu = {.placement = mu::Placement::require_cuda};
  const auto drawn = [&](const mu::Shape& shape) {
    return mu::eval(mu::normal(random, shape, mu::f16) * 0.1, on_the_gpu);
  };

  // Layers that shared their input would share any copy of it.
  std::vector<mu::Expr> inputs;
  inputs.reserve(kLayersInARun);
  mu::Expr y = mu::zeros(layer.outputs, mu::f16);
  for (int i = 0; i < kLayersInARun; ++i) {
    const mu::Expr x = inputs.emplace_back(mu::input("x" + std::to_string(i), mu::f16, images));
    const mu::Expr bias = mu::slice(mu::reshape(y, -1), 0, 0, layer.outputs);
    y = convolve(mu::moveaxis(x, -1, 1), mu::Variable(drawn(filters)), bias, options);
    y = mu::moveaxis(y, 1, -1);
  }
  const mu::Machine machine(mu::Graph(inputs, {y}), on_the_gpu);
  const std::vector<mu::Tensor> arguments(kLayersInARun, drawn(images));
  const std::vector<mu::Tensor> results = machine.run(arguments);
  const double ms = bench::steady_ms([&] { machine.run_into(arguments, results); },
                                     [&] { results[0].wait(); }, 5);
  return 1000 * ms / kLayersInARun;
}

}  // namespace

int main() try {
  for (const bench::LayerShape& layer : bench::kLayerShapes) {
    std::printf(R"({"network": "%s", "batch": %ld, "inputs": %ld, "outputs": %ld, "side": %ld, )"
                R"("kernel": %ld, "stride": %ld, "dilation": %ld, "groups": %ld, "rank": %d, )"
                R"("padding": %ld, "us": %.2f})"
                "\n",
                layer.network, layer.batch, layer.inputs, layer.outputs, layer.side, layer.kernel,
                layer.stride, layer.dilation, layer.groups, layer.rank, layer.padding(),
                microseconds_of(layer));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
