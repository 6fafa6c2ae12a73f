// The loops of cumulative ops, on values in their compute types. Floats are accumulated in a wider
// type.
//
// A line is cut into parts, which threads can scan side by side. Each result is carry + (total +
// x), where `carry` covers the earlier parts, `total` the earlier groups of this part, and x this
// group so far. The next carry and total are those very sums at the end of the part and the group,
// so a running sum of values that are not negative never falls at a boundary.
#pragma once

#include <cstddef>
#include <cstdint>

#include "muricea/core/operations/lines.h"

namespace muricea::cpu {

/// The elements in a group. Only one addition for each group has to wait for the one before it.
inline constexpr std::int64_t kScanGroup = 4;

/// Some of the array, as [outer][rows][columns]. Lines run down the columns.
struct ScanBlock {
  const void* values;
  /// If it is null, only the totals are found.
  void* results;
  std::int64_t outer;
  std::int64_t rows;
  std::int64_t columns;
  /// The elements from one row to the next, in the values and in the results.
  std::int64_t value_pitch;
  std::int64_t result_pitch;
  /// These have an accumulator for each column, or are null if the block holds whole lines.
  const void* carries;
  void* totals;
};

struct ScanLoops {
  std::size_t accumulator_bytes;
  /// Makes the accumulators of no values.
  void (*start)(void* accumulators, std::int64_t count);
  /// `both` may be either of the others.
  void (*combine)(void* both, const void* earlier, const void* later, std::int64_t count);
  void (*scan)(const ScanBlock& block);
};

}  // namespace muricea::cpu
