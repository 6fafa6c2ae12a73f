#include "muricea/compiler/attention/result_layouts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

ResultLayout dense_layout(const Expr& result) {
  return {result, result, IndexMap::dense(result.shape())};
}

// The layout that stores `user` instead, if that only reorders the rows of what is stored.
std::optional<ResultLayout> stored_as(const ResultLayout& layout, const Expr& user) {
  if (Node::of(user).is<op::Reshape>()) return ResultLayout{layout.result, user, layout.map};
  const auto* transpose = Node::of(user).as<op::Transpose>();
  if (transpose == nullptr) return std::nullopt;
  const IndexMap dense = IndexMap::dense(user.shape());
  IndexMap places;
  for (int axis = 0; axis < user.shape().rank(); ++axis)
    places.strides[transpose->order[axis]] = dense.strides[axis];
  const Shape& space = layout.result.shape();
  const std::optional<IndexMap> map = compose(space, layout.map, layout.stored.shape(), places);
  if (!map || (space[-1] > 1 && map->strides[space.rank() - 1] != 1)) return std::nullopt;
  return ResultLayout{layout.result, user, *map};
}

}  // namespace

ResultLayouts::ResultLayouts(std::span<const Expr> roots) {
  for (const Expr& root : roots) users_[Node::of(root)];
  for_each_node(roots, {}, [this](const Expr& x) {
    for (const Expr& operand : Node::of(x).operands) users_[Node::of(operand)].push_back(x);
  });
}

std::span<const Expr> ResultLayouts::users_of(const Expr& x) const {
  const Exprs* users = users_.find(Node::of(x));
  return users != nullptr ? std::span(*users) : std::span<const Expr>();
}

// Once the rows are reordered, a value with several users is the one to store, since the others
// would need a copy of it.
ResultLayout ResultLayouts::after_views(const Expr& result) const {
  ResultLayout layout = dense_layout(result);
  for (bool moved = true; std::exchange(moved, false);) {
    const std::span<const Expr> users = users_of(layout.stored);
    if (users.size() > 1 && !layout.map.is_contiguous(result.shape())) break;
    for (const Expr& user : users) {
      if (std::optional<ResultLayout> next = stored_as(layout, user)) {
        layout = std::move(*next);
        moved = true;
        break;
      }
    }
  }
  return layout;
}

void ResultLayouts::join_if_concatenated(std::vector<ResultLayout>& layouts) const {
  const std::span<const Expr> users = users_of(layouts[0].stored);
  const auto* concat = users.size() == 1 ? Node::of(users[0]).as<op::Concat>() : nullptr;
  if (concat == nullptr || Node::of(users[0]).operands.size() != layouts.size()) return;
  std::vector<ResultLayout> joined = layouts;
  IndexMap place = IndexMap::dense(users[0].shape());
  for (const Expr& part : Node::of(users[0]).operands) {
    const auto found = std::ranges::find(
        joined, &Node::of(part), [](const ResultLayout& each) { return &Node::of(each.stored); });
    if (found == joined.end()) return;
    const Shape& space = found->result.shape();
    const std::optional<IndexMap> map = compose(space, found->map, part.shape(), place);
    if (!map || (space[-1] > 1 && map->strides[space.rank() - 1] != 1)) return;
    *found = {found->result, users[0], *map};
    place.offset += part.shape()[concat->axis] * place.strides[concat->axis];
  }
  layouts = std::move(joined);
}

std::vector<ResultLayout> ResultLayouts::of(const Expr& x, std::size_t movable) const {
  Exprs results = results_of(x);
  for (const Expr& user : users_of(x)) results[Node::of(user).as<op::Result>()->number] = user;
  std::vector<ResultLayout> layouts;
  layouts.reserve(results.size());
  for (const Expr& result : results)
    layouts.push_back(layouts.size() < movable ? after_views(result) : dense_layout(result));
  if (movable == results.size()) join_if_concatenated(layouts);
  return layouts;
}

}  // namespace muricea
