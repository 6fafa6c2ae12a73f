#include "muricea/models/resnet.h"

#include <numeric>

namespace models {

namespace mu = muricea;
namespace nn = muricea::nn;

ResNet::Unit::Unit(const nn::Module& conv_module, const nn::Module& norm_module,
                   std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
                   std::int64_t stride)
    : conv(conv_module, inputs, outputs, kernel,
           {.stride = stride, .padding = kernel / 2, .bias = false}),
      norm(norm_module, outputs) {}

mu::Expr ResNet::Unit::operator()(const mu::Expr& x, nn::Context& context) const {
  const mu::Expr y = nn::conv2d(x, mu::cast(conv.weight, x.dtype()), {}, conv.options);
  return mu::cast(norm(y, context), x.dtype());
}

ResNet::ResNet(const nn::Module& module, const ResNetSizes& sizes)
    : stem_(module / "conv1", module / "bn1", 3, sizes.width, 7, 2),
      classifier_(module / "fc", 2 * sizes.width << sizes.blocks.size(), sizes.classes) {
  blocks_.reserve(std::reduce(sizes.blocks.begin(), sizes.blocks.end()));
  std::int64_t inputs = sizes.width;
  for (std::size_t stage = 0; stage < sizes.blocks.size(); ++stage) {
    const std::int64_t width = sizes.width << stage;
    for (std::int64_t i = 0; i < sizes.blocks[stage]; ++i, inputs = 4 * width) {
      const nn::Module part = module / ("layer" + std::to_string(stage + 1)) / std::to_string(i);
      const std::int64_t stride = stage > 0 && i == 0 ? 2 : 1;
      blocks_.push_back({{part / "conv1", part / "bn1", inputs, width, 1},
                         {part / "conv2", part / "bn2", width, width, 3, stride},
                         {part / "conv3", part / "bn3", width, 4 * width, 1}});
      if (i > 0) continue;
      blocks_.back().downsample =
          Unit(part / "downsample" / "0", part / "downsample" / "1", inputs, 4 * width, 1, stride);
    }
  }
}

mu::Expr ResNet::operator()(const mu::Expr& images, nn::Context& context) const {
  mu::Expr x = nn::max_pool2d(mu::relu(stem_(images, context)), 3, {.stride = 2, .padding = 1});
  for (const auto& [narrow, mix, widen, downsample] : blocks_) {
    const mu::Expr y = widen(mu::relu(mix(mu::relu(narrow(x, context)), context)), context);
    x = mu::relu(y + (downsample ? (*downsample)(x, context) : x));
  }
  return nn::linear(nn::global_avg_pool(x), mu::cast(classifier_.weight, x.dtype()),
                    mu::cast(classifier_.bias.value(), x.dtype()));
}

}  // namespace models
