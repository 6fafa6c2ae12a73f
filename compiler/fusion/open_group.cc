#include "muricea/compiler/fusion/open_group.h"

#include <algorithm>

#include "muricea/compiler/fusion/fusable.h"

namespace muricea {

void Demands::need_in_memory(const Node& node, Time time) {
  Time& first = demands_[through_reshapes(node)].in_memory;
  first = std::min(first, time);
}

Access Demands::use(const Node& node, const Use& at) {
  OpenGroup& open = *at.by;
  const Shape& space = open.group.space;
  const Access found = through_views_or_to_copy(space, open.group.kept, {&node, at.map});
  if (is_generated(*found.node)) return found;
  bool broadcast = at.broadcast;
  for (int axis = 0; axis < space.rank(); ++axis) {
    broadcast = broadcast || (found.map.strides[axis] == 0 && at.map.strides[axis] != 0);
  }
  std::vector<Use>& uses = demands_[*found.node].uses;
  // A group's uses of a node are recorded close together, so searching the last few is enough. A
  // repeat that is missed only keeps the node out of the group.
  const auto recent = std::span(uses).last(std::min<std::size_t>(uses.size(), kMostOperands));
  const auto same = std::ranges::find_if(
      recent, [&](const Use& use) { return use.by == &open && use.map == found.map; });
  if (same != recent.end()) {
    same->broadcast = same->broadcast || broadcast;
    same->reach = same->reach | at.reach;
  } else {
    uses.push_back({&open, found.map, broadcast, at.reach});
    open.cost += operand_cost(found.map);
  }
  return found;
}

}  // namespace muricea
