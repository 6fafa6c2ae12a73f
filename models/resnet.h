// ResNet-50, with the parameter names of torchvision and timm.
#pragma once

#include <muricea/muricea.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace models {

struct ResNetSizes {
  /// The channels of the stem. Each stage has twice those of the one before.
  std::int64_t width = 64;
  std::vector<std::int64_t> blocks = {3, 4, 6, 3};
  std::int64_t classes = 1000;
};

class ResNet {
 public:
  /// Makes a network with random weights.
  explicit ResNet(const muricea::nn::Module& module, const ResNetSizes& sizes = {});

  /// Maps images [batch, 3, height, width] to logits. The weights are cast to the images' dtype.
  muricea::Expr operator()(const muricea::Expr& images, muricea::nn::Context& context) const;

 private:
  // A convolution and its batch norm.
  struct Unit {
    Unit(const muricea::nn::Module& conv_module, const muricea::nn::Module& norm_module,
         std::int64_t inputs, std::int64_t outputs, std::int64_t kernel, std::int64_t stride = 1);
    muricea::Expr operator()(const muricea::Expr& x, muricea::nn::Context& context) const;

    muricea::nn::Conv2d conv;
    muricea::nn::BatchNorm norm;
  };

  struct Bottleneck {
    Unit narrow;
    Unit mix;
    Unit widen;
    std::optional<Unit> downsample = {};
  };

  Unit stem_;
  std::vector<Bottleneck> blocks_;
  muricea::nn::Linear classifier_;
};

}  // namespace models
