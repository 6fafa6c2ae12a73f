#pragma once

#include "muricea/vm/ir/matmul.h"

namespace muricea {

/// Whether a matmul of more rows than a thin one is still offered to a backend as a ThinMatmul
/// (thin_matmul.h), if its weights are unpacked from integers. It has to be a linear layer's. With
/// very many rows its sums would take more memory than the weights, and storing those costs little.
inline bool may_unpack_weights(const Matmul& matmul) {
  constexpr std::int64_t kMostRows = 1024;
  return matmul.batch.empty() && (matmul.dtype == f32 || is_half(matmul.dtype)) &&
         matmul.b.transposed && matmul.m <= kMostRows;
}

}  // namespace muricea
