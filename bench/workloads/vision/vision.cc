#include "muricea/bench/workloads/vision/vision.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "muricea/bench/workloads/data.h"
#include "muricea/bench/workloads/science.h"
#include "muricea/bench/workloads/vision/reference_resnet.h"
#include "muricea/models/resnet.h"

namespace bench {
namespace {

namespace mu = muricea;
namespace nn = muricea::nn;
using reference::Image;

mu::DType dtype_for(int shrink) { return shrink == kShrinkOnCpu ? mu::f32 : mu::f16; }

// Compares the last item of a batch, by the norm of its error.
void check_last_item(const mu::Tensor& result, const std::vector<double>& expected) {
  const auto found = mu::eval(mu::slice(result, 0, -1, INT64_MAX)).to_vector<double>();
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors += std::pow(found.at(i) - expected[i], 2);
    squares += std::pow(expected[i], 2);
  }
  require_small("the result", std::sqrt(errors / squares), result.dtype() == mu::f32 ? 1e-5 : 5e-3);
}

// The default weights would make the signal fade, so that the check would see only the last biases.
// The last norm of a block is damped, as is usual for training.
void draw_lively_weights(const nn::Module& module) {
  for (const mu::Variable& each : module.parameters()) {
    const mu::Shape& shape = each.shape();
    if (shape.rank() > 2) each.assign(mu::eval(nn::he_normal(module.rng(), shape, each.dtype())));
    if (each.name().ends_with("bn3.weight"))
      each.assign(mu::eval(mu::full(shape, 0.125, each.dtype())));
  }
}

mu::Tensor drawn_images(const mu::Expr& like) {
  return mu::eval(mu::normal(mu::Random(1), like.shape(), like.dtype()));
}

models::ResNetSizes resnet_sizes(int shrink) {
  return shrink == kShrinkWhenSmall ? models::ResNetSizes{8, {2, 1, 1, 1}, 10}
                                    : models::ResNetSizes{};
}

mu::Expr pictures(int shrink, std::int64_t batch, mu::DType dtype) {
  const std::int64_t side = pick(shrink, 224, 224, 96);
  return mu::input("images", dtype, {batch, 3, side, side});
}

Job resnet_job(int shrink, std::int64_t batch) {
  const nn::Module module(mu::Random(0), dtype_for(shrink));
  const models::ResNet net(module, resnet_sizes(shrink));
  draw_lively_weights(module);
  const mu::Expr x = pictures(shrink, batch, module.dtype());
  const mu::Tensor images = drawn_images(x);
  nn::Context context;
  return {mu::Graph({x}, {net(x, context)}), {images}, [=](const std::vector<mu::Tensor>& results) {
            const reference::ResNet exact(module, nn::Mode::evaluation);
            check_last_item(results[0], exact.logits(Image::last_of(images)));
          }};
}

// After the first step, the momentum is the gradient. Moving the parameters slightly along it has
// to change the reference's loss by the predicted amount, and each has to have moved by SGD's rule.
void check_resnet_step(reference::ResNet net, const nn::SGD& sgd, double rate, const Image& picture,
                       double loss) {
  constexpr double kNudge = 1e-8;
  const auto loss_of = [&picture](const reference::ResNet& each) {
    const std::vector<double> logits = each.logits(picture);
    double odds = 0;
    for (const double logit : logits) odds += std::exp(logit - logits[0]);
    return std::log(odds);
  };
  const double exact = loss_of(net);
  const std::vector<mu::Variable> state = sgd.state();
  double predicted = 0;
  for (const mu::Variable& parameter : sgd.parameters()) {
    const std::string name = "optimizer." + parameter.name() + ".momentum_buffer";
    const auto g = std::ranges::find(state, name, &mu::Variable::name)->value().to_vector<double>();
    const auto after = parameter.value().to_vector<double>();
    std::vector<double>& values = net.variables.at(parameter.name()).values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      require_small(name, after[i] - values[i] + rate * g[i], 1e-6);
      values[i] += kNudge * g[i];
      predicted += kNudge * g[i] * g[i];
    }
  }
  require_small("the loss", loss - exact, 3e-2);
  require_small("the gradient", (loss_of(net) - exact) / predicted - 1, 0.1);
}

Job resnet_step_job(int shrink) {
  constexpr double kRate = 0.01;
  const nn::Module module{mu::Random(0)};
  const models::ResNetSizes sizes = resnet_sizes(shrink);
  const models::ResNet net(module, sizes);
  draw_lively_weights(module);
  const std::int64_t batch = pick(shrink, 64, 4, 2);
  const mu::Expr x = pictures(shrink, batch, mu::bf16);
  const mu::Expr labels = mu::input("labels", mu::i64, {batch});
  nn::Context context(nn::Mode::training);
  const mu::Expr loss = nn::cross_entropy(mu::cast(net(x, context), mu::f32), labels);
  const nn::SGD sgd(module.parameters(), {.learning_rate = kRate, .momentum = 0.9});

  // The checked batch repeats one picture of class 0, so the reference has only that to compute.
  const mu::Tensor images = drawn_images(x);
  const mu::Tensor alike = mu::eval(mu::broadcast_to(mu::slice(images, 0, -1, batch), x.shape()));
  const reference::ResNet before(module, nn::Mode::training);
  return {.graph = mu::Graph({x, labels}, {loss}, sgd.minimize(loss)),
          .inputs = {images, mu::eval(mu::cast(hashed_indices(batch, 1, sizes.classes), mu::i64))},
          .check =
              [=](const std::vector<mu::Tensor>& results) {
                check_resnet_step(before, sgd, kRate, Image::last_of(images),
                                  results[0].item<double>());
              },
          .checked_inputs = {alike, mu::eval(mu::zeros({batch}, mu::i64))}};
}

