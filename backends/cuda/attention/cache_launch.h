#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "muricea/backends/cuda/attention/problem.h"
#include "muricea/backends/cuda/codegen/epilogue.h"

namespace muricea::cuda {

/// The launch that computes k, v or both into the scratch, as far as the length goes
/// (kernels/cuda/attention/computed_cache.cuh). Its first parameter is the `AttentionProblem`.
class CacheLaunch {
 public:
  static constexpr unsigned kThreads = 256;

  /// Returns nothing if k and v are both in memory.
  static std::optional<CacheLaunch> of(const Attention& attention, int multiprocessors);

  std::string source() const;
  /// Returns the second parameter.
  std::vector<std::uint64_t> bind(const Operands& operands, const AttentionScratch& scratch) const;
  /// The heads, the blocks of each, and the operands.
  const std::array<unsigned, 3>& grid() const { return grid_; }

 private:
  struct Operand {
    int number;
    Epilogue steps;
  };

  std::vector<Operand> operands_;
  std::array<unsigned, 3> grid_ = {};
};

}  // namespace muricea::cuda
