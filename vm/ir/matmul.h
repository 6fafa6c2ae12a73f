// A batch of matrix multiplications, in the form that BLAS expects.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/core/options/policy.h"
#include "muricea/vm/ir/fused.h"

namespace muricea {

/// Where the matrices of one operand lie in its buffer.
struct MatrixLayout {
  IndexMap batch;        ///< maps the batch axes to each matrix's first element
  bool transposed;       ///< whether columns rather than rows are contiguous
  std::int64_t leading;  ///< the distance between the starts of those columns or rows

  std::int64_t row_stride() const { return transposed ? 1 : leading; }
  std::int64_t column_stride() const { return transposed ? leading : 1; }
};

/// Returns the layout of a view of shape […, rows, columns], or nothing if BLAS cannot read it in
/// place.
std::optional<MatrixLayout> matrix_layout(const Shape& shape, const IndexMap& map);

/// Multiplies input 0, […, m, k], by input 1, […, k, n], into the dense output 0, […, m, n].
struct Matmul {
  DType dtype;
  Precision precision;
  Shape batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  MatrixLayout a;
  MatrixLayout b;
  /// Whether narrow operands give their sums as the result, in f32 or i32, and not in `dtype`.
  bool wide_result = false;

  DType result_dtype() const { return wide_result ? compute_dtype(dtype) : dtype; }
};

/// Returns an equivalent matmul with as few batch axes as possible. Matrices of `a` that share one
/// `b` are stacked into one tall matrix.
Matmul simplified(Matmul matmul);

/// Expresses the matmul as a fused multiply and sum. That suits vectors, where no operand is
/// reused, and also serves for dtypes that BLAS lacks. Returns nothing if it would need more than
/// `kMaxRank` axes.
std::optional<Fused> as_fused(const Matmul& matmul);

/// The same with each sum written out, for a short k. `as_fused` has to accept the matmul.
Fused as_elementwise(const Matmul& matmul);

}  // namespace muricea
