// Estimates how long each method takes for a matmul. They lean towards cuBLAS, and their fixed
// costs were fitted on an H100.
#pragma once

#include "muricea/backends/cuda/matmul/variant.h"
#include "muricea/vm/device_speed.h"

namespace muricea::cuda {

double blas_seconds(const Matmul& matmul, const DeviceSpeed& speed);
double plain_seconds(const Matmul& matmul, const Blocking& blocking, int multiprocessors,
                     const DeviceSpeed& speed);
double split_seconds(const Matmul& matmul, int multiprocessors, const DeviceSpeed& speed);
double tensor_seconds(const Matmul& matmul, int architecture, int multiprocessors,
                      const DeviceSpeed& speed);

/// How much sooner an epilogue is done in tensor tiles than in a kernel of its own.
double seconds_saved_by_merging(const MatmulStage& stage, int multiprocessors,
                                const DeviceSpeed& speed);

}  // namespace muricea::cuda
