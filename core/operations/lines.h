// Operations that work along whole lines of a dense array, and so cannot be fused.
#pragma once

#include <cstdint>

#include "muricea/core/dtype.h"
#include "muricea/core/operations/opcode.h"

namespace muricea {

/// An array viewed as [outer][length][inner]. Each line runs along the middle axis.
struct Lines {
  DType dtype;
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;

  std::int64_t count() const { return outer * inner; }
};

/// A cumulative op: output 0 receives the running sums, products, maxima or minima of each line of
/// input 0.
struct Cumulative {
  Lines lines;
  Reducer reducer;
  DType result;
};

/// A sort: output 0, [outer][wanted], receives the first `wanted` elements of each line of input 0
/// in sorted order, or their i64 positions. The sort is stable, and NaN counts as largest. `inner`
/// is always 1.
struct Sort {
  Lines lines;
  bool gives_positions;
  /// Without positions, the whole line is wanted, in ascending order.
  std::int64_t wanted;
  bool descending;
};

}  // namespace muricea
