// Generates the kernel of a fused loop, on kernels/cuda/fused_loop.cuh.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muricea/backends/cuda/codegen/arguments.h"

namespace muricea::cuda {

struct LoopSource {
  std::string source;
  Tiling tiling;
  /// The kernel's two parameters. The second is a `LoopArguments`.
  Arguments arguments;
  std::vector<std::uint64_t> loop_words;
  /// The word of it that gets the address of a count that is an operand.
  static constexpr std::size_t kCountWord = 1;
};

LoopSource loop_source(const Loop& loop, int multiprocessors);

}  // namespace muricea::cuda
