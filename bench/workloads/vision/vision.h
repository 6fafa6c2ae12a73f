// Convolutional networks. bench/models.py has the same workloads in PyTorch.
#pragma once

#include <vector>

#include "muricea/bench/workloads/workloads.h"

namespace bench {

/// These compute in f16, or in f32 at the sizes for a CPU, except that the step is always in bf16.
///
///     resnet50_b1, resnet50_b32   ResNet-50 classifies images of 224 × 224
///     mobilenet_block             a depthwise 3 × 3 and a 1 × 1 layer over [32, 128, 56, 56]
///     resnet50_step               a step of SGD on 64 images, with f32 parameters
///     unet3d                      a U-Net of three levels labels two volumes of 64³
std::vector<Workload> vision_networks();

}  // namespace bench
