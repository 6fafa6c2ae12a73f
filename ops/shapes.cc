#include "muricea/ops/shapes.h"

#include <algorithm>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

// A view of a weakly typed value is weakly typed too.
Expr view(Op op, const Expr& x, const Shape& shape) {
  return Node{std::move(op), x.dtype(), shape, {x}, {}, Node::of(x).weak}.into_expr();
}

Shape infer_size(const Call& call, Shape shape, std::int64_t count) {
  const auto unknown = static_cast<int>(std::ranges::find(shape, -1) - shape.begin());
  if (unknown == shape.rank()) return shape;
  if (std::ranges::count(shape, -1) > 1) call.refuse<ShapeError>("{} has more than one -1", shape);
  const Shape asked = shape;
  shape[unknown] = 1;
  call.require_shape(shape);
  if (shape.count() == 0 || count % shape.count() != 0) {
    call.refuse<ShapeError>("no one size in place of the -1 in {} gives {} elements", asked, count);
  }
  shape[unknown] = count / shape.count();
  return shape;
}

DType joined_dtype(const Call& call, const std::vector<Expr>& parts) {
  if (parts.empty()) call.refuse<ShapeError>("there is nothing to join");
  return common_dtype(parts);
}

}  // namespace

Expr reshape(const Expr& x, const Shape& shape) {
  const Call call("reshape", x);
  const Shape target = infer_size(call, shape, x.shape().count());
  call.require_shape(target);
  if (target.count() != x.shape().count()) {
    call.refuse<ShapeError>("{} holds {} elements, not {}", target, target.count(),
                            x.shape().count());
  }
  return x.shape() == target ? alias(x) : view(op::Reshape{}, x, target);
}

Expr transpose(const Expr& x) {
  Axes reversed;
  for (int axis = x.shape().rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return transpose(x, reversed);
}

Expr transpose(const Expr& x, const Axes& order) {
  const Call call("transpose", x);
  const int rank = x.shape().rank();
  if (std::cmp_not_equal(call.axes(order, rank).count(), rank)) {
    call.refuse<ShapeError>("the order {} does not name all {} axes", order, rank);
  }
  Axes from_front;
  Shape shape;
  for (const std::int64_t given : order) {
    const int axis = call.axis(given, rank);
    from_front.push_back(axis);
    shape.push_back(x.shape()[axis]);
  }
  return std::ranges::is_sorted(from_front) ? alias(x) : view(op::Transpose{from_front}, x, shape);
}

Expr broadcast_to(const Expr& x, const Shape& shape) {
  if (x.shape() == shape) return alias(x);
  const Call call("broadcast_to", x);
  call.require_shape(shape);
  if (call.broadcast(x.shape(), shape) != shape) {
    call.refuse<ShapeError>("it cannot shrink to {}", shape);
  }
  Shape padded = shape;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    padded[axis] = axis < -x.shape().rank() ? 1 : x.shape()[axis];
  }
  const Expr same_rank = padded == x.shape() ? x : reshape(x, padded);
  return padded == shape ? same_rank : view(op::Broadcast{}, same_rank, shape);
}

Expr slice(const Expr& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  const Call call("slice", x);
  axis = call.axis(axis, x.shape().rank());
  if (step == 0) call.refuse<ShapeError>("the step is 0");
  const std::int64_t size = x.shape()[axis];
  step = std::clamp(step, -size - 1, size + 1);
  const std::int64_t before_first = step < 0 ? -1 : 0;
  const auto bound = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, before_first, size + before_first);
  };
  start = bound(start);
  const std::int64_t distance = step < 0 ? start - bound(stop) : bound(stop) - start;

  Shape shape = x.shape();
  shape[axis] = distance > 0 ? ceil_divide(distance, std::abs(step)) : 0;
  if (step > 0 && shape == x.shape()) return alias(x);
  return view(op::Slice{axis, start, step}, x, shape);
}

Expr squeeze(const Expr& x) {
  Shape shape;
  for (const std::int64_t size : x.shape()) {
    if (size != 1) shape.push_back(size);
  }
  return reshape(x, shape);
}

Expr squeeze(const Expr& x, const Axes& axes) {
  const Call call("squeeze", x);
  const AxisSet dropped = call.axes(axes, x.shape().rank());
  Shape shape;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    if (!dropped[axis]) {
      shape.push_back(size);
    } else if (size != 1) {
      call.refuse<ShapeError>("axis {} has size {}, not 1", axis, size);
    }
  }
  return reshape(x, shape);
}

Expr expand_dims(const Expr& x, const Axes& axes) {
  const Call call("expand_dims", x);
  const int rank = x.shape().rank() + axes.rank();
  call.require_rank(rank);
  const AxisSet added = call.axes(axes, rank);
  Shape shape;
  for (int axis = 0, old = 0; axis < rank; ++axis) {
    shape.push_back(added[axis] ? 1 : x.shape()[old++]);
  }
  return reshape(x, shape);
}

Expr concat(const std::vector<Expr>& parts, int axis) {
  const Call call("concat", parts);
  const DType dtype = joined_dtype(call, parts);
  Shape shape = parts[0].shape();
  axis = call.axis(axis, shape.rank());
  shape[axis] = 0;

  std::vector<Expr> operands;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Shape others = parts[i].shape();
    if (others.rank() == shape.rank()) others[axis] = shape[axis];
    if (others != shape) {
      call.refuse<ShapeError>("part {} is {} and part 0 is {}, but only axis {} may differ", i,
                              parts[i].shape(), parts[0].shape(), axis);
    }
    shape[axis] += parts[i].shape()[axis];
    call.require_shape(shape);
    if (parts[i].shape().count() > 0) operands.push_back(promote_to(call, parts[i], dtype));
  }
  if (operands.empty()) return zeros(shape, dtype);
  if (operands.size() == 1) return alias(operands[0]);
  const bool weak = real_dtype(dtype) == f64 && all_weak(parts);
  return Node{op::Concat{axis}, dtype, shape, std::move(operands), {}, weak}.into_expr();
}

Expr stack(const std::vector<Expr>& parts, int axis) {
  const Call call("stack", parts);
  const DType dtype = joined_dtype(call, parts);
  const Shape& shape = parts[0].shape();
  call.require_rank(shape.rank() + 1);
  axis = call.axis(axis, shape.rank() + 1);

  std::vector<Expr> layers;
  for (const Expr& part : parts) {
    if (part.shape() != shape) {
      call.refuse<ShapeError>("part {} is {} and part 0 is {}, but all need one shape",
                              layers.size(), part.shape(), shape);
    }
    layers.push_back(
        expand_dims(real_dtype(dtype) == f64 ? part : promote_to(call, part, dtype), axis));
  }
  return concat(layers, axis);
}

}  // namespace muricea
