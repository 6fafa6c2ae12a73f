// A linear layer's weights have a contiguous *line* for each output. As a GEMM's right operand they
// would be transposed into panels in each run, which for few rows costs as much as the arithmetic.
// This kernel computes the transposed result instead, weights · leftᵀ. The weights are then the
// operand that is read where it lies, and only the left operand and the result are transposed.
#pragma once

#include <memory>

#include "muricea/backends/cpu/matmul/weight_lines.h"

namespace muricea::cpu {

/// Whether the matmul has such weights, and is quicker this way. The bits are the same.
bool suits_transposing(const Matmul& matmul, const KernelSet& kernels, int threads);

/// It takes the right operand from `weights`, and not from the stage.
std::unique_ptr<Kernel> transposed_gemm(const MatmulStage& stage, bool has_epilogue,
                                        std::unique_ptr<WeightLines> weights,
                                        const KernelSet& kernels, int threads);

}  // namespace muricea::cpu
