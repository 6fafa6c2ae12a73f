// The CPU's convolutions. They read and write [batch, channels, spatial…] as it lies.
#pragma once

#include <memory>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Whether the CPU runs it whole. The expansions of the others are as quick, or they are rare.
bool has_kernel(const Convolution& convolution);
/// Whether it runs the convolution of this chain together with its epilogue.
bool takes_epilogue(const MatmulChain& chain);

struct ConvolutionJob {
  const Convolution& convolution;
  const KernelSet& kernels;
  int threads;
  /// Null if there is no epilogue.
  const MatmulStage* stage = nullptr;
};

std::unique_ptr<Kernel> convolution_kernel(const ConvolutionJob& job);

/// These are the kernels that it chooses among, each in a file of its own.
std::unique_ptr<Kernel> patch_matmul_kernel(const ConvolutionJob& job);
std::unique_ptr<Kernel> weight_gradient_kernel(const ConvolutionJob& job);
std::unique_ptr<Kernel> depthwise_kernel(const ConvolutionJob& job);
/// Returns null unless the convolution has planes with long enough rows.
std::unique_ptr<Kernel> depthwise_rows_kernel(const ConvolutionJob& job);

}  // namespace muricea::cpu
