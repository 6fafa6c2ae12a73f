// The functions behind the members of a KernelSet, within one instruction set's copy of the
// kernels.
#pragma once

#include "muricea/core/element.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

MapLoop find_map(Opcode opcode, DType operands);
ReduceLoops find_reduce(Reducer reducer, DType operand, std::int64_t row_length);
ReduceLoops find_wide_sum(DType result, bool of_squares);
ReduceLoops find_blockwise_sum(bool of_squares);
GemmLoop find_gemm(DType operands);
GemmLoop find_real_gemm(DType operands);
/// Returns null unless the instruction set multiplies pairs of these integers.
GemmLoop find_pair_gemm(DType operands);
bool is_framed(Opcode opcode, DType operands);
MapLoop find_philox(DType result, int part);
MapLoop find_cast(DType from, DType to);
LoadLoop find_load(DType dtype);
StoreLoop find_store(DType dtype);
GatherLoop find_gather(DType dtype, DType indices);
RunsLoop find_runs(DType dtype, bool repeats);
SpreadLoop find_spread(DType dtype);
PatternLoops find_pattern(DType dtype);
void within_loop(std::int32_t* block, Scattered where, std::int64_t size);
BinLoop find_bins(DType dtype);
NetworkLoop find_network(std::size_t item_bytes);
MapLoop find_pair(OpPair ops, DType dtype);
TransposeLoop find_transpose(DType dtype);
SmallGemmLoop find_small_gemm(DType operands);
SoftmaxLoops find_softmax(DType scores);
ScanLoops find_scan(const Cumulative& op);
ScatterLoops find_scatter(Reducer reducer, DType indices, DType values);
ScatterLoops find_wide_scatter(DType indices);

}  // namespace muricea::cpu
