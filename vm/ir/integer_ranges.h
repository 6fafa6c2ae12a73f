#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "muricea/vm/ir/fused.h"

namespace muricea {

/// The bounds of a step whose values are all small whole numbers, whatever its dtype.
using IntegerRange = std::optional<IndexRange>;

/// Finds the range of a step from those of the steps before it, as far as unpacking quantised
/// weights needs. Such numbers have quicker conversions, and are exact in 16-bit floats.
IntegerRange integer_range(const Step& step, std::span<const IntegerRange> earlier);

/// Whether the range is known, and lies within these bounds.
inline bool is_within(const IntegerRange& range, std::int64_t lowest, std::int64_t highest) {
  return range && range->lowest >= lowest && range->highest <= highest;
}

/// Whole numbers up to this magnitude are exact in every float type.
inline constexpr std::int64_t kLargestExactInteger = 256;

}  // namespace muricea
