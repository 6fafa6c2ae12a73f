#include "muricea/compiler/fusion/join_group.h"

#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/rows.h"

namespace muricea {
namespace {

// Whether storing a reduction's results costs little beside reading its terms.
bool has_many_terms(const Node& reduction) {
  constexpr std::int64_t kFewestTerms = 8;
  return reduction.operand(0).shape.count() >= kFewestTerms * reduction.shape.count();
}

void read_from_memory(Demands& demands, Member& member, const Access& source, OpenGroup& open) {
  member.source = source;
  demands.need_in_memory(*source.node, open.time);
  open.cost += kOperandCost;
}

bool add_reduction(Demands& demands, Member& member, const Use& at) {
  const Node& node = *member.access.node;
  OpenGroup& open = *at.by;
  if (open.group.scatter) return false;
  if (open.family != 0 && !at.broadcast && has_many_terms(node)) return false;
  if (at.broadcast && demands[node.operand(0)].follows_shift && has_few_long_rows(node))
    return false;
  const bool along_last_axes = reduces_last_axes(node);
  const auto rows = rows_for(open.group, node, at.map, at.broadcast);
  if (!rows || open.along_last_axes == !along_last_axes) return false;
  const bool needs_rows = at.broadcast || !can_end_a_stencil(node);
  // A group that has shifts but no reduction yet would shift the reduction's results.
  if (open.shifted.any() && (needs_rows || !open.along_last_axes.has_value())) return false;
  open.needs_rows = open.needs_rows || needs_rows;
  open.group.space = rows->space;
  open.group.kept = rows->kept;
  open.along_last_axes = along_last_axes;
  open.awaited = nullptr;
  member.operands = {demands.use(node.operand(0), {&open, rows->operand_map, false})};
  return true;
}

bool add_gather(Demands& demands, Member& member, const Use& at) {
  const Node& node = *member.access.node;
  const Shape& space = at.by->group.space;
  const int axis = node.as<op::Gather>()->axis;
  Access source = gathered_access(node);
  const std::int64_t stride = std::exchange(source.map.strides[axis], 0);
  const auto source_map = compose(space, at.map, node.shape, source.map);
  // A group that read only part of the gather's result would leave some indices unchecked.
  if (!source_map || !visits_each_once(space, at.map, node.shape.count())) return false;
  if (at.by->shifted.any()) return false;
  // Updates in place come too late to be the first to report a bad index.
  if (at.by->family != 0 && gives_positions(node)) return false;
  at.by->gathers = true;
  member.operands = {demands.use(node.operand(1), at)};
  member.gather_stride = stride;
  if (!gives_positions(node)) read_from_memory(demands, member, {source.node, *source_map}, *at.by);
  return true;
}

bool add_shift(Demands& demands, Member& member, Use at) {
  const Node& node = *member.access.node;
  const auto* shift = node.as<op::Shift>();
  OpenGroup& open = *at.by;
  const Shape& space = open.group.space;
  if (shift == nullptr || open.needs_rows || open.group.scatter || open.gathers ||
      std::abs(shift->offset) > INT16_MAX) {
    return false;
  }
  const std::optional<int> axis = shifted_axis(space, at.map, node);
  if (!axis) return false;
  at.reach[*axis] = at.reach[*axis] + sources_of(static_cast<int>(shift->offset), shift->edge);
  const AxisSet shifted = AxisSet(open.shifted).set(*axis);
  if (!fits_a_tile(open.reach | at.reach, shifted, space, open.group.kept)) return false;
  open.shifted = shifted;
  open.reach = open.reach | at.reach;
  member.shifted_axis = axis;
  member.operands = {demands.use(node.operand(0), at)};
  return true;
}

bool add_bordered_load(Demands& demands, Member& member, const Use& at) {
  const Node& node = *member.access.node;
  const auto [operand, window, edges] = as_bordered_load(node);
  const Shape& space = at.by->group.space;
  const Shape& whole = operand->shape;
  const Access source = through_views(whole, {operand, IndexMap::dense(whole)});
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (!window.guarded[axis]) continue;
    const auto coordinate = compose(space, at.map, node.shape, window.coordinates[axis]);
    if (!coordinate) return false;
    member.bounds.push_back({*coordinate, whole[axis], edges[axis], source.map.strides[axis]});
  }
  member.fill = window.fill;
  const auto map = compose(space, at.map, node.shape, window_map(window, source.map));
  if (map) read_from_memory(demands, member, {source.node, *map}, *at.by);
  return map.has_value();
}

}  // namespace

bool join_group(Demands& demands, const Node& node, Use at, bool stored) {
  if (stored) at.reach = at.reach | Reach{};
  OpenGroup& open = *at.by;
  Group& group = open.group;
  if (group.members.size() >= kMostMembers ||
      open.cost > kOperandCost * (kMostOperands - std::ssize(node.operands))) {
    return false;
  }
  Member member{.access = {&node, at.map}, .stored = stored};
  if (node.is<op::Reduce>()) {
    if (!add_reduction(demands, member, at)) return false;
  } else if (node.is<op::Gather>()) {
    if (!add_gather(demands, member, at)) return false;
  } else if (has_border(node)) {
    if (!add_shift(demands, member, at) && !add_bordered_load(demands, member, at)) return false;
  } else if (node.is<op::Bin>()) {
    member.operands = {demands.use(node.operand(0), at)};
    read_from_memory(demands, member, {&node.operand(1), {}}, open);
  } else if (node.is_view()) {
    member.operands = {demands.use(node, at)};
  } else {
    for (const Expr& x : node.operands) member.operands.push_back(demands.use(Node::of(x), at));
  }
  if (stored) open.cost += kOperandCost;
  group.members.push_back(std::move(member));
  return true;
}

}  // namespace muricea
