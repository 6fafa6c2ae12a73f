// Slices that start at a position known only at run time. Both ops are gathers, so they fuse, and a
// start that is out of range is reported as any other bad index is.
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "muricea/graph/describe.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Checks the start and the length of a slice of that axis, and returns the start as an i64.
Expr checked_start(const Call& call, const Expr& x, int axis, const Expr& start,
                   std::int64_t length) {
  if (kind_of(start.dtype()) != Kind::integer)
    call.refuse<TypeError>("the start is an integer, not {}", start.dtype());
  if (!start.shape().empty()) call.refuse<ShapeError>("the start has to have rank 0");
  if (length < 0 || length > x.shape()[axis]) {
    call.refuse<ShapeError>("the length is {}, and axis {} has {} elements", length, axis,
                            x.shape()[axis]);
  }
  return cast(as_indices(start), i64);
}

// The numbers from 0 to `count` - 1, along one axis of x.
Expr positions_on_axis(const Expr& x, int axis, std::int64_t count) {
  Shape shape = std::vector<int>(x.shape().size(), 1);
  shape[axis] = count;
  return reshape(arange(count), shape);
}

// Reads `source` at positions along one axis. Negative positions are out of range.
Expr slices_at(const Expr& source, int axis, const Expr& positions, std::string_view caller,
               std::string indexed) {
  Shape shape = source.shape();
  shape[axis] = positions.shape()[axis];
  return apply_op(op::Gather{axis, false, std::string(caller), std::move(indexed)},
                  {source, broadcast_to(positions, shape)});
}

std::string axis_text(const Expr& x, int axis, std::int64_t length) {
  return format("axis {} of {}, where a slice of length {} has to fit", axis, describe(x), length);
}

// The first position of a slice of an axis of that size. It is looked up among all that are
// possible, so that an error shows the caller's own number.
Expr first_position(const Expr& start, std::int64_t size, std::int64_t length,
                    std::string_view caller, std::string indexed) {
  const Expr index = where(logical_and(start < 0, logical_and(start >= -size, start <= -length)),
                           start + size, start);
  return reshape(
      slices_at(arange(size - length + 1), 0, reshape(index, {1}), caller, std::move(indexed)), {});
}

// The operands are x, an i64 start, and values that differ from x's type only in the axis's size.
// Its own VJP reads a slice of the gradient, where that of the expansion would scatter all of it.
struct DynamicUpdateSlice {
  int axis;
  std::string indexed;  ///< such as "axis 0 of x f32[5,3]", for the error

  static constexpr std::string_view kName = "dynamic_update_slice";
  static constexpr Traits kTraits = {.form = Form::composite, .is_linear = true};
  static constexpr std::tuple kFields = {Field{"axis", &DynamicUpdateSlice::axis},
                                         Note{"indexed", &DynamicUpdateSlice::indexed}};

  TensorType types(const Signature& in) const {
    in.require_operands(3);
    in.require_axis(axis);
    if (in.type(1) != TensorType{i64, {}}) in.refuse<TypeError>("the start is not an i64[]");
    TensorType stretched = in.type(2);
    const std::int64_t size = in[0].shape()[axis];
    const std::int64_t length =
        stretched.shape.rank() > axis ? std::exchange(stretched.shape[axis], size) : 0;
    if (stretched != in.type(0) || length < 1 || length > size)
      in.refuse<ShapeError>("the values are not a slice of axis {}", axis);
    return in.type(0);
  }

  Exprs expand(const Exprs& operands) const {
    const Expr& x = operands[0];
    const std::int64_t size = x.shape()[axis];
    const std::int64_t length = operands[2].shape()[axis];
    const Expr offset = positions_on_axis(x, axis, size) -
                        first_position(operands[1], size, length, kName, indexed);
    const Expr nearest = clip(offset, 0, length - 1);
    const Expr values = slices_at(operands[2], axis, nearest, kName, indexed);
    return {where(equal(offset, nearest), values, x)};
  }

  std::optional<Patch> patch(const Exprs& operands) const {
    if (!is_worth_patching(operands[0], operands[2].shape())) return std::nullopt;
    const std::int64_t size = operands[0].shape()[axis];
    const std::int64_t length = operands[2].shape()[axis];
    return Patch{axis, first_position(operands[1], size, length, kName, indexed) + arange(length),
                 operands[2]};
  }

  Exprs vjp(const Pullback& pullback) const {
    const Expr& g = pullback.gradient();
    const Expr& start = pullback.operand(1);
    const Shape& replaced = pullback.operand(2).shape();
    return {apply_op(*this, {g, start, zeros(replaced, g.dtype())}),
            {},
            dynamic_slice(g, axis, start, replaced[axis])};
  }

  Exprs vmap(const Batching& batching) const {
    if (batching.is_mapped(1)) return {};
    return {apply_op(DynamicUpdateSlice{axis + 1, indexed},
                     {batching.mapped(0), batching.operands[1], batching.mapped(2)})};
  }

  static bool masks(const Node& /*node*/) { return true; }
};

}  // namespace

Expr dynamic_slice(const Expr& x, int axis, const Expr& start, std::int64_t length) {
  const std::array operands = {x, start};
  const Call call("dynamic_slice", operands);
  axis = call.axis(axis, x.shape().rank());
  const std::int64_t size = x.shape()[axis];
  const Expr given = checked_start(call, x, axis, start, length);
  if (const std::optional<Scalar> number = literal_value(Node::of(given))) {
    const auto known = number->as<std::int64_t>();
    const std::int64_t first = known < 0 ? known + size : known;
    if (first >= 0 && first <= size - length) return slice(x, axis, first, first + length);
  }
  const std::string indexed = axis_text(x, axis, length);
  const Expr first = first_position(given, size, length, call.name(), indexed);
  return slices_at(x, axis, first + positions_on_axis(x, axis, length), call.name(), indexed);
}

Expr dynamic_update_slice(const Expr& x, int axis, const Expr& start, const Expr& values) {
  const std::array operands = {x, start, values};
  const Call call("dynamic_update_slice", operands);
  axis = call.axis(axis, x.shape().rank());
  if (values.shape().rank() != x.shape().rank())
    call.refuse<ShapeError>("the values have to have the rank of x");
  Shape replaced = x.shape();
  replaced[axis] = values.shape()[axis];
  const Expr given = checked_start(call, x, axis, start, replaced[axis]);
  if (call.broadcast(replaced, values.shape()) != replaced)
    call.refuse<ShapeError>("the values do not broadcast to {}", replaced);

  const DType dtype = assigned_dtype(call, x, values);
  const Expr whole = promote_to(call, x, dtype);
  if (replaced.count() == 0) return alias(whole);
  return apply_op(DynamicUpdateSlice{axis, axis_text(x, axis, replaced[axis])},
                  {whole, given, broadcast_to(promote_to(call, values, dtype), replaced)});
}

}  // namespace muricea
