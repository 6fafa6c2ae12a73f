// Plans the launches of the matmul templates in kernels/cuda/matmul: their sources, grids and
// parameters.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "muricea/kernels/cuda/tiled_array.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// The one architecture that has `wgmma`.
inline constexpr int kHopper = 90;

/// One block of split.cuh has this many lines, and this many elements of each.
inline constexpr std::int64_t kBand = 128;
inline constexpr std::int64_t kSplitDepth = 64;

/// The blocking for large matmuls of 4-byte values. Its tiles are those of a split matmul, so it
/// can compute the tiles that one skips.
inline constexpr Blocking kLargeBlocks = {128, 128, 8, 16, 8};

/// Kernels that run in order. They share one parameter, of which each reads as much as it declares.
struct MatmulLaunches {
  struct Launch {
    std::string source;
    std::int64_t blocks;
    unsigned threads;
    unsigned shared_bytes = 0;
  };

  /// Copies an input into the scratch before the launches, in a layout that they can read.
  struct Repacking {
    Fused copy;
    int input;
    std::size_t offset;
  };

  std::string method;
  std::vector<Repacking> repackings = {};
  std::vector<Launch> launches = {};
  /// The number of the launch that does most of the work.
  std::size_t main = 0;
  std::size_t scratch_bytes = 0;
  /// Packs the parameter, as 64-bit words.
  std::function<std::vector<std::uint64_t>(const Operands&)> bind = {};
  /// If this is set, the tensor maps of these two arrays are a second parameter.
  std::function<std::array<TiledArray, 2>(const Operands&)> tiled_arrays = {};
  /// See `QueuedKernel::prefetches`.
  bool prefetches = false;
};

/// The blocking must be valid for the dtype.
MatmulLaunches plain_launches(const MatmulStage& stage, const Blocking& blocking);

/// Whether the matmul is in f32, and small enough for sliced_matmul.cuh to count its elements.
bool suits_slices(const Matmul& matmul);
/// It takes a stage with several sections.
MatmulLaunches sliced_launches(const MatmulStage& stage, int multiprocessors);

/// Returns the size of the split operands, which is most of a split matmul's scratch.
double part_bytes(const Matmul& matmul);

/// This is for f32 on sm_90. There are four launches: finding the lines' ranges, splitting the
/// operands, the tensor cores' tiles, and the plain template for the tiles that those skip.
MatmulLaunches split_launches(const MatmulStage& stage, int multiprocessors);

}  // namespace muricea::cuda
