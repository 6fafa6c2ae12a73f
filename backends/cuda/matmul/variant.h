// The methods by which a GPU can run a matmul, and which matmuls each can take.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

enum class MatmulMethod : std::uint8_t {
  rows,     ///< row_chain.cuh
  sliced,   ///< sliced_matmul.cuh
  split,    ///< split_matmul.cuh
  tensor,   ///< wgmma_matmul.cuh or mma_matmul.cuh
  plain,    ///< plain_matmul.cuh
  fused,    ///< a sum of elementwise products
  blas,     ///< whatever cuBLAS chooses
  blas_lt,  ///< one of cuBLASLt's algorithms
};

/// The bits of a `cublasLtMatmulAlgo_t`, which are valid for one version of that library.
using LtAlgorithm = std::array<std::uint64_t, 8>;

/// Up to this k, the `fused` method writes each sum out.
inline constexpr std::int64_t kLongestUnrolledSum = 16;

/// A method with its settings.
struct MatmulVariant {
  MatmulMethod method;
  /// Only `plain` uses this.
  Blocking blocking = {};
  /// Only `blas_lt` uses this.
  LtAlgorithm algorithm = {};

  bool operator==(const MatmulVariant&) const = default;
};

/// The outcome of a tuning. The quickest variant comes first. One of our templates follows it, if
/// that with a merged epilogue would beat the first with a second kernel. It is empty if nothing
/// worked.
using Winners = std::vector<MatmulVariant>;

inline bool is_library(MatmulMethod method) {
  return method == MatmulMethod::blas || method == MatmulMethod::blas_lt;
}
inline bool takes_any_epilogue(MatmulMethod method) {
  return method == MatmulMethod::sliced || method == MatmulMethod::split ||
         method == MatmulMethod::tensor || method == MatmulMethod::plain;
}

/// Whether the matmul may be split into f16 parts, given a GPU that has the instructions.
bool can_split(const Matmul& matmul);

/// Whether the variant can run the matmul, however slowly.
bool can_run(const MatmulVariant& variant, const Matmul& matmul, int architecture);

/// Whether a method can also run the stage's epilogue, and is quicker for doing so.
bool can_finish(MatmulMethod method, const MatmulStage& stage, int multiprocessors);

/// If the epilogue does exactly what cuBLASLt's bias epilogue does, returns the number of the input
/// that is the bias.
std::optional<int> bias_of(const MatmulStage& stage);

/// Returns the alignment in bytes, up to 16, of the starts and the ends of all rows of the three
/// matrices.
std::size_t alignment_of(const Matmul& matmul);

/// Lists the variants that are worth timing, except for cuBLASLt's algorithms.
std::vector<MatmulVariant> candidates_for(const Matmul& matmul, int architecture);

/// Plans the launches of a variant whose method is one of our matmul templates.
MatmulLaunches launches_by(const MatmulVariant& variant, const MatmulChain& chain, int architecture,
                           int multiprocessors);

}  // namespace muricea::cuda
