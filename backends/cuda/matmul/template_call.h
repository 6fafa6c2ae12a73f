// What every call of a matmul template needs: a kernel round it, and its packed parameter.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/backends/cuda/codegen/epilogue.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

/// The rows of a, or the columns of b.
struct OperandLines {
  const MatrixLayout& layout;
  std::int64_t count;
  bool contiguous;
};

/// If the columns are cut into sections, b's count is that of one.
std::array<OperandLines, 2> lines_of(const Matmul& matmul, int sections = 1);

/// These bounds leave enough registers for `resident` blocks on a multiprocessor.
std::string launch_bounds(unsigned threads, int resident);

/// Wraps `body` in a kernel. The body can use `args`, and if there is an epilogue, `all.epilogue`.
/// `second_parameter` is the declaration of another, if there is one.
std::string matmul_source(std::string_view header, const Epilogue* epilogue,
                          std::string_view bounds, std::string_view body,
                          std::string_view second_parameter = {});

/// The fields of a split matmul.
struct PartsLayout {
  /// Where in the scratch each field of the two `Parts` lies.
  std::array<std::size_t, 8> offsets = {};
  std::int64_t stretches = 0;
};

/// Packs the `WithEpilogue` of common.cuh. `matrices` are the addresses of a and b.
std::vector<std::uint64_t> pack_arguments(const MatmulStage& stage,
                                          const std::array<const std::byte*, 2>& matrices,
                                          const Epilogue& epilogue, const Operands& operands,
                                          const PartsLayout& parts = {});

}  // namespace muricea::cuda
