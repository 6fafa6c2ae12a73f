#include "muricea/ops/products.h"

#include <array>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

bool is_in_row_major_order(const Node& given) {
  const Node& node = through_aliases(given);
  return !node.is_view() || node.is<op::Reshape>();
}

Expr batched_matmul(const Expr& a, const Expr& b) {
  return Node{
      op::Matmul{}, a.dtype(), with_matrix(batch_of(a), a.shape()[-2], b.shape()[-1]), {a, b}}
      .into_expr();
}

void require_equal_inner(const Call& call, std::int64_t a, std::int64_t b) {
  if (a != b) call.refuse<ShapeError>("the inner sizes {} and {} differ", a, b);
}

// The axes outside `summed`, whose sizes are appended to `shape`.
Axes free_axes(const Expr& x, AxisSet summed, Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (summed[axis]) continue;
    axes.push_back(axis);
    shape.push_back(x.shape()[axis]);
  }
  return axes;
}

Expr as_matrix(const Expr& x, const Axes& row_axes, const Axes& column_axes) {
  Axes order = row_axes;
  for (const std::int64_t axis : column_axes) order.push_back(axis);
  const Expr moved = transpose(x, order);
  return reshape(moved, {sub_shape(moved.shape(), 0, row_axes.rank()).count(),
                         sub_shape(moved.shape(), row_axes.rank(), order.rank()).count()});
}

Expr contract(std::string_view name, const Expr& a, const Expr& b, const Axes& a_axes,
              const Axes& b_axes) {
  const std::array operands = {a, b};
  const Call call(name, operands);
  call.require_arithmetic(Domain::complex);
  if (a_axes.rank() != b_axes.rank()) {
    call.refuse<ShapeError>("the axes {} and {} do not pair up", a_axes, b_axes);
  }
  const AxisSet a_summed = call.axes(a_axes, a.shape().rank());
  const AxisSet b_summed = call.axes(b_axes, b.shape().rank());
  for (int i = 0; i < a_axes.rank(); ++i) {
    require_equal_inner(call, a.shape()[static_cast<int>(a_axes[i])],
                        b.shape()[static_cast<int>(b_axes[i])]);
  }
  call.require_rank(a.shape().rank() + b.shape().rank() - 2 * a_axes.rank());

  Shape shape;
  const Expr left = as_matrix(a, free_axes(a, a_summed, shape), a_axes);
  const Expr right = as_matrix(b, b_axes, free_axes(b, b_summed, shape));
  return reshape(matmul(left, right), shape);
}

}  // namespace

Expr matmul(const Expr& a, const Expr& b) {
  const std::array operands = {a, b};
  const Call call("matmul", operands);
  call.require_arithmetic(Domain::complex);
  if (a.shape().empty() || b.shape().empty()) {
    call.refuse<ShapeError>("a scalar is not a matrix; use *");
  }
  const DType dtype = common_dtype(operands);
  const bool a_is_vector = a.shape().rank() == 1;
  const bool b_is_vector = b.shape().rank() == 1;
  const Expr left = promote_to(call, a_is_vector ? expand_dims(a, 0) : a, dtype);
  const Expr right = promote_to(call, b_is_vector ? expand_dims(b, 1) : b, dtype);
  const std::int64_t m = left.shape()[-2];
  const std::int64_t k = left.shape()[-1];
  const std::int64_t n = right.shape()[-1];
  require_equal_inner(call, k, right.shape()[-2]);

  const Shape batch = call.broadcast(batch_of(left), batch_of(right));
  Shape shape = batch;
  if (!a_is_vector) shape.push_back(m);
  if (!b_is_vector) shape.push_back(n);
  call.require_shape(shape);
  if (k == 0) return zeros(shape, dtype);
  // Flattening the batch into one tall matrix makes the gradient of `right` one matmul, and not a
  // sum of many.
  if (batch_of(right).empty() && is_in_row_major_order(Node::of(left))) {
    return reshape(batched_matmul(reshape(left, {batch.count() * m, k}), right), shape);
  }
  return reshape(batched_matmul(broadcast_to(left, with_matrix(batch, m, k)),
                                broadcast_to(right, with_matrix(batch, k, n))),
                 shape);
}

Expr dot(const Expr& a, const Expr& b) {
  if (a.shape().empty() || b.shape().empty()) return a * b;
  return contract("dot", a, b, -1, b.shape().rank() == 1 ? 0 : -2);
}

Expr outer(const Expr& a, const Expr& b) {
  const std::array operands = {a, b};
  Call("outer", operands).require_arithmetic(Domain::complex);
  return reshape(a, {a.shape().count(), 1}) * reshape(b, {1, b.shape().count()});
}

Expr cross(const Expr& a, const Expr& b) {
  const std::array operands = {a, b};
  const Call call("cross", operands);
  for (const Expr& x : operands) {
    if (x.shape().empty() || x.shape()[-1] != 3)
      call.refuse<ShapeError>("the last axis of each has to have size 3");
  }
  call.broadcast(a.shape(), b.shape());
  const DType dtype = common_dtype(operands);
  if (dtype == boolean) call.refuse<TypeError>("booleans have no sign; cast them");
  const auto component = [&](const Expr& x, int i) {
    return promote_to(call, slice(x, -1, i % 3, i % 3 + 1), is_half(dtype) ? f32 : dtype);
  };
  const auto of_product = [&](int i) {
    return convert(
        component(a, i + 1) * component(b, i + 2) - component(a, i + 2) * component(b, i + 1),
        dtype);
  };
  return concat({of_product(0), of_product(1), of_product(2)}, -1);
}

Expr tensordot(const Expr& a, const Expr& b, int axes) {
  if (axes < 0 || axes > std::min(a.shape().rank(), b.shape().rank())) {
    const std::array operands = {a, b};
    Call("tensordot", operands).refuse<ShapeError>("they do not both have {} axes to sum", axes);
  }
  Axes a_axes;
  Axes b_axes;
  for (int i = 0; i < axes; ++i) {
    a_axes.push_back(i - axes);
    b_axes.push_back(i);
  }
  return contract("tensordot", a, b, a_axes, b_axes);
}

Expr tensordot(const Expr& a, const Expr& b, const Axes& a_axes, const Axes& b_axes) {
  return contract("tensordot", a, b, a_axes, b_axes);
}

}  // namespace muricea