// A layer of the reference, with its activation.
Image through(const nn::ConvParameters& layer, const Image& x, double least,
              double most = HUGE_VAL) {
  const auto bias = layer.bias.value().value().to_vector<double>();
  return biased(convolved(x, Image::of_weight(layer.weight.value()), std::ssize(bias)), bias, least,
                most);
}

Job mobilenet_job(int shrink) {
  const std::int64_t channels = pick(shrink, 128, 128, 8);
  const std::int64_t side = pick(shrink, 56, 56, 12);
  const nn::Module module(mu::Random(0), dtype_for(shrink));
  const nn::Conv2d depth(module / "depth", channels, channels, 3,
                         {.padding = 1, .groups = channels});
  const nn::Conv2d point(module / "point", channels, channels, 1);
  const mu::Expr x = mu::input("x", module.dtype(), {pick(shrink, 32, 2, 2), channels, side, side});
  const mu::Tensor images = drawn_images(x);
  return {mu::Graph({x}, {mu::clip(point(mu::clip(depth(x), 0, 6)), 0, 6)}),
          {images},
          [=](const std::vector<mu::Tensor>& results) {
            check_last_item(
                results[0],
                through(point, through(depth, Image::last_of(images), 0, 6), 0, 6).values);
          }};
}

// Two 3 × 3 × 3 convolutions, each with a relu.
struct ConvolutionPair {
  ConvolutionPair(const nn::Module& module, std::int64_t inputs, std::int64_t outputs)
      : first(module / "first", inputs, outputs, 3, {.padding = 1}),
        second(module / "second", outputs, outputs, 3, {.padding = 1}) {}

  mu::Expr operator()(const mu::Expr& x) const { return mu::relu(second(mu::relu(first(x)))); }
  Image operator()(const Image& x) const { return through(second, through(first, x, 0), 0); }

  nn::Conv3d first;
  nn::Conv3d second;
};

// The other steps of a U-Net, on both sides.
mu::Expr halved(const mu::Expr& x) { return nn::max_pool3d(x, 2); }
Image halved(const Image& x) { return pooled(x, 2); }

mu::Expr joined(const mu::Expr& skip, const nn::ConvTranspose3d& up, const mu::Expr& x) {
  return mu::concat({skip, up(x)}, 1);
}
Image joined(Image skip, const nn::ConvTranspose3d& up, const Image& x) {
  const Image y = biased(doubled(x, Image::of_weight(up.weight.value())),
                         up.bias.value().value().to_vector<double>(), -HUGE_VAL, HUGE_VAL);
  skip.channels += y.channels;
  skip.values.insert(skip.values.end(), y.values.begin(), y.values.end());
  return skip;
}

Job unet_job(int shrink) {
  const std::int64_t width = pick(shrink, 16, 16, 4);
  const std::int64_t side = pick(shrink, 64, 32, 8);
  const nn::Module module(mu::Random(0), dtype_for(shrink));
  const ConvolutionPair down1(module / "down1", 1, width);
  const ConvolutionPair down2(module / "down2", width, 2 * width);
  const ConvolutionPair bottom(module / "bottom", 2 * width, 4 * width);
  const nn::ConvTranspose3d grow2(module / "grow2", 4 * width, 2 * width, 2, {.stride = 2});
  const ConvolutionPair up2(module / "up2", 4 * width, 2 * width);
  const nn::ConvTranspose3d grow1(module / "grow1", 2 * width, width, 2, {.stride = 2});
  const ConvolutionPair up1(module / "up1", 2 * width, width);
  const nn::Conv3d head(module / "head", width, 2, 1);
  draw_lively_weights(module);
  const auto features = [=](const auto& volume) {
    const auto fine = down1(volume);
    const auto coarse = down2(halved(fine));
    return up1(joined(fine, grow1, up2(joined(coarse, grow2, bottom(halved(coarse))))));
  };
  const mu::Expr x = mu::input("x", module.dtype(), {pick(shrink, 2, 1, 2), 1, side, side, side});
  const mu::Tensor volumes = drawn_images(x);
  return {
      mu::Graph({x}, {head(features(x))}), {volumes}, [=](const std::vector<mu::Tensor>& results) {
        check_last_item(results[0],
                        through(head, features(Image::last_of(volumes)), -HUGE_VAL).values);
      }};
}

}  // namespace

std::vector<Workload> vision_networks() {
  return {{"resnet50_b1", [](int shrink) { return resnet_job(shrink, 1); }},
          {"resnet50_b32", [](int shrink) { return resnet_job(shrink, pick(shrink, 32, 8, 2)); }},
          {"mobilenet_block", mobilenet_job},
          {"resnet50_step", resnet_step_job},
          {"unet3d", unet_job}};
}

}  // namespace bench
