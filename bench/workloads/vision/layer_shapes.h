// Convolutions from well-known networks, each padded by half its window unless it cuts patches.
#pragma once

#include <array>
#include <cstdint>

namespace bench {

struct LayerShape {
  const char* network;
  std::int64_t batch;
  std::int64_t inputs;
  std::int64_t outputs;
  /// These are the same along each of the `rank` spatial axes.
  std::int64_t side;
  std::int64_t kernel;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  int rank = 2;

  std::int64_t padding() const { return kernel == stride ? 0 : (kernel - 1) / 2 * dilation; }
};

inline constexpr auto kLayerShapes = std::to_array<LayerShape>({
    {"resnet", 32, 3, 64, 224, 7, 2},
    {"resnet", 32, 64, 64, 56, 1},
    {"resnet", 32, 64, 64, 56, 3},
    {"resnet", 32, 64, 256, 56, 1},
    {"resnet", 32, 256, 64, 56, 1},
    {"resnet", 32, 128, 128, 56, 3, 2},
    {"resnet", 32, 256, 512, 56, 1, 2},
    {"resnet", 32, 128, 512, 28, 1},
    {"resnet", 32, 512, 128, 28, 1},
    {"resnet", 32, 128, 128, 28, 3},
    {"resnet", 32, 256, 256, 28, 3, 2},
    {"resnet", 32, 256, 1024, 14, 1},
    {"resnet", 32, 1024, 256, 14, 1},
    {"resnet", 32, 256, 256, 14, 3},
    {"resnet", 32, 512, 512, 14, 3, 2},
    {"resnet", 32, 1024, 2048, 14, 1, 2},
    {"resnet", 32, 512, 2048, 7, 1},
    {"resnet", 32, 2048, 512, 7, 1},
    {"resnet", 32, 512, 512, 7, 3},
    {"resnet", 1, 64, 64, 56, 3},
    {"resnet", 1, 128, 512, 28, 1},
    {"resnet", 1, 1024, 256, 14, 1},
    {"resnet", 1, 256, 256, 14, 3},
    {"resnet", 1, 512, 512, 7, 3},
    {"vgg", 16, 3, 64, 224, 3},
    {"vgg", 8, 64, 64, 224, 3},
    {"vgg", 16, 256, 256, 56, 3},
    {"vgg", 16, 512, 512, 28, 3},
    {"mobilenet", 32, 3, 32, 224, 3, 2},
    {"mobilenet", 32, 96, 96, 112, 3, 2, 1, 96},
    {"mobilenet", 32, 24, 144, 56, 1},
    {"mobilenet", 32, 144, 144, 56, 3, 1, 1, 144},
    {"mobilenet", 32, 960, 960, 7, 3, 1, 1, 960},
    {"mobilenet", 32, 960, 160, 7, 1},
    {"efficientnet", 32, 240, 240, 28, 5, 1, 1, 240},
    {"convnext", 32, 3, 96, 224, 4, 4},
    {"convnext", 32, 96, 96, 56, 7, 1, 1, 96},
    {"convnext", 32, 96, 192, 56, 2, 2},
    {"convnext", 32, 384, 384, 14, 7, 1, 1, 384},
    {"vit", 32, 3, 768, 224, 16, 16},
    {"deeplab", 8, 256, 256, 65, 3, 1, 2},
    {"deeplab", 8, 2048, 256, 33, 3, 1, 12},
    {"resnext", 32, 128, 128, 56, 3, 1, 1, 32},
    {"resnext", 32, 512, 512, 14, 3, 1, 1, 32},
    {"inception", 32, 48, 64, 35, 5},
    {"yolo", 8, 32, 64, 320, 3, 2},
    {"diffusion", 2, 320, 320, 64, 3},
    {"diffusion", 2, 1280, 1280, 16, 3},
    {"whisper", 8, 80, 384, 3000, 3, 1, 1, 1, 1},
    {"hifigan", 4, 128, 128, 16384, 7, 1, 3, 1, 1},
    {"unet3d", 2, 32, 32, 64, 3, 1, 1, 1, 3},
    {"unet3d", 2, 128, 128, 16, 3, 1, 1, 1, 3},
});

}  // namespace bench
