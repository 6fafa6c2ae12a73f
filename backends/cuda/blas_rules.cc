#include "muricea/backends/cuda/blas_rules.h"

#include <algorithm>

#include "muricea/core/text.h"

namespace muricea::cuda {

// Each product has a workspace of its own, so that several can run at once. A large one gets what
// NVIDIA recommends for Hopper, and a small one room to split k sixteen ways.
std::size_t workspace_bytes(const Product& product) {
  constexpr std::size_t kMebibyte = std::size_t{1} << 20;
  constexpr double kLargeTerms = 5e8;
  const std::int64_t results = product.batch.count() * product.m * product.n;
  if (static_cast<double>(results) * static_cast<double>(product.k) >= kLargeTerms) {
    return 32 * kMebibyte;
  }
  return std::clamp(16 * byte_size(compute_dtype(product.dtype), results), kMebibyte / 4,
                    4 * kMebibyte);
}

cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case f16: return CUDA_R_16F;
    case bf16: return CUDA_R_16BF;
    case f32: return CUDA_R_32F;
    case f64: return CUDA_R_64F;
    case c64: return CUDA_C_32F;
    case c128: return CUDA_C_64F;
    default: fail<InternalError>("cuBLAS is not used for {}", dtype);
  }
}

// The pedantic type is the one that no environment variable turns into TF32 or an emulation.
cublasComputeType_t compute_type(const Product& product) {
  if (real_dtype(product.dtype) == f64) return CUBLAS_COMPUTE_64F;
  if (is_narrow(product.dtype)) return CUBLAS_COMPUTE_32F;
  return product.precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                              : CUBLAS_COMPUTE_32F_PEDANTIC;
}

cublasOperation_t operation_of(const MatrixLayout& layout) {
  return layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

void fail_in_blas(const Context& context, const char* status) {
  // The cause may be a fault that killed the context. During a capture the wait itself fails.
  try {
    context.synchronize();
  } catch (const DeviceError&) {
    if (context.loss()) throw;
  }
  fail<DeviceError>("cuBLAS: {}", status);
}

}  // namespace muricea::cuda
