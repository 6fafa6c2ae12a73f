// Multiplies one tile of integer or complex matrices, with Eigen's packing routines and
// micro-kernel. Calling those directly lets us supply the packing buffers, so that nothing is
// allocated.
#include <Eigen/Core>

#include "muricea/core/layout.h"
#include "muricea/kernels/cpu/lookups.h"

namespace muricea::cpu {
namespace {

using Eigen::ColMajor;
using Eigen::Index;
using Eigen::RowMajor;
namespace eigen = Eigen::internal;

// Eigen's kernel is column-major, so it computes cᵀ = bᵀ aᵀ: b is its left operand.
template <class T, int Order>
void pack_left(T* packed, const Gemm& gemm) {
  using Traits = eigen::gebp_traits<T, T>;
  using Mapper = eigen::const_blas_data_mapper<T, Index, Order>;
  eigen::gemm_pack_lhs<T, Index, Mapper, Traits::mr, Traits::LhsProgress,
                       typename Traits::LhsPacket4Packing, Order>()(
      packed, Mapper(static_cast<const T*>(gemm.b.data), gemm.b.leading), gemm.k, gemm.n);
}

template <class T, int Order>
void pack_right(T* packed, const Gemm& gemm) {
  using Mapper = eigen::const_blas_data_mapper<T, Index, Order>;
  eigen::gemm_pack_rhs<T, Index, Mapper, eigen::gebp_traits<T, T>::nr, Order>()(
      packed, Mapper(static_cast<const T*>(gemm.a.data), gemm.a.leading), gemm.k, gemm.m);
}

template <class T>
void gemm_loop(const Gemm& gemm) {
  using Traits = eigen::gebp_traits<T, T>;
  using Result = eigen::blas_data_mapper<T, Index, ColMajor>;
  for (Index row = 0; row < gemm.m && !gemm.adds; ++row)
    std::fill_n(static_cast<T*>(gemm.c) + row * gemm.c_leading, gemm.n, T{0});
  auto* left = static_cast<T*>(gemm.packing);
  T* right = left + round_up<Index>(gemm.n * gemm.k, kCacheLine / sizeof(T));
  (gemm.b.transposed ? pack_left<T, RowMajor> : pack_left<T, ColMajor>)(left, gemm);
  (gemm.a.transposed ? pack_right<T, RowMajor> : pack_right<T, ColMajor>)(right, gemm);
  eigen::gebp_kernel<T, T, Index, Result, Traits::mr, Traits::nr, false, false>()(
      Result(static_cast<T*>(gemm.c), gemm.c_leading), left, right, gemm.n, gemm.k, gemm.m, T{1});
}

}  // namespace

GemmLoop find_gemm(DType operands) {
  if (const GemmLoop in_pairs = find_pair_gemm(operands)) return in_pairs;
  return visit_computed(operands, [operands]<class T>() -> GemmLoop {
    if constexpr (std::floating_point<T>) {
      return find_real_gemm(operands);
    } else {
      return gemm_loop<T>;
    }
  });
}

}  // namespace muricea::cpu
