// The rules of the ops that only rearrange elements.
#include <cstdlib>

#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

TensorType op::Reshape::types(const Signature& in) {
  in.require_operands(1);
  const Shape& shape = in.declared().shape;
  if (shape.count() != in[0].shape().count())
    in.refuse<ShapeError>("{} holds another number of elements", shape);
  return {in[0].dtype(), shape};
}

Exprs op::Reshape::vjp(const Pullback& pullback) {
  return {reshape(pullback.gradient(), pullback.operand().shape())};
}

TensorType op::Broadcast::types(const Signature& in) {
  in.require_operands(1);
  const Shape& shape = in.declared().shape;
  if (shape.rank() != in[0].shape().rank() || in.broadcast(in[0].shape(), shape) != shape)
    in.refuse<ShapeError>("it does not stretch to {} at the same rank", shape);
  return {in[0].dtype(), shape};
}

Exprs op::Broadcast::vjp(const Pullback& pullback) {
  return {sum_to(pullback.gradient(), pullback.operand().shape())};
}

TensorType op::Transpose::types(const Signature& in) const {
  in.require_operands(1);
  const Shape& given = in[0].shape();
  if (in.axes(order, given.rank()).count() != given.size())
    in.refuse<ShapeError>("the order {} does not name all {} axes", order, given.rank());
  Shape shape;
  for (const std::int64_t axis : order) {
    in.require_axis(static_cast<int>(axis));
    shape.push_back(given[static_cast<int>(axis)]);
  }
  return {in[0].dtype(), shape};
}

Exprs op::Transpose::vjp(const Pullback& pullback) const {
  Axes inverse = order;
  for (int axis = 0; axis < inverse.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
  return {transpose(pullback.gradient(), inverse)};
}

Exprs op::Transpose::vmap(const Batching& batching) const {
  Axes after_the_items = {0};
  for (const std::int64_t axis : order) after_the_items.push_back(axis + 1);
  return batching.through(Transpose{after_the_items});
}

TensorType op::Slice::types(const Signature& in) const {
  in.require_operands(1);
  in.require_axis(axis);
  Shape shape = in[0].shape();
  const std::int64_t size = shape[axis];
  const std::int64_t count = shape[axis] = in.declared().shape[axis];
  if (step == 0 || step < -size - 1 || step > size + 1 || start < -1 || start > size)
    in.refuse<ShapeError>("the start {} or the step {} is outside axis {}", start, step, axis);
  const std::int64_t room = step > 0 ? size - 1 - start : start;
  if (count > 0 && (start < 0 || start == size || count - 1 > room / std::abs(step)))
    in.refuse<ShapeError>("{} elements from {} on leave axis {}", count, start, axis);
  return {in[0].dtype(), shape};
}

Exprs op::Slice::vjp(const Pullback& pullback) const {
  const Expr& g = pullback.gradient();
  const std::int64_t size = pullback.operand().shape()[axis];
  if (step > 0) return {unslice(g, axis, start, step, size)};
  return {unslice(flip(g, axis), axis, start + (g.shape()[axis] - 1) * step, -step, size)};
}

// A loop's stacks are padded for each item, and mostly sliced again at once.
Exprs op::Slice::vmap(const Batching& batching) const {
  if (start == 0 && step == 1)
    return {without_padding(batching.mapped(), axis + 1, batching.result.shape()[axis])};
  return batching.through(Slice{axis + 1, start, step});
}

TensorType op::Concat::types(const Signature& in) const {
  in.require_axis(axis);
  TensorType joined = in.type(0);
  joined.shape[axis] = 0;
  for (const Expr& part : in.operands()) {
    TensorType others = Node::of(part).type();
    if (others.shape.rank() == joined.shape.rank()) others.shape[axis] = joined.shape[axis];
    if (others != joined || part.shape().count() == 0)
      in.refuse<ShapeError>("a part is empty, or differs in more than axis {}", axis);
    joined.shape[axis] += part.shape()[axis];
    in.require_shape(joined.shape);
  }
  return joined;
}

Exprs op::Concat::vjp(const Pullback& pullback) const {
  Exprs gradients;
  std::int64_t start = 0;
  for (const Expr& part : pullback.node().operands) {
    gradients.push_back(slice(pullback.gradient(), axis, start, start + part.shape()[axis]));
    start += part.shape()[axis];
  }
  return gradients;
}

Exprs op::Concat::vmap(const Batching& batching) const {
  return batching.through(Concat{axis + 1});
}

}  // namespace muricea
