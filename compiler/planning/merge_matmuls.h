#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Merges a matmul with the instructions that directly follow it, as far as a backend accepts them.
/// Values that only those instructions read are never stored.
///
///     matmul; add, relu; matmul; tanh   →   { matmul, add, relu; matmul, tanh }
///
/// The elementwise work may read a few sections of the columns side by side, as in a gated unit.
/// A convolution takes elementwise work in the same way.
class MatmulMerger {
 public:
  explicit MatmulMerger(const Program& program);

  struct Merged {
    Instruction instruction;
    /// How many of the program's instructions it replaces.
    std::size_t count;
  };
  /// Merges as many instructions as possible from `first` up to, but not including, `end`. Returns
  /// nothing if no two can be merged.
  std::optional<Merged> merge(std::size_t first, std::size_t end,
                              const std::function<bool(const MatmulChain&)>& takes) const;
  /// The same for a ThinMatmul (merge_thin_matmuls.h), which may also stand for a single matmul.
  std::optional<Merged> merge_thin(std::size_t first, std::size_t end,
                                   const std::function<bool(const ThinMatmul&)>& takes) const;

 private:
  std::optional<Instruction> merged(std::size_t first, std::size_t end) const;

  const Program& program_;
  /// For each value, the last instruction that reads it. For a program output, this is past the
  /// last instruction.
  std::vector<std::size_t> last_reader_;
};

}  // namespace muricea
