// Generates the type that gives a thin matmul its left operand. Called with the block's shared
// memory, it returns one of the types of kernels/cuda/thin_matmul/left.cuh.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "muricea/backends/cuda/codegen/arguments.h"
#include "muricea/backends/cuda/thin_matmul/layout.h"

namespace muricea::cuda {

class LeftSource {
 public:
  LeftSource(const ThinMatmul& matmul, const ThinLayout& layout);

  /// The source of the type `Left`.
  const std::string& source() const { return source_; }
  /// Appends its fields for one launch.
  void append_to(std::vector<std::uint64_t>& words, const Operands& operands) const;

 private:
  Tiled tiled_;
  Arguments arguments_;
  std::vector<std::int64_t> sizes_;
  std::string source_;
};

}  // namespace muricea::cuda
