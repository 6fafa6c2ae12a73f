// The loops of scatters and histograms. They combine the values in order, into totals that are
// wide enough for that.
#pragma once

#include <cstddef>
#include <cstdint>

#include "muricea/core/dtype.h"
#include "muricea/core/operations/opcode.h"

namespace muricea::cpu {

/// The layout of one group of totals, [size][lanes]. Successive points belong to successive lanes.
struct Destinations {
  std::int64_t size;
  std::int64_t lanes;
  /// It is `size` if negative indices count from the end, and otherwise 0.
  std::int64_t added_if_negative;
  /// Whether the points of all lanes have the same index, as when whole rows are scattered.
  bool lanes_share_index;
};

/// The points of a block that belong to one group. Without `values`, each is 1.
struct Updates {
  const void* indices;
  const void* values;
  std::int64_t first_lane;
  std::int64_t count;
};

struct ScatterLoops {
  std::size_t total_bytes;
  /// Whether a total is already its result, so that the output can hold it.
  bool totals_are_results;

  /// Sets totals to the reducer's identity.
  void (*start)(void* totals, std::int64_t count);
  /// Indices out of range change nothing. Returns the position of the first such index, or the
  /// number of updates if there is none.
  std::int64_t (*add)(void* totals, const Destinations& destinations, const Updates& updates);
  /// Combines `more` into `totals`, element by element.
  void (*merge)(void* totals, const void* more, std::int64_t count);
  /// Rounds [count][lanes] totals to results, which lie at these strides. Returns false if a sum of
  /// f64 values is not finite, which may be only because a part of it overflowed.
  bool (*finish)(void* results, std::int64_t stride, std::int64_t lane_stride, const void* totals,
                 std::int64_t count, std::int64_t lanes);
};

}  // namespace muricea::cpu
