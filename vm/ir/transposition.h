// Recognises a load that an elementwise kernel would read against the order of its memory. Each
// backend then goes through the space in rectangles, so that it uses whole cache lines.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/core/layout.h"

namespace muricea {

/// The stores are contiguous along the `column` axis of the space, and the load along its `row`
/// axis. If both are contiguous along a short last axis, such as the channels of a pixel, that is a
/// `cell`, and those two axes step from cell to cell.
struct Transposition {
  int row;
  int column;
  std::optional<int> cell;
};

/// Returns nothing if the points, taken in order, already read whole cache lines.
std::optional<Transposition> transposition_of(const Shape& space, const IndexMap& load,
                                              std::int64_t element_bytes);

}  // namespace muricea
