// Fuses everything that some values need into one elementwise group, whatever that costs. Unlike
// `fuse`, it stores nothing in between, and computes a node once for each way in which it is read.
#pragma once

#include <optional>
#include <span>

#include "muricea/compiler/fusion/group.h"

namespace muricea {

struct PointGroup {
  /// It has a piece for each of the wanted values, which is stored by the map that it is read by.
  Group group;
  /// The literals that the group reads beyond a border, which are in no graph.
  Exprs fills;
};

/// Returns nothing if some node cannot be computed point by point from the graph's inputs, or if
/// the group would be too large. A concatenation or a border is no obstacle if all points read it
/// on the same side.
std::optional<PointGroup> point_group(const Shape& space, std::span<const Access> wanted);

}  // namespace muricea
