#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "muricea/backends/cpu/thin_matmul/weight_tables.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Makes one backend's kernels for matmuls of few rows, which never store their weights. The left
/// operand and the sums are small, so they go through memory, from and to ordinary fused kernels.
class ThinMatmulKernels {
 public:
  ThinMatmulKernels(const KernelSet& kernels, int threads) : kernels_(kernels), threads_(threads) {}

  /// Whether a kernel can run it, and is quicker than its instructions are one by one.
  bool suits(const ThinMatmul& matmul) const;
  std::unique_ptr<Kernel> prepare(const ThinMatmul& matmul);

 private:
  const KernelSet& kernels_;
  int threads_;
  std::mutex mutex_;
  WeightTables tables_;
  /// The weights of a model push all else out of the caches. So its layers share their kernels,
  /// which are then used often enough to stay.
  std::map<Signature, std::weak_ptr<const Kernel>> known_;
};

}  // namespace muricea::cpu
