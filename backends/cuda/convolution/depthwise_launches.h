// Plans the launches of kernels/cuda/convolution/depthwise.cuh.
#pragma once

#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

/// Whether that template takes a depthwise convolution. With the channels first, it does not give
/// the weight's gradient.
bool suits_strips(const Convolution& convolution);

MatmulLaunches depthwise_launches(const MatmulStage& stage, int multiprocessors);

}  // namespace muricea::cuda
