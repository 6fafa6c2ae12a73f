// The rules of the ops that read an operand at other places: windows, shifts and gathers, and of
// scatters, which write at other places.
#include <cmath>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/formulas/shifts.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

TensorType op::Window::types(const Signature& in) const {
  in.require_operands(1);
  const Shape& shape = in.declared().shape;
  if (coordinates.size() != in[0].shape().size() || fill.dtype() != in[0].dtype())
    in.refuse<ShapeError>("it takes a coordinate for each axis, and a fill of that dtype");
  const Strides strides = row_major_strides(in[0].shape());
  for (int axis = 0; axis < strides.rank(); ++axis) {
    double reach = std::abs(static_cast<double>(coordinates[axis].offset));
    for (int along = 0; along < shape.rank(); ++along) {
      reach += std::abs(static_cast<double>(coordinates[axis].strides[along])) *
               static_cast<double>(shape[along] - 1);
    }
    if (reach * static_cast<double>(strides[axis]) > 0x1p59)
      in.refuse<ShapeError>("axis {} reaches beyond any memory", axis);
  }
  return {in[0].dtype(), shape};
}

Expr op::Window::rebuild(const Signature& in) const {
  return window_at(in[0], coordinates, fill, in.declared().shape);
}

// The general VJP of a window is a scatter. The public ops attach faster VJPs, which files of
// version 1 lack. The gradient of filled elements goes to an extra slot that is then dropped.
Exprs op::Window::vjp(const Pullback& pullback) const {
  const Shape& whole = pullback.operand().shape();
  const std::int64_t size = whole.count();
  const Expr places =
      window_at(reshape(arange(size), whole), coordinates, Scalar(size), pullback.result.shape());
  const Expr sums = gather_adjoint({0, false, "window", "its operand"}, reshape(places, -1),
                                   reshape(pullback.gradient(), -1), size + 1);
  return {reshape(slice(sums, 0, 0, size), whole)};
}

TensorType op::Shift::types(const Signature& in) const {
  in.require_operands(1);
  in.require_axis(axis);
  const std::int64_t size = in[0].shape()[axis];
  if (offset == 0 || offset <= -size || offset >= size || in[0].shape().count() == 0)
    in.refuse<ShapeError>("the offset {} is 0, or as long as axis {}", offset, axis);
  return in.type(0);
}

Exprs op::Shift::vjp(const Pullback& pullback) const {
  return {shift_gradient(*this, pullback.gradient())};
}

TensorType op::Gather::types(const Signature& in) const {
  in.require_operands(2);
  in.require_axis(axis);
  if (!holds_indices(in[1])) in.refuse<TypeError>("indices are integers other than u64");
  const Shape& shape = in[1].shape();
  Shape others = in[0].shape();
  const std::int64_t size = std::exchange(others[axis], 1);
  if (others.rank() != shape.rank() || in.broadcast(others, shape) != shape ||
      (size == 0 && shape.count() > 0)) {
    in.refuse<ShapeError>("the source does not fit the indices along axis {}", axis);
  }
  return {in[0].dtype(), shape};
}

Exprs op::Gather::vjp(const Pullback& pullback) const {
  const Shape& source = pullback.operand().shape();
  const Expr& indices = compact_indices(pullback.node());
  return {sum_to(gather_adjoint(*this, indices, pullback.gradient(), source[axis]), source), {}};
}

TensorType op::Scatter::types(const Signature& in) const {
  in.require_operands(1, 2);
  if (!is_exact(in[0].dtype())) in.refuse<TypeError>("indices are integers");
  const Shape& given = in[0].shape();
  const Shape& shape = in.declared().shape;
  const int after = shape.rank() - 1 - axis;
  if (axis < 0 || after < 0 || axis + after > given.rank() || given.count() == 0 ||
      shape[axis] < 1 || sub_shape(given, 0, axis) != sub_shape(shape, 0, axis) ||
      sub_shape(given, given.rank() - after, given.rank()) !=
          sub_shape(shape, axis + 1, shape.rank())) {
    in.refuse<ShapeError>("the result {} does not fit the indices around axis {}", shape, axis);
  }
  const DType dtype = in.size() == 1 ? i64 : in[1].dtype();
  if (in.operands().back().shape() != given || dtype != real_dtype(compute_dtype(dtype)))
    in.refuse<TypeError>("the values are i32, i64, f32 or f64, of the indices' shape");
  if (reducer == Reducer::prod || (in.size() == 1 && reducer != Reducer::sum))
    in.refuse<Error>("it counts, or takes a sum, a maximum or a minimum");
  return {dtype, shape};
}

// Values that tie for a maximum or a minimum share its gradient equally.
Exprs op::Scatter::vjp(const Pullback& pullback) const {
  const Expr& indices = pullback.operand(0);
  const Expr& g = pullback.gradient();
  if (reducer == Reducer::sum) return {{}, at_destinations(*this, g, indices)};
  const Expr& values = pullback.operand(1);
  const Expr ties =
      logical_or(equal(values, at_destinations(*this, pullback.result, indices)), isnan(values));
  Scatter counting = *this;
  counting.reducer = Reducer::sum;
  const Expr counts = apply_op(counting, {indices, cast(ties, i64)}, TensorType{i64, g.shape()});
  return {{}, where(ties, at_destinations(*this, g / maximum(counts, 1), indices), 0)};
}

}  // namespace muricea
