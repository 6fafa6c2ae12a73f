#pragma once

#include <cstdint>
#include <optional>

#include "muricea/backends/cpu/thin_matmul/run_builder.h"
#include "muricea/kernels/cpu/kernel_set.h"

namespace muricea::cpu {

/// How much of a product a run takes, besides its part of a line.
struct RunShape {
  /// The number of lines, and their distance along the last of the axes that number lines.
  int lines;
  std::int64_t spacing;
  /// The number of rows of the left operand. With none, a run of one line writes its weights in
  /// place of any sums.
  int rows;
  /// The distances between the rows of the left operand, and between those of the sums.
  std::int64_t left_pitch = 0;
  std::int64_t sums_pitch = 0;
  /// Whether it adds to the sums in memory. Unless the lines are columns, it always does.
  bool adds = false;
  /// How many running sums each row has along a column.
  int chains = 1;
  /// Whether the loop takes only a strip of each line, and then goes on to the next.
  bool takes_strips = false;
};

/// Writes the work of one run, or returns nothing if a native loop cannot do it.
///
/// If the lines are columns, each has running sums in registers, one for each row. If not, the run
/// adds its lines to sums in memory. Either way a sum's order does not depend on where its line is.
std::optional<RunProgram> product_run(const ThinProduct& product, const Stretch& stretch,
                                      const RunShape& shape);

/// Returns the widest layout whose runs can be written.
std::optional<LineLayout> usable_layout(const ThinProduct& product, const KernelSet& kernels);

}  // namespace muricea::cpu
