#include "muricea/compiler/fusion/neighbours.h"

#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea {
namespace {

// A halo along the last axis wastes some of a warp's lanes, and one along the other axes costs
// registers.
constexpr int kWidestLaneHalo = 32;
constexpr int kWidestPlaneHalo = 8;
constexpr int kWidestVolumeHalo = 8;
// A reduction of fewer points than this would leave much of its tile idle.
constexpr std::int64_t kShortestSweptRow = 1024;

IndexMap coordinate_along(int axis, std::int64_t offset = 0) {
  IndexMap coordinate{.offset = offset};
  coordinate.strides[axis] = 1;
  return coordinate;
}

}  // namespace

Reach operator|(const Reach& a, const Reach& b) {
  Reach both;
  for (int axis = 0; axis < kMaxRank; ++axis) both[axis] = a[axis] | b[axis];
  return both;
}

bool keeps_axes(const Shape& space, const IndexMap& map, const Node& node) {
  for (int axis = 0; axis < node.shape.rank(); ++axis) {
    if (!compose(space, map, node.shape, coordinate_along(axis))) return false;
  }
  return true;
}

std::optional<int> shifted_axis(const Shape& space, const IndexMap& map, const Node& shift) {
  const int own = shift.as<op::Shift>()->axis;
  const auto coordinate = compose(space, map, shift.shape, coordinate_along(own));
  for (int axis = 0; axis < space.rank(); ++axis) {
    if (coordinate == coordinate_along(axis) && space[axis] == shift.shape[own] &&
        map.strides[axis] == row_major_strides(shift.shape)[own]) {
      return axis;
    }
  }
  return std::nullopt;
}

bool fits_a_tile(const Reach& reach, AxisSet shifted, const Shape& space, int kept) {
  // The rank leaves room for two roles that may each need an extra axis.
  if (shifted.count() > kRoles || space.rank() > kMaxRank - 2) return false;
  const int lane = lane_axis(space, shifted);
  if (kept < space.rank()) {
    const bool shifts_rows = (shifted >> kept << kept) != shifted;
    if (shifts_rows || lane < kept ||
        sub_shape(space, kept, space.rank()).count() < kShortestSweptRow)
      return false;
  }
  const bool is_volume = shifted.reset(lane).count() > 1;
  for (int axis = 0; axis < space.rank(); ++axis) {
    const int widest = axis == lane && lane == space.rank() - 1 ? kWidestLaneHalo
                       : is_volume                              ? kWidestVolumeHalo
                                                                : kWidestPlaneHalo;
    if (reach[axis].span() > widest) return false;
  }
  return true;
}

bool can_end_a_stencil(const Node& reduction) {
  return !gives_index(reduction.as<op::Reduce>()->reducer);
}

bool has_few_long_rows(const Node& reduction) {
  constexpr std::int64_t kLongRow = 4096;
  constexpr std::int64_t kManyRows = 1024;
  const std::int64_t rows = reduction.shape.count();
  return rows < kManyRows && reduction.operand(0).shape.count() / rows > kLongRow;
}

BorderedLoad as_bordered_load(const Node& node) {
  if (const auto* window = node.as<op::Window>()) return {&node.operand(0), *window};
  BorderedLoad load{&node, {{}, {}, Scalar(0).cast(node.dtype)}};
  for (int axis = 0; axis < node.shape.rank(); ++axis) {
    load.window.coordinates.push_back(node.shape[axis] > 1 ? coordinate_along(axis) : IndexMap{});
  }
  bool has_fill = false;
  for (; load.source->is<op::Shift>(); load.source = &load.source->operand(0)) {
    const auto& [axis, offset, edge, fill] = *load.source->as<op::Shift>();
    if (load.window.guarded[axis]) break;
    if (edge == Edge::constant) {
      if (std::exchange(has_fill, true) && fill != load.window.fill) break;
      load.window.fill = fill;
    }
    load.window.coordinates[axis].offset = offset;
    load.window.guarded.set(axis);
    load.edges[axis] = edge;
  }
  return load;
}

}  // namespace muricea
