// Plans the launches of kernels/cuda/convolution/tiles.cuh.
#pragma once

#include "muricea/backends/cuda/convolution/tiling.h"
#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

/// The convolution has its channels last, and is not depthwise.
MatmulLaunches tile_launches(const MatmulStage& stage, const ConvolutionTiling& tiling,
                             int architecture);

}  // namespace muricea::cuda
