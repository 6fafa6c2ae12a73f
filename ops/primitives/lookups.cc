// The rules of the ops that read an operand at other places: windows, shifts and gathers, and of
// scatters, which write at other places.
#include <algorithm>
#include <cmath>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/formulas/shifts.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Which values of a scatter reach their destination's maximum or minimum, and how many do so at
// each destination. Those share its derivative equally.
struct Ties {
  op::Scatter summing;
  Expr is_tied;
  Expr counts;

  explicit Ties(const Expr& result) : summing(*Node::of(result).as<op::Scatter>()) {
    const Expr& indices = Node::of(result).operands[0];
    const Expr& values = Node::of(result).operands[1];
    is_tied = logical_or(equal(values, at_destinations(summing, result, indices)), isnan(values));
    summing.reducer = Reducer::sum;
    counts = maximum(
        apply_op(summing, {indices, cast(is_tied, i64)}, TensorType{i64, result.shape()}), 1);
  }
};

Scalar zero_tangent(const Expr& x) { return Scalar(0).cast(tangent_type(x).dtype); }

}  // namespace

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

Exprs op::Window::jvp(const Pushforward& pushforward) const {
  return {pushforward.through(Window{coordinates, guarded, zero_tangent(pushforward.result)})};
}

Exprs op::Window::vmap(const Batching& batching) const {
  std::vector<IndexMap> maps = {{.strides = {1}}};
  maps.insert(maps.end(), coordinates.begin(), coordinates.end());
  for (IndexMap& map : std::span(maps).subspan(1))
    std::ranges::rotate(map.strides, map.strides.end() - 1);
  return {window_at(batching.mapped(), std::move(maps), fill, batching.shape())};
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

Exprs op::Shift::jvp(const Pushforward& pushforward) const {
  return {pushforward.through(Shift{axis, offset, edge, zero_tangent(pushforward.result)})};
}

Exprs op::Shift::vmap(const Batching& batching) const {
  return batching.through(Shift{axis + 1, offset, edge, fill});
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

// The lookups of all items in a shared source are one longer lookup. Its gradient is then one
// scatter, and not a table for each item.
Exprs op::Gather::vmap(const Batching& batching) const {
  const Expr& source = batching.operands[0];
  const Expr indices = batching.indices(1);
  if (batching.is_mapped(0)) {
    return {apply_op(Gather{axis + 1, from_end, caller, indexed},
                     {source, broadcast_to(indices, batching.shape())})};
  }
  Shape shape = batching.result.shape();
  Shape compact = indices.shape();
  compact[0] = batching.batch.size;
  compact[axis + 1] = shape[axis];
  shape[axis] *= compact[0];
  const Expr all = broadcast_to(joined_items(broadcast_to(indices, compact), axis), shape);
  return {parted_items(apply_op(*this, {source, all}), axis, compact[0])};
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

Exprs op::Scatter::vjp(const Pullback& pullback) const {
  const Expr& indices = pullback.operand(0);
  const Expr& g = pullback.gradient();
  if (reducer == Reducer::sum) return {{}, at_destinations(*this, g, indices)};
  const Ties ties(pullback.result);
  return {{}, where(ties.is_tied, at_destinations(*this, g / ties.counts, indices), 0)};
}

Exprs op::Scatter::jvp(const Pushforward& pushforward) const {
  if (reducer == Reducer::sum) return {pushforward.through(*this)};
  const Ties ties(pushforward.result);
  const Expr tied = where(ties.is_tied, pushforward.tangent(1), 0);
  return {apply_op(ties.summing, {pushforward.operand(0), tied}, pushforward.node().type()) /
          ties.counts};
}

Exprs op::Scatter::vmap(const Batching& batching) const {
  Exprs operands = {broadcast_to(batching.indices(0), batching.mapped(0).shape())};
  if (batching.operands.size() == 2) operands.push_back(batching.mapped(1));
  Scatter op = *this;
  ++op.axis;
  return {apply_op(op, operands, TensorType{batching.result.dtype(), batching.shape()})};
}

}  // namespace muricea
