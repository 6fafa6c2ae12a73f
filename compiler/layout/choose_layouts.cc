#include "muricea/compiler/layout/choose_layouts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/layout/channel_order.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/convolution/channels_last.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

bool has_no_composite(const Node& node) { return !node.is_or_depends_on(Form::composite); }

ChannelPlace place_in_images(const Shape& shape) {
  return {shape[1], sub_shape(shape, 2, shape.rank()).count()};
}

// Finds the axes of a view or a window along which it steps through its operand's channels. If
// those have an axis to themselves in the operand, any padding of that axis is channels too.
std::optional<ChannelPlace> place_in_view(const Node& view, ChannelPlace place, bool is_whole) {
  const IndexMap map = view_map(view);
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const std::int64_t stride = map.strides[axis];
    if (stride <= 0 || place.inner % stride != 0) continue;
    const std::int64_t within = place.inner / stride;
    const std::int64_t steps = view.shape[axis] / within;
    std::int64_t channels = is_whole ? steps : std::min(steps, place.channels);
    if (steps < 2 || view.shape[axis] % (within * channels) != 0) continue;
    // Axes between the items and these are groups of channels, as after `split`.
    for (int outer = axis - 1; outer > 0 && map.strides[outer] < place.inner * place.channels;)
      channels *= view.shape[outer--];
    return ChannelPlace{channels, within * around(view.shape, axis)[2]};
  }
  return std::nullopt;
}

// A value that replaces a node, and where its channels are if they lie last in memory.
struct Replacement {
  Expr value;
  std::optional<ChannelPlace> place = {};
};

Expr same_op_on(const Node& node, Op op, const ChannelOrder& order, const Shape& shape) {
  Exprs operands = node.operands;
  for (Expr& x : operands) x = order.moved(x);
  return order.restored(Node{std::move(op), node.dtype, shape, std::move(operands)}.into_expr());
}

std::optional<Replacement> moved_reduction(const Node& node, const ChannelOrder& order) {
  const auto [reducer, axes] = *node.as<op::Reduce>();
  if (gives_index(reducer) && !order.keeps_order_of(axes)) return std::nullopt;
  AxisSet moved_axes;
  Shape shape = order.moved_shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    moved_axes[axis] = axes[order.origin_of(axis)];
    if (moved_axes[axis]) shape[axis] = 1;
  }
  return {
      {same_op_on(node, op::Reduce{reducer, moved_axes}, order, shape), order.place_without(axes)}};
}

// Any other view is a window too. Its result gets the new order, in case it has to be stored. Its
// operand is only cut into factors, which is enough for fusion to see through the transposes.
op::Window as_window(const Node& node) {
  if (const auto* window = node.as<op::Window>()) return *window;
  op::Window window = {std::vector<IndexMap>(node.shape.size()), {}, Scalar(0).cast(node.dtype)};
  const auto* transpose = node.as<op::Transpose>();
  for (int axis = 0; axis < node.shape.rank(); ++axis)
    window.coordinates[transpose != nullptr ? transpose->order[axis] : axis].strides[axis] = 1;
  if (const auto* slice = node.as<op::Slice>()) {
    window.coordinates[slice->axis].offset = slice->start;
    window.coordinates[slice->axis].strides[slice->axis] = slice->step;
  }
  return window;
}

std::optional<Replacement> moved_view(const Expr& x, const ChannelOrder& source,
                                      ChannelPlace source_place) {
  const Node& node = Node::of(x);
  const std::optional<ChannelPlace> place = place_in_view(node, source_place, source.keeps_axes());
  if (!place || place->is_last()) return std::nullopt;
  const std::optional<ChannelOrder> order = ChannelOrder::of(node.shape, *place);
  if (!order) return std::nullopt;
  if (node.is<op::Broadcast>()) return {{order->restored(order->moved(x)), place}};
  op::Window window = as_window(node);
  for (IndexMap& coordinate : window.coordinates) coordinate = order->moved(coordinate);
  const auto coordinates = source.factored(window.coordinates, order->moved_shape());
  if (!coordinates) return std::nullopt;
  const Expr operand = reshape(node.operands[0], source.factored_shape());
  return {{order->restored(window_at(operand, *coordinates, window.fill, order->moved_shape())),
           place}};
}

// For a shift, a gather or a concatenation, if the channels are one whole axis of an operand.
template <class Record>
std::optional<Replacement> moved_along_axis(const Node& node, const ChannelOrder& order) {
  const int rank = node.shape.rank();
  const int channel_axis = order.origin_of(order.moved_shape().rank() - 1);
  if (!order.keeps_axes() || channel_axis == rank - 1 ||
      order.place_without(AxisSet().set(channel_axis)).channels > 1) {
    return std::nullopt;
  }
  const auto moved = [&](const Expr& x) { return moveaxis(x, channel_axis, -1); };
  Record record = *node.as<Record>();
  record.axis = record.axis == channel_axis ? rank - 1 : record.axis - (record.axis > channel_axis);
  Exprs operands = node.operands;
  std::ranges::transform(operands, operands.begin(), moved);
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != channel_axis) shape.push_back(node.shape[axis]);
  }
  shape.push_back(node.shape[channel_axis]);
  const Expr result = Node{record, node.dtype, shape, std::move(operands)}.into_expr();
  return {{moveaxis(result, -1, channel_axis),
           ChannelPlace{node.shape[channel_axis], around(node.shape, channel_axis)[2]}}};
}

