// Plans the launch of a matmul of 16-bit floats or 8-bit integers on tensor cores: by
// wgmma_matmul.cuh on sm_90, and by mma_matmul.cuh on any other card from sm_80 on.
#pragma once

#include "muricea/backends/cuda/matmul/launches.h"

namespace muricea::cuda {

/// Both templates have tiles of this many rows and columns.
inline constexpr std::int64_t kTensorTileSide = 128;
std::int64_t tensor_tile_count(const Matmul& matmul);

bool suits_tensor_cores(const Matmul& matmul, int architecture);

/// Whether the templates can hand the stage's sections to its epilogue.
bool tensor_tiles_take_sections(const MatmulStage& stage);

/// Returns the size of the operands that have to be copied first: those whose rows do not start at
/// multiples of 16 bytes, and those of 8 bits that are not contiguous along k.
std::size_t repacked_bytes(const Matmul& matmul);

MatmulLaunches tensor_launches(const MatmulStage& stage, int architecture, int multiprocessors);

}  // namespace muricea::cuda
