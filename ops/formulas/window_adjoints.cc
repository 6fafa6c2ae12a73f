#include "muricea/ops/formulas/window_adjoints.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// The operand's coordinates as functions of the result's.
class Coordinates {
 public:
  /// Starts with the identity map on the first `shared` axes.
  Coordinates(const Expr& x, int shared) : x_(x), maps_(x.shape().size()) {
    for (int axis = 0; axis < shared; ++axis) maps_[axis].strides[axis] = 1;
  }

  IndexMap& operator[](int axis) { return maps_[axis]; }

  Expr window(const Shape& shape, const Scalar& fill) && {
    return window_at(x_, std::move(maps_), fill, shape);
  }

 private:
  Expr x_;
  std::vector<IndexMap> maps_;
};

Scalar zero_of(const Expr& x) { return Scalar(0).cast(x.dtype()); }

// Folds by gathering. Each output axis is split in two, with position q · stride + r. That position
// receives element j · stride + r of window q - j or, if the stride is 1, element j of window q - j
// · dilation.
Expr fold_undilated_or_unstrided(const Expr& x, const std::vector<WindowAxis>& axes) {
  const int count = static_cast<int>(axes.size());
  Coordinates source(x, 1);
  Shape split = {x.shape()[0]};
  Shape joined = split;
  for (int i = 0; i < count; ++i) {
    const WindowAxis& axis = axes[i];
    const int q = 1 + 2 * i;
    const int j = 1 + 2 * count + i;
    source[1 + i].offset = axis.before / axis.stride;
    source[1 + i].strides[q] = 1;
    source[1 + i].strides[j] = -axis.dilation;
    source[1 + count + i].strides[q + 1] = 1;
    source[1 + count + i].strides[j] = axis.stride;
    split.push_back(ceil_divide(axis.before % axis.stride + axis.length, axis.stride));
    split.push_back(axis.stride);
    joined.push_back(split[q] * axis.stride);
  }
  Axes overlaps;
  for (const WindowAxis& axis : axes) {
    overlaps.push_back(split.rank());
    split.push_back(ceil_divide(axis.size, axis.stride));
  }
  Expr sums = reshape(sum(std::move(source).window(split, zero_of(x)), overlaps), joined);
  for (int i = 0; i < count; ++i) {
    const std::int64_t start = axes[i].before % axes[i].stride;
    sums = slice(sums, 1 + i, start, start + axes[i].length);
  }
  return sums;
}

// This function and the next need x to have exactly one axis before those of the windows.
Expr fold_lines_or_planes(const Expr& x, const std::vector<WindowAxis>& axes) {
  const int count = static_cast<int>(axes.size());
  Expr spaced = x;
  std::vector<WindowAxis> simple = axes;
  for (int i = 0; i < count; ++i) {
    WindowAxis& axis = simple[i];
    if (axis.stride == 1 || axis.dilation == 1) continue;
    axis.size = axis.span();
    spaced = unslice(spaced, 1 + count + i, 0, std::exchange(axis.dilation, 1), axis.size);
  }
  return fold_undilated_or_unstrided(spaced, simple);
}

// One fold would need too many axes, so this folds the planes, and then the lines through them.
Expr fold_volumes(const Expr& x, const std::vector<WindowAxis>& axes) {
  const std::int64_t leading = x.shape()[0];
  const auto& [deep, high, wide] = std::tie(axes[0], axes[1], axes[2]);
  const std::int64_t area = high.length * wide.length;
  const Expr planes = fold_lines_or_planes(
      reshape(transpose(x, {0, 1, 4, 2, 3, 5, 6}),
              {leading * deep.count * deep.size, high.count, wide.count, high.size, wide.size}),
      {high, wide});
  const WindowAxis whole_plane = {area, area, 1, 1, 1, 0};
  return fold_lines_or_planes(
      transpose(reshape(planes, {leading, deep.count, deep.size, area, 1}), {0, 1, 3, 2, 4}),
      {deep, whole_plane});
}

// The VJP of padding, which slices the gradient starting at `corner`.
struct PadVjp {
  AxisList corner;

