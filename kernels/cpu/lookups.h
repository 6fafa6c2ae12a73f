// The members of a KernelSet, within one instruction set's copy.
#pragma once

#include "muricea/core/element.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

MapLoop find_map(Opcode opcode, DType operands);
ReduceLoops find_reduce(Reducer reducer, DType operand);
GemmLoop find_gemm(DType operands);
MapLoop find_cast(DType from, DType to);
LoadLoop find_load(DType dtype);
StoreLoop find_store(DType dtype);
GatherLoop find_gather(DType dtype);
SpreadLoop find_spread(DType dtype);

/// Calls `visitor.operator()<T>()` with the C++ type in which `dtype` is computed.
template <class Visitor>
auto visit_computed(DType dtype, const Visitor& visitor) {
  return visit_dtype(dtype, [&]<DType D>() { return visitor.template operator()<Computed<D>>(); });
}

}  // namespace muricea::cpu
