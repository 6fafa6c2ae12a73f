// Says which convolutions have a kernel on a GPU, and picks its template.
#pragma once

#include "muricea/backends/cuda/convolution/tiling.h"
#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

/// Whether there is a kernel for it: from sm_80 on, floats of up to 32 bits that are depthwise or
/// have their channels last.
bool has_kernel(const Convolution& convolution, int architecture);

/// Whether that kernel can run the epilogue of the chain's convolution.
bool takes_epilogue(const MatmulChain& chain, int multiprocessors);

MatmulLaunches convolution_launches(const MatmulStage& stage, const ConvolutionCard& card);

}  // namespace muricea::cuda