// `place` is that of the channels in the operand of this number.
std::optional<Replacement> following(const Expr& x, std::size_t number, ChannelPlace place) {
  const Node& node = Node::of(x);
  if (node.is<op::Reshape>()) return {{x, place}};
  const std::optional<ChannelOrder> order = ChannelOrder::of(node.operand(number).shape, place);
  if (!order) return std::nullopt;
  if (is_pointwise(node)) return {{same_op_on(node, node.op, *order, order->moved_shape()), place}};
  if (node.is<op::Reduce>()) return moved_reduction(node, *order);
  if (node.is<op::Shift>()) return moved_along_axis<op::Shift>(node, *order);
  if (node.is<op::Gather>()) return moved_along_axis<op::Gather>(node, *order);
  if (node.is<op::Concat>()) return moved_along_axis<op::Concat>(node, *order);
  return node.is_view() || node.is<op::Window>() ? moved_view(x, *order, place) : std::nullopt;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(const NodeTest& is_claimed) : is_claimed_(is_claimed) {}

  Expr operator()(const Expr& x, const Node& original) {
    const Node& node = Node::of(x);
    const auto has_place = [this](const Expr& y) { return places_.find(Node::of(y)) != nullptr; };
    const auto operand = std::ranges::find_if(original.operands, has_place);
    const bool follows = operand != original.operands.end();
    std::optional<Replacement> found;
    if (node.shape.count() == 0) return x;
    if (node.is<op::Convolution>()) {
      found = moved_convolution(node, follows);
    } else if (follows) {
      found = following(x, operand - original.operands.begin(), places_[Node::of(*operand)]);
    }
    if (!found) return x;
    if (found->place && !found->place->is_last()) places_[original] = *found->place;
    return node.name.empty() ? found->value : named(found->value, node.name);
  }

 private:
  // Whether a user has transposed an image, whose channels are last in memory.
  static bool lies_channels_last(const Expr& x) {
    const Access access = through_views(x.shape(), {&Node::of(x), IndexMap::dense(x.shape())});
    return access.map.strides[1] == 1 && !place_in_images(x.shape()).is_last();
  }

  std::optional<Replacement> moved_convolution(const Node& node, bool follows) const {
    const op::Convolution& record = *node.as<op::Convolution>();
    const auto is_empty = [](const Expr& x) { return x.shape().count() == 0; };
    if (std::ranges::any_of(node.operands, is_empty)) return std::nullopt;
    const ConvolutionTensors<Shape> shapes = record.shapes(node.operands);
    const bool is_pointwise = std::ranges::all_of(record.axes(shapes), [](const WindowAxis& axis) {
      return axis.size == 1 && axis.stride == 1 && axis.count == axis.length;
    });
    for (const std::size_t i : {0, 1}) {
      follows = follows || (record.takes()[i] != ConvolutionTensor::weight &&
                            lies_channels_last(node.operands[i]));
    }
    const bool is_depthwise = shapes.w[1] == 1 && shapes.w[0] == record.groups;
    const bool may_stay = is_depthwise ? record.gives != ConvolutionTensor::weight : is_pointwise;
    if (may_stay && !follows) return std::nullopt;
    const Expr result = with_channels_last(node);
    if (!is_claimed_(Node::of(result))) return std::nullopt;
    if (record.gives == ConvolutionTensor::weight) return {{with_channels_first(result)}};
    return {{with_channels_first(result), place_in_images(node.shape)}};
  }

  const NodeTest& is_claimed_;
  /// For the nodes of the first graph whose replacements have their channels last in memory.
  NodeMap<ChannelPlace> places_;
};

}  // namespace

std::vector<Expr> choose_layouts(std::span<const Expr> roots, const NodeTest& is_claimed) {
  LayoutChooser chooser(is_claimed);
  return rewrite(roots, std::ref(chooser), has_no_composite);
}

std::vector<Expr> rearranged_weights(std::span<const Expr> roots) {
  std::vector<Expr> weights;
  for_each_node(roots, has_no_composite, [&weights](const Expr& x) {
    const Node& node = Node::of(x);
    const auto* record = node.as<op::ChannelsLastConvolution>();
    if (record != nullptr && record->gives != ConvolutionTensor::weight)
      weights.push_back(record->named(node.operands).w);
  });
  return weights;
}

}  // namespace muricea
