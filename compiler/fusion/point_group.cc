#include "muricea/compiler/fusion/point_group.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/neighbours.h"
#include "muricea/graph/node_map.h"

namespace muricea {
namespace {

// A longer kernel would take seconds to compile for a GPU.
constexpr std::size_t kLongestPointGroup = 1500;

class PointFuser {
 public:
  explicit PointFuser(const Shape& space) : space_(space), found_{{space, space.rank()}, {}} {}

  std::optional<PointGroup> run(std::span<const Access> wanted) && {
    for (const Access& access : wanted) {
      const std::optional<Access> source = resolved(access);
      if (!source || !add_with_operands(*source)) return std::nullopt;
      found_.group.pieces.push_back({*source, access.map});
    }
    std::ranges::reverse(found_.group.members);
    return std::move(found_);
  }

 private:
  // Adds members depth first, each after its operands.
  bool add_with_operands(const Access& root) {
    struct Visit {
      Member member;
      std::size_t next_operand = 0;
    };
    std::vector<Visit> path;
    const auto enter = [&](const Access& access) {
      if (access.node->is_input() || is_generated(*access.node)) return true;
      std::vector<IndexMap>& maps = maps_[*access.node];
      if (std::ranges::count(maps, access.map) > 0) return true;
      maps.push_back(access.map);
      std::optional<Member> member = member_for(access);
      if (member) path.push_back({std::move(*member)});
      return member && path.size() + found_.group.members.size() <= kLongestPointGroup;
    };
    if (!enter(root)) return false;
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next_operand == visit.member.operands.size()) {
        found_.group.members.push_back(std::move(visit.member));
        path.pop_back();
      } else if (!enter(Access(visit.member.operands[visit.next_operand++]))) {
        return false;
      }
    }
    return true;
  }

  std::optional<Member> member_for(const Access& access) {
    const Node& node = *access.node;
    Member member{.access = access};
    std::span<const Expr> operands = node.operands;
    if (const auto* gather = node.as<op::Gather>()) {
      Access source = gathered_access(node);
      member.gather_stride = std::exchange(source.map.strides[gather->axis], 0);
      const auto map = compose(space_, access.map, node.shape, source.map);
      const bool has_table = !gives_positions(node);
      if (!map || node.operand(0).shape.count() == 0 ||
          (has_table && !through_reshapes(*source.node).is_input())) {
        return std::nullopt;
      }
      if (has_table) member.source = {source.node, *map};
      operands = operands.subspan(1);
    } else if (!is_pointwise(node) && !node.is<op::Philox>()) {
      return std::nullopt;
    }
    for (const Expr& x : operands) {
      const std::optional<Access> operand = resolved({&Node::of(x), access.map});
      if (!operand) return std::nullopt;
      member.operands.push_back(*operand);
    }
    return member;
  }

  // Follows an access through the nodes that only move elements.
  std::optional<Access> resolved(const Access& given) {
    for (std::optional access = given; access;) {
      access = through_views(space_, *access);
      const Node& node = *access->node;
      if (node.is<op::Literal>()) return Access{&node, {}};
      if (node.is<op::Concat>()) {
        access = in_part(*access);
      } else if (has_border(node)) {
        access = within_border(*access);
      } else if (const std::optional<std::int64_t> position = known_position(node)) {
        access = at_position(*access, *position);
      } else {
        return access;
      }
    }
    return std::nullopt;
  }

  // The value of a map from the node's shape, if it is the same at all points of the access.
  std::optional<std::int64_t> shared_value(const Access& access, const IndexMap& map) const {
    const auto composed = compose(space_, access.map, access.node->shape, map);
    return composed && !composed->varies(0) ? std::optional(composed->offset) : std::nullopt;
  }

  std::optional<Access> redirected(const Access& access, const Node& to,
                                   const IndexMap& map) const {
    const auto composed = compose(space_, access.map, access.node->shape, map);
    return composed ? std::optional(Access{&to, *composed}) : std::nullopt;
  }

  std::optional<Access> in_part(const Access& access) const {
    const Node& node = *access.node;
    const int axis = node.as<op::Concat>()->axis;
    IndexMap along;
    along.strides[axis] = 1;
    const std::optional<std::int64_t> coordinate = shared_value(access, along);
    if (!coordinate) return std::nullopt;
    std::int64_t start = 0;
    auto part = node.operands.begin();
    for (; start + part->shape()[axis] <= *coordinate; ++part) start += part->shape()[axis];
    IndexMap map = IndexMap::dense(part->shape());
    map.offset = (*coordinate - start) * std::exchange(map.strides[axis], 0);
    return redirected(access, Node::of(*part), map);
  }

  std::optional<Access> within_border(const Access& access) {
    auto [source, window, edges] = as_bordered_load(*access.node);
    for (int axis = 0; axis < source->shape.rank(); ++axis) {
      if (!window.guarded[axis]) continue;
      const std::optional<std::int64_t> at = shared_value(access, window.coordinates[axis]);
      if (!at) return std::nullopt;
      const std::int64_t size = source->shape[axis];
      const bool is_inside = *at >= 0 && *at < size;
      if (!is_inside && edges[axis] == Edge::constant) {
        const Scalar fill = window.fill.cast(source->dtype);
        return Access{&Node::of(found_.fills.emplace_back(literal(fill))), {}};
      }
      window.coordinates[axis] = {.offset = is_inside ? *at : folded(*at, size, edges[axis])};
    }
    return redirected(access, *source, window_map(window, IndexMap::dense(source->shape)));
  }

  // The position that a gather reads, if its index is a number and is in range.
  static std::optional<std::int64_t> known_position(const Node& node) {
    const auto* gather = node.as<op::Gather>();
    const auto index = gather != nullptr ? literal_value(node.operand(1)) : std::nullopt;
    if (!index) return std::nullopt;
    const std::int64_t size = node.operand(0).shape[gather->axis];
    auto position = index->as<std::int64_t>();
    if (position < 0 && gather->from_end) position += size;
    return position >= 0 && position < size ? std::optional(position) : std::nullopt;
  }

  std::optional<Access> at_position(const Access& access, std::int64_t position) const {
    const Node& source = access.node->operand(0);
    IndexMap map = IndexMap::dense(source.shape);
    map.offset = position * std::exchange(map.strides[access.node->as<op::Gather>()->axis], 0);
    return redirected(access, source, map);
  }

  const Shape& space_;
  PointGroup found_;
  /// The ways in which each node has been read so far.
  NodeMap<std::vector<IndexMap>> maps_;
};

}  // namespace

std::optional<PointGroup> point_group(const Shape& space, std::span<const Access> wanted) {
  return PointFuser(space).run(wanted);
}

}  // namespace muricea