  static constexpr std::string_view kName = "pad_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation};
  static constexpr std::tuple kFields = {Field{"corner", &PadVjp::corner}};
  static std::string_view label() { return "pad"; }

  TensorType types(const Signature& in) const {
    in.require_operands(2);
    const Shape& outer = in[0].shape();
    const Shape& inner = in[1].shape();
    bool fits = outer.rank() == inner.rank() && corner.rank() == inner.rank();
    for (int axis = 0; fits && axis < inner.rank(); ++axis)
      fits = corner[axis] >= 0 && corner[axis] <= outer[axis] - inner[axis];
    if (!fits) in.refuse<ShapeError>("the operand does not lie in the value at {}", corner);
    return in.type(0);
  }

  Exprs vjp(const Pullback& pullback) const {
    Expr g = pullback.gradient();
    for (int axis = 0; axis < corner.rank(); ++axis)
      g = slice(g, axis, corner[axis], corner[axis] + pullback.operand().shape()[axis]);
    return {g};
  }

  Exprs jvp(const Pushforward& pushforward) const {
    const Expr t = pushforward.tangent();
    return {embed(t, pushforward.result.shape(), corner, zero_of(t))};
  }

  Exprs vmap(const Batching& batching) const {
    AxisList after_the_items = {0};
    for (const std::int64_t start : corner) after_the_items.push_back(start);
    return batching.through(PadVjp{after_the_items});
  }
};

// The VJP of `unfold` or `fold`. Each is the other's adjoint.
struct WindowsVjp {
  bool is_folded;
  AxisList stride = {};
  AxisList dilation = {};
  AxisList before = {};

  static constexpr std::string_view kName = "windows_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static constexpr std::tuple kFields = {
      Field{"is_folded", &WindowsVjp::is_folded}, Field{"stride", &WindowsVjp::stride},
      Field{"dilation", &WindowsVjp::dilation}, Field{"before", &WindowsVjp::before}};
  std::string_view label() const { return is_folded ? "fold" : "windows"; }

  static WindowsVjp along(const std::vector<WindowAxis>& axes, bool is_folded) {
    WindowsVjp record{is_folded};
    for (const WindowAxis& axis : axes) {
      record.stride.push_back(axis.stride);
      record.dilation.push_back(axis.dilation);
      record.before.push_back(axis.before);
    }
    return record;
  }

  std::vector<WindowAxis> axes(const Node& value, const Node& operand) const {
    const Shape& whole = (is_folded ? value : operand).shape;
    const Shape& windows = (is_folded ? operand : value).shape;
    const int count = stride.rank();
    std::vector<WindowAxis> all;
    all.reserve(stride.size());
    for (int i = 0; i < count; ++i) {
      all.push_back({whole[i - count], windows[i - 2 * count], windows[i - count], stride[i],
                     dilation[i], before[i]});
    }
    return all;
  }

  TensorType types(const Signature& in) const {
    in.require_operands(2);
    const Shape& whole = in[is_folded ? 0 : 1].shape();
    const Shape& windows = in[is_folded ? 1 : 0].shape();
    const int leading = whole.rank() - stride.rank();
    if (stride.empty() || dilation.rank() != stride.rank() || before.rank() != stride.rank() ||
        leading < 0 || windows.rank() != whole.rank() + stride.rank() ||
        sub_shape(windows, 0, leading) != sub_shape(whole, 0, leading)) {
      in.refuse<ShapeError>("the settings do not fit the ranks");
    }
    if (stride.rank() > kMostWindowAxes ||
        !std::ranges::all_of(axes(Node::of(in[0]), Node::of(in[1])), &WindowAxis::is_valid)) {
      in.refuse<ShapeError>("the settings do not give these windows");
    }
    return in.type(0);
  }

  Exprs vjp(const Pullback& pullback) const {
    const Expr& g = pullback.gradient();
    const std::vector<WindowAxis> all = axes(pullback.node(), Node::of(pullback.operand()));
    return {is_folded ? unfold(g, all, zero_of(g)) : fold(g, all)};
  }

  Exprs jvp(const Pushforward& pushforward) const {
    const Expr t = pushforward.tangent();
    const std::vector<WindowAxis> all = axes(pushforward.node(), Node::of(pushforward.operand()));
    return {is_folded ? fold(t, all) : unfold(t, all, zero_of(t))};
  }

  bool masks(const Node& node) const {
    return !is_folded &&
           !std::ranges::all_of(axes(node, node.operand(1)), &WindowAxis::reads_every_element);
  }
};

}  // namespace

