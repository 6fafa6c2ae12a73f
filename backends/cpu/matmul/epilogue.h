#pragma once

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// The elementwise work that follows a matmul, applied to each tile of the result while it is still
/// in cache.
class MatmulEpilogue {
 public:
  /// Whether the CPU can run the chain this way, and gains by it.
  static bool suits(const MatmulChain& chain);
  /// The part of that test that concerns only the epilogue, and the length of a row of results.
  static bool runs_along_rows(const MatmulStage& stage);

  MatmulEpilogue(const Fused& epilogue, const KernelSet& kernels);

  /// The scratch memory that each thread needs.
  std::size_t scratch_bytes() const;
  /// Applies the epilogue to `rows` runs of `columns` results, which lie one after another in
  /// `results`. Within the whole matmul, the first run starts at index `first`, and each later one
  /// `pitch` further on.
  void apply(const std::byte* results, std::int64_t first, std::int64_t pitch, std::int64_t rows,
             std::int64_t columns, const Operands& operands, std::byte* scratch) const;

 private:
  const KernelSet& kernels_;
  BlockProgram program_;
  std::int64_t result_bytes_;
};

}  // namespace muricea::cpu
