#pragma once

#include "muricea/backends/cuda/matmul/launches.h"
#include "muricea/backends/cuda/thin_matmul/layout.h"

namespace muricea::cuda {

/// Plans the one launch of kernels/cuda/thin_matmul/part.cuh: its source, grid and parameter.
MatmulLaunches thin_launch(const ThinMatmul& matmul, const ThinLayout& layout);

}  // namespace muricea::cuda
