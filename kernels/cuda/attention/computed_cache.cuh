// Computes keys or values that are not in memory, as for a cache of another dtype. It stops at the
// length, so its cost does not grow with the capacity.
#pragma once

#include "attention/problem.cuh"
#include "base/dependent_launch.cuh"
#include "matmul/common.cuh"

namespace mu::attention {

/// `steps` computes and stores the packs at the positions that it is given. The grid's first axis
/// numbers the heads of all items, and the blocks along its second share out a head's rows.
template <class Steps>
__device__ void compute_cache(const Problem& problem, int operand, const Steps& steps) {
  using Index = typename Steps::Index;
  constexpr int kPacks = 4;
  await_earlier_kernels();
  const Head at = {int(blockIdx.x / problem.heads), int(blockIdx.x % problem.heads), 0};
  const i64 length = max(min(*problem.length.row<i64>(at, 0), i64(problem.keys)), i64(0));
  const i64 start = i64(blockIdx.x) * problem.keys * problem.widths[operand];
  const i64 end = start + length * problem.widths[operand];
  const int stride = blockDim.x * Steps::kWidth;
  for (i64 first = start + i64(blockIdx.y) * kPacks * stride + threadIdx.x * Steps::kWidth;
       first < end; first += i64(gridDim.y) * kPacks * stride) {
    Fragment<Index, kPacks> positions;
#pragma unroll
    for (int u = 0; u < kPacks; ++u)
      positions.values[u] = first + u * stride < end ? Index(first + u * stride) : -1;
    steps(positions, /*sums=*/0);
  }
}

}  // namespace mu::attention
