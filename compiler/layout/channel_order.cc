#include "muricea/compiler/layout/channel_order.h"

#include <algorithm>
#include <utility>

#include "muricea/ops/shapes.h"

namespace muricea {

std::optional<ChannelOrder> ChannelOrder::of(const Shape& shape, ChannelPlace place) {
  const std::int64_t outer = place.inner * place.channels;
  ChannelOrder order;
  order.shape_ = shape;
  std::int64_t below = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const std::int64_t first = below;
    const std::int64_t end = below * shape[axis];
    for (const std::int64_t cut : {place.inner, outer, end}) {
      if (cut > end || (cut <= below && first < end) || cut < below) continue;
      if (cut % below != 0) return std::nullopt;
      const Role role = below < place.inner ? Role::inner
                        : below < outer     ? Role::channels
                                            : Role::outer;
      order.factors_.push_back({axis, cut / below, below / first, role});
      below = cut;
      if (cut == end) break;
    }
  }
  if (std::ssize(order.factors_) > kMaxRank) return std::nullopt;
  std::ranges::reverse(order.factors_);
  for (const Role role : {Role::outer, Role::inner, Role::channels}) {
    for (int i = 0; i < std::ssize(order.factors_); ++i) {
      if (order.factors_[i].role != role) continue;
      order.order_.push_back(i);
      order.moved_.push_back(order.factors_[i].size);
    }
  }
  return order;
}

Expr ChannelOrder::moved(const Expr& x) const {
  const Node& node = Node::of(x);
  if (!node.is<op::Broadcast>()) return transpose(reshape(x, factored_shape()), order_);
  Shape small;
  for (const Factor& factor : factors_)
    small.push_back(node.operand(0).shape[factor.axis] > 1 ? factor.size : 1);
  return broadcast_to(transpose(reshape(node.operands[0], small), order_), moved_);
}

Expr ChannelOrder::restored(const Expr& x) const {
  Axes back = order_;
  for (int i = 0; i < order_.rank(); ++i) back[static_cast<int>(order_[i])] = i;
  Shape shape = std::vector<std::int64_t>(shape_.size(), 1);
  for (int i = 0; i < order_.rank(); ++i) shape[origin_of(i)] *= x.shape()[i];
  return reshape(transpose(x, back), shape);
}

int ChannelOrder::moved_axis(int axis) const {
  return static_cast<int>(std::ranges::find(order_, axis) - order_.begin());
}

std::int64_t ChannelOrder::count_of(Role role, AxisSet axes) const {
  std::int64_t count = 1;
  for (const Factor& factor : factors_)
    count *= factor.role == role && axes[factor.axis] ? factor.size : 1;
  return count;
}

ChannelPlace ChannelOrder::place_without(AxisSet axes) const {
  return {count_of(Role::channels, ~axes), count_of(Role::inner, ~axes)};
}

bool ChannelOrder::keeps_order_of(AxisSet axes) const { return place_without(~axes).is_last(); }

IndexMap ChannelOrder::moved(const IndexMap& map) const {
  IndexMap result = {.offset = map.offset};
  for (int i = 0; i < order_.rank(); ++i)
    result.strides[i] = map.strides[origin_of(i)] * factors_[order_[i]].step;
  return result;
}

Shape ChannelOrder::factored_shape() const {
  Shape shape;
  for (const Factor& factor : factors_) shape.push_back(factor.size);
  return shape;
}

std::optional<std::vector<IndexMap>> ChannelOrder::factored(
    const std::vector<IndexMap>& coordinates, const Shape& space) const {
  std::vector<IndexMap> rest = coordinates;
  std::vector<IndexMap> found;
  found.reserve(factors_.size());
  for (const Factor& factor : factors_) {
    // The coarser factors come first, and each takes the strides that are whole steps of its own.
    IndexMap& whole = rest[factor.axis];
    IndexMap& own = found.emplace_back(IndexMap{.offset = whole.offset / factor.step});
    whole.offset %= factor.step;
    for (int axis = 0; axis < space.rank(); ++axis) {
      if (whole.strides[axis] % factor.step == 0)
        own.strides[axis] = std::exchange(whole.strides[axis], 0) / factor.step;
    }
    const auto [lowest, highest] = index_range(space, own);
    if (factor.size < shape_[factor.axis] && (lowest < 0 || highest >= factor.size))
      return std::nullopt;
  }
  return found;
}

}  // namespace muricea
