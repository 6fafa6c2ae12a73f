// Chooses the tiles of the matmul that a convolution is (kernels/cuda/convolution/patches.cuh).
#pragma once

#include <cstdint>

#include "muricea/vm/device_speed.h"

namespace muricea::cuda {

struct ConvolutionCard {
  int architecture;
  int multiprocessors;
  DeviceSpeed speed;
};

/// The sizes of that matmul.
struct ImplicitMatmul {
  explicit ImplicitMatmul(const Convolution& convolution);

  /// The windows along each axis, and in all items, of one phase.
  Shape windows_along;
  std::int64_t windows;
  /// There is one matmul for each group and phase.
  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;
  /// Those of the longest sum.
  std::int64_t steps;
};

/// What multiplies a tile. With `tma` it is wgmma too, and the copy engine brings the operands.
enum class ConvolutionEngine : std::uint8_t { wgmma, tma, mma, plain };

struct ConvolutionTiling {
  ConvolutionEngine engine;
  int rows;
  int columns;
  int threads;
  int stages;
  /// The sums are cut into so many parts, which are a cluster or else meet in memory.
  std::int64_t parts = 1;
  bool is_cluster = false;

  std::int64_t tiles(const ImplicitMatmul& matmul) const;
  int shared_bytes(const Convolution& convolution) const;
  /// How many blocks a multiprocessor has registers and shared memory for.
  int resident_blocks(const Convolution& convolution, int architecture) const;
};

ConvolutionTiling choose_convolution_tiling(const Convolution& convolution,
                                            const ConvolutionCard& card);

}  // namespace muricea::cuda
