#pragma once

#include <memory>
#include <vector>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/kernels/cpu/strips/prefetch_list.h"
#include "muricea/vm/backend.h"

namespace muricea::cpu {

/// Gives the lines of a matmul's weights, a few at a time and in the compute type.
class WeightLines {
 public:
  virtual ~WeightLines() = default;

  /// What a thread needs for so many lines.
  virtual std::size_t scratch_bytes(std::int64_t lines) const = 0;
  /// Returns the lines where they lie if it can, and otherwise writes them to `scratch`.
  virtual GemmOperand load(std::int64_t first, std::int64_t lines, const Operands& operands,
                           std::byte* scratch) const = 0;
  /// For `explain()`.
  virtual bool unpacks() const { return false; }

  /// Lists the memory that those lines come from.
  void list(PrefetchList& list, std::int64_t first, std::int64_t lines,
            const Operands& operands) const {
    for (const auto& [input, offset, pitch, length] : streams_)
      list.add(operands.inputs[input] + offset + first * pitch, length, lines, pitch);
  }

 protected:
  /// An input of which each line reads `length` bytes, `pitch` further on than the one before.
  struct Stream {
    int input;
    std::int64_t offset;
    std::int64_t pitch;
    std::int64_t length;
  };

  std::vector<Stream> streams_;
};

/// The lines of a stage's right operand, which is transposed.
std::unique_ptr<WeightLines> stored_lines(const MatmulStage& stage, const KernelSet& kernels);

}  // namespace muricea::cpu