Expr window_at(const Expr& x, std::vector<IndexMap> coordinates, const Scalar& fill,
               const Shape& shape) {
  check_shape("windows", shape);
  if (x.shape().count() == 0 || shape.count() == 0) return broadcast_to(literal(fill), shape);
  AxisSet guarded;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    for (int along = 0; along < shape.rank(); ++along) {
      if (shape[along] == 1) coordinates[axis].strides[along] = 0;
    }
    const IndexRange range = index_range(shape, coordinates[axis]);
    guarded[axis] = range.lowest < 0 || range.highest >= x.shape()[axis];
  }
  return Node{op::Window{std::move(coordinates), guarded, fill}, x.dtype(), shape, {x}}.into_expr();
}

Expr embed(const Expr& x, const Shape& shape, const AxisList& corner, const Scalar& fill) {
  if (shape == x.shape()) return alias(x);
  Coordinates source(x, shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) source[axis].offset = -corner[axis];
  return apply_op(PadVjp{corner}, {std::move(source).window(shape, fill), x});
}

Expr without_padding(const Expr& x, int axis, std::int64_t length) {
  const Node& node = Node::of(x);
  Shape shape = node.shape;
  shape[axis] = length;
  const auto* padding = node.as<PadVjp>();
  if (padding != nullptr && padding->corner[axis] == 0 && node.operand(1).shape == shape)
    return node.operands[1];
  return slice(x, axis, 0, length);
}

Expr unslice(const Expr& x, int axis, std::int64_t start, std::int64_t step, std::int64_t size) {
  Shape shape = x.shape();
  const std::int64_t count = std::exchange(shape[axis], size);
  if (step == 1 || count == 1) {
    AxisList corner = std::vector<int>(shape.size());
    corner[axis] = start;
    return embed(x, shape, corner, zero_of(x));
  }
  // The axis is split in two, so that the slice is one column.
  const std::int64_t outer = around(shape, axis)[0];
  const std::int64_t inner = around(shape, axis)[2];
  const std::int64_t rows = ceil_divide(size, step);
  const Expr spaced = embed(reshape(x, {outer, count, 1, inner}), {outer, rows, step, inner},
                            {0, start / step, start % step, 0}, zero_of(x));
  return reshape(slice(reshape(spaced, {outer, rows * step, inner}), 1, 0, size), shape);
}

Expr unfold(const Expr& x, const std::vector<WindowAxis>& axes, const Scalar& fill) {
  const int count = static_cast<int>(axes.size());
  const int leading = x.shape().rank() - count;
  Coordinates source(x, leading);
  Shape shape = sub_shape(x.shape(), 0, leading);
  for (int i = 0; i < count; ++i) {
    source[leading + i].offset = -axes[i].before;
    source[leading + i].strides[leading + i] = axes[i].stride;
    source[leading + i].strides[leading + count + i] = axes[i].dilation;
    shape.push_back(axes[i].count);
  }
  for (const WindowAxis& axis : axes) shape.push_back(axis.size);
  return apply_op(WindowsVjp::along(axes, false), {std::move(source).window(shape, fill), x});
}

Expr fold(const Expr& x, const std::vector<WindowAxis>& axes) {
  const int count = static_cast<int>(axes.size());
  Shape shape = sub_shape(x.shape(), 0, x.shape().rank() - 2 * count);
  Shape flat = {shape.count()};
  for (int axis = shape.rank(); axis < x.shape().rank(); ++axis) flat.push_back(x.shape()[axis]);
  for (const WindowAxis& axis : axes) shape.push_back(axis.length);
  const Expr sums = (count == 3 ? fold_volumes : fold_lines_or_planes)(reshape(x, flat), axes);
  return apply_op(WindowsVjp::along(axes, true), {reshape(sums, shape), x});
}

}  // namespace muricea
