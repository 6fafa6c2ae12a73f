// The two ways in which a group can compute a shift: from the values that a tile already holds, or
// as a load from memory.
#pragma once

#include <array>
#include <optional>

#include "muricea/compiler/fusion/views.h"

namespace muricea {

/// How far from the stored points a group needs a node, along each axis of its space.
using Reach = std::array<Interval, kMaxRank>;

Reach operator|(const Reach& a, const Reach& b);

/// Whether each of the node's coordinates is an affine function of the space under `map`. That is
/// not so if the map flattens the node.
bool keeps_axes(const Shape& space, const IndexMap& map, const Node& node);

/// The axis of the space that corresponds exactly, and in full length, to the shift's axis, if
/// there is one.
std::optional<int> shifted_axis(const Shape& space, const IndexMap& map, const Node& shift);

/// Whether a tile has room for this halo along the `shifted` axes of the space. If the axes from
/// `kept` on are reduced, the tile has to lie within them.
bool fits_a_tile(const Reach& reach, AxisSet shifted, const Shape& space, int kept);

/// Whether a tile can compute this reduction, which it meets the points of in no particular order.
bool can_end_a_stencil(const Node& reduction);

/// Whether a reduction of what a stencil computes is better off ending that stencil's kernel, than
/// in a kernel that goes along each row again with the result, which has only a task for each row.
bool has_few_long_rows(const Node& reduction);

/// A load whose coordinates may lie outside its source.
struct BorderedLoad {
  const Node* source;
  op::Window window;
  /// The border mode of each of the window's guarded axes.
  std::array<Edge, kMaxRank> edges{};
};

/// Expresses a guarded window as such a load, or else a shift together with as many of the shifts
/// beneath it as one load can do.
BorderedLoad as_bordered_load(const Node& node);

}  // namespace muricea
