// How the product templates of kernels/cuda are launched.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// The lines and the length of k in one block of split.cuh.
inline constexpr std::int64_t kBand = 128;
inline constexpr std::int64_t kSplitDepth = 64;

/// Kernels that run in order, each with as much of one argument as it declares.
struct ProductLaunches {
  struct Launch {
    std::string source;
    std::int64_t blocks;
    unsigned threads;
    unsigned shared_bytes = 0;
  };

  std::string method;
  std::vector<Launch> launches;
  std::size_t scratch_bytes = 0;
  /// That argument, as 64-bit words.
  std::function<std::vector<std::uint64_t>(const Operands&)> bind;
};

/// The parameters of plain_product.cuh.
struct Blocking {
  int rows;
  int columns;
  int depth;
  int thread_rows;
  int thread_columns;
  /// How many blocks a multiprocessor should hold, which caps the registers.
  int resident;
};

Blocking usual_blocking(const Product& product, int multiprocessors);
ProductLaunches plain_launches(const ProductStage& stage, const Blocking& blocking);

/// For f32 on sm_90.
ProductLaunches split_launches(const ProductStage& stage, int multiprocessors);

}  // namespace muricea::cuda
