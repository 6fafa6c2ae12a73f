#include "muricea/compiler/fusion/views.h"

#include <cstdlib>
#include <optional>

#include "muricea/vm/ir/fused.h"

namespace muricea {
namespace {

std::optional<Access> beneath_view(const Shape& space, const Access& access) {
  const Node& node = *access.node;
  if (!node.is_view()) return std::nullopt;
  if (node.is<op::Reshape>()) return Access{&node.operand(0), access.map};
  const auto map = compose(space, access.map, node.shape, view_map(node));
  return map ? std::optional(Access{&node.operand(0), *map}) : std::nullopt;
}

}  // namespace

Access through_views(const Shape& space, Access access) {
  // Without a limit, using every link of a long chain of views would take quadratic time.
  constexpr int kMostViews = 64;
  for (int depth = 0; depth < kMostViews || access.node->is<op::Reshape>(); ++depth) {
    const auto deeper = beneath_view(space, access);
    if (!deeper) break;
    access = *deeper;
  }
  return access;
}

Access through_views_or_to_copy(const Shape& space, int kept, const Access& access) {
  constexpr std::int64_t kFewestPoints = 1 << 15;
  constexpr std::int64_t kLeastReuse = 32;
  constexpr std::int64_t kShortestLine = 12;
  const Access base = through_views(space, access);
  const bool is_across = is_quicker_across_rows(space, kept) && base.map.varies(kept) &&
                         base.map.strides[kept - 1] != 0;
  if (space.count() < kFewestPoints || (!is_across && space[-1] < kShortestLine)) return base;
  const int line = (is_across ? kept : space.rank()) - 1;
  const auto stride = [line](const Access& each) { return each.map.strides[line]; };
  if (std::abs(stride(base)) <= 1) return base;
  Access chosen = base;
  for (Access view = access; view.node != base.node; view = *beneath_view(space, view)) {
    if (stride(view) == 1 && view.node->shape.count() * kLeastReuse <= space.count()) chosen = view;
  }
  return chosen;
}

const Node& through_reshapes(const Node& node) {
  const Node* base = &node;
  while (base->is<op::Reshape>()) base = &base->operand(0);
  return *base;
}

Access gathered_access(const Node& gather) {
  // Beneath a transpose each element is read from a cache line of its own, which pays only for a
  // small part of the source.
  constexpr std::int64_t kElementsPerLine = 8;
  const Node& source = gather.operand(0);
  const Access copied = {&source, IndexMap::dense(source.shape)};
  const Access beneath = through_views(source.shape, copied);
  int last = source.shape.rank() - 1;
  while (last > 0 && source.shape[last] == 1) --last;
  const bool pays = std::abs(beneath.map.strides[last]) <= 1 ||
                    gather.shape.count() <= source.shape.count() / kElementsPerLine;
  return pays && beneath.map.strides[gather.as<op::Gather>()->axis] >= 0 ? beneath : copied;
}

bool gives_positions(const Node& gather) {
  const Node& source = gather.operand(0);
  return through_reshapes(source).is<op::Range>() &&
         source.shape.count() == source.shape[gather.as<op::Gather>()->axis];
}

MatrixAccess matrix_access(const Node& operand) {
  MatrixAccess deepest{};  // the operand is dense, so the first round sets this
  for (std::optional access = Access{&operand, IndexMap::dense(operand.shape)}; access;
       access = beneath_view(operand.shape, *access)) {
    if (const auto layout = matrix_layout(operand.shape, access->map)) {
      deepest = {access->node, *layout};
    }
  }
  return deepest;
}

Matmul matmul_of(const Node& node, Precision precision) {
  return simplified(Matmul{.dtype = node.operand(0).dtype,
                           .precision = precision,
                           .batch = sub_shape(node.shape, 0, node.shape.rank() - 2),
                           .m = node.shape[-2],
                           .n = node.shape[-1],
                           .k = node.operand(0).shape[-1],
                           .a = matrix_access(node.operand(0)).layout,
                           .b = matrix_access(node.operand(1)).layout,
                           .wide_result = node.dtype != node.operand(0).dtype});
}

Access row_access(const Node& operand) {
  const int last = operand.shape.rank() - 1;
  Access deepest = {&operand, IndexMap::dense(operand.shape)};
  for (std::optional access = deepest; access; access = beneath_view(operand.shape, *access)) {
    if ((operand.shape[last] == 1 || access->map.strides[last] == 1) &&
        std::ranges::min(access->map.strides) >= 0) {
      deepest = *access;
    }
  }
  return deepest;
}

}  // namespace muricea
