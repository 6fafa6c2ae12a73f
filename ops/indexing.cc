#include "muricea/ops/indexing.h"

#include <array>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/order/searching.h"
#include "muricea/ops/order/sorting.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/checks.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

Expr checked_indices(const Call& call, const Expr& indices) {
  if (kind_of(indices.dtype()) != Kind::integer)
    call.refuse<TypeError>("indices are integers, not {}", indices.dtype());
  return as_indices(indices);
}

// Prepares a gather from `source` whose errors name the calling op. It rejects an empty axis.
op::Gather lookup_in(const Call& call, op::Gather op, const Expr& source, const Shape& indices) {
  if (source.shape()[op.axis] == 0 && indices.count() > 0) {
    call.refuse<IndexError>("every index is out of range for {}, which is empty", op.indexed);
  }
  op.caller = call.name();
  return op;
}

Expr gather(const Call& call, op::Gather op, const Expr& source, const Expr& indices) {
  return Node{lookup_in(call, std::move(op), source, indices.shape()),
              source.dtype(),
              indices.shape(),
              {source, indices}}
      .into_expr();
}

op::Gather along(int axis, std::string indexed) {
  return {.axis = axis, .from_end = true, .caller = {}, .indexed = std::move(indexed)};
}

// The indices' axes take the place of `axis`.
Shape shape_of_take(const Call& call, const Shape& whole, const Shape& indices, int axis) {
  call.require_rank(whole.rank() - 1 + indices.rank());
  Shape shape = sub_shape(whole, 0, axis);
  for (const std::int64_t size : indices) shape.push_back(size);
  for (const std::int64_t size : sub_shape(whole, axis + 1, whole.rank())) shape.push_back(size);
  call.require_shape(shape);
  return shape;
}

// Takes along the middle one of three axes, into which any others are flattened.
Expr take_flat(const Call& call, op::Gather op, const Expr& x, const Expr& indices) {
  const int axis = std::exchange(op.axis, 1);
  const Shape shape = shape_of_take(call, x.shape(), indices.shape(), axis);
  const std::int64_t count = indices.shape().count();
  const Expr source = reshape(x, around(x.shape(), axis));
  const Expr spread =
      broadcast_to(reshape(indices, {1, count, 1}), {source.shape()[0], count, source.shape()[2]});
  return reshape(gather(call, std::move(op), source, spread), shape);
}

// The checked arguments of a scatter, whose operands are x, the indices and the updates.
struct Scattering {
  const Call& call;
  const Expr& x;
  const Expr& updates;
  DType dtype;
  /// The shape that the matching gather would give, and the indices with that rank.
  Shape taken;
  Expr indices;
  op::Gather lookup;

  Scattering(const Call& checked, int axis, DType result)
      : call(checked),
        x(call.operands()[0]),
        updates(call.operands()[2]),
        dtype(result),
        indices(checked_indices(call, call.operands()[1])) {
    const Shape& whole = x.shape();
    axis = call.axis(axis, whole.rank());
    if (indices.shape().rank() == whole.rank() && updates.shape().rank() <= whole.rank()) {
      taken = whole;
      taken[axis] = indices.shape()[axis];
      if (call.broadcast(taken, indices.shape()) != taken) {
        call.refuse<ShapeError>("the indices do not broadcast to {}", taken);
      }
    } else {
      taken = shape_of_take(call, whole, indices.shape(), axis);
      indices = reshape(
          indices, shape_of_take(call, std::vector<int>(whole.rank(), 1), indices.shape(), axis));
    }
    if (call.broadcast(taken, updates.shape()) != taken) {
      call.refuse<ShapeError>("the updates do not broadcast to {}", taken);
    }
    lookup = lookup_in(call, along(axis, format("axis {} of {}", axis, describe(x))), x, taken);
  }

  bool is_empty() const { return taken.count() == 0; }
  Expr unchanged() const { return promote_to(call, x, dtype); }
  Expr values(DType as) const { return broadcast_to(promote_to(call, updates, as), taken); }

  Expr combined(Reducer reducer, const Expr& values) const {
    return combined_by_index(scatter_like(lookup, reducer), indices, values, x.shape());
  }
  Expr sums(const Expr& values) const { return reshape(combined(Reducer::sum, values), x.shape()); }
};

Expr with_sums(const Scattering& given) {
  // 16-bit updates are summed with x in f32 and rounded once.
  const DType wide = is_half(given.dtype) ? f32 : given.dtype;
  const Expr sums = convert(given.combined(Reducer::sum, given.values(wide)), wide);
  return reshape(convert(reshape(given.x, sums.shape()) + sums, given.dtype), given.x.shape());
}

Expr with_extremes(const Scattering& given, Reducer reducer) {
  const DType wide = compute_dtype(given.dtype);
  const Expr x = convert(in_signed_order(given.unchanged()), wide);
  const Expr values = convert(in_signed_order(given.values(given.dtype)), wide);
  const Expr best = given.combined(reducer, values);
  const Expr beside = reshape(x, best.shape());
  const Expr wide_result = from_signed_order(
      reducer == Reducer::max ? maximum(beside, best) : minimum(beside, best), given.dtype);
  Expr result = reshape(convert(wide_result, given.dtype), x.shape());
  if (is_exact(given.dtype)) return result;

  // The result is also the mean of all that tie for it, x included, which gives its derivatives.
  const auto ties = [](const Expr& a, const Expr& b) { return logical_or(equal(a, b), isnan(a)); };
  const Expr x_ties = ties(x, result);
  const Expr values_tie = ties(values, at_destinations(scatter_like(given.lookup, reducer), result,
                                                       broadcast_to(given.indices, given.taken)));
  const Expr total = where(x_ties, x, 0) + given.sums(where(values_tie, values, 0));
  return refined(
      convert(total / (cast(x_ties, i64) + given.sums(cast(values_tie, i64))), given.dtype),
      result);
}

// The result of the scatter op that the call names.
Expr scattered(const Scattering& given) {
  const std::string_view op = given.call.name();
  if (op == "scatter_add") return with_sums(given);
  if (op == "scatter_max") return with_extremes(given, Reducer::max);
  if (op == "scatter_min") return with_extremes(given, Reducer::min);
  return overwritten_by_index(scatter_like(given.lookup, Reducer::max), given.unchanged(),
                              given.indices, given.values(given.dtype));
}

// A scatter of a few whole slices, which stays one node so that it can be done in place. The
// operands are x, a vector of indices, and updates of x's dtype with a slice for each index.
struct SliceScatter {
  int axis;
  std::string function;  ///< the public op
  std::string indexed;   ///< such as "axis 0 of x f32[5,3]", for the error

  static constexpr std::string_view kName = "slice_scatter";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"axis", &SliceScatter::axis},
                                         Field{"function", &SliceScatter::function},
                                         Note{"indexed", &SliceScatter::indexed}};
  std::string_view label() const { return function; }

  TensorType types(const Signature& in) const {
    in.require_operands(3);
    in.require_axis(axis);
    if (function == "scatter_add") {
      in.require_arithmetic(Domain::complex);
    } else if (function == "scatter_max" || function == "scatter_min") {
      in.require_arithmetic(Domain::real);
    } else if (function != "scatter") {
      in.refuse<Error>("it is no scatter");
    }
    TensorType written = in.type(0);
    written.shape[axis] = in[1].shape().count();
    if (!holds_indices(in[1]) || in[1].shape().rank() != 1 || in.type(2) != written ||
        in[0].shape().count() == 0 || written.shape.count() == 0) {
      in.refuse<ShapeError>("it takes a vector of indices, and a slice of axis {} for each", axis);
    }
    return in.type(0);
  }

  Exprs expand(const Exprs& operands) const {
    const Call call(function, operands);
    Scattering given(call, axis, operands[0].dtype());
    given.lookup.indexed = indexed;
    return {scattered(given)};
  }

  // The slices at the indices are scattered into by themselves. Equal indices lead to the same one.
  std::optional<Patch> patch(const Exprs& operands) const {
    const Expr& x = operands[0];
    const Expr& updates = operands[2];
    const Expr positions =
        gather(Call(function, operands), along(0, indexed), arange(x.shape()[axis]), operands[1]);
    const bool is_single = positions.shape().count() == 1;
    if (is_single && function == "scatter") return Patch{axis, positions, updates};
    if (is_single && function == "scatter_add")
      return Patch{axis, positions, take(x, positions, axis) + updates};
    const Expr sorted = sort(positions);
    const Expr slots = searchsorted(sorted, positions);
    return Patch{axis, positions,
                 take(expand({take(x, sorted, axis), slots, updates})[0], slots, axis)};
  }

  static bool masks(const Node& /*node*/) { return true; }
};

// Whether x may turn out to be a Variable or a loop's state that only this op's result replaces.
bool may_be_overwritten(const Expr& x) {
  const Node* node = &Node::of(x);
  while (node->is<op::Reshape>()) node = &node->operand(0);
  return node->is<op::Variable>() || node->is<op::Parameter>() || node->is(Form::composite);
}

// A sum of 16-bit values does not round its updates first, so they must be exact in 16 bits.
bool adds_wider_updates(const Scattering& given) {
  if (given.call.name() != "scatter_add" || !is_half(given.dtype)) return false;
  const std::optional<double> number = known_number(given.updates);
  return given.updates.dtype() != given.dtype &&
         (!number || Scalar(*number).cast(given.dtype).as<double>() != *number);
}

Expr scatter_into(const Call& call, int axis, DType dtype) {
  const Scattering given(call, axis, dtype);
  if (given.is_empty()) return given.unchanged();
  const Expr& x = given.x;
  axis = given.lookup.axis;
  const std::int64_t count = given.indices.shape().count();
  Shape written = x.shape();
  written[axis] = count;
  const bool is_by_slices =
      written.count() == given.taken.count() &&
      (given.taken.rank() != written.rank() || given.indices.shape()[axis] == count);
  const bool keeps_dtypes = dtype == x.dtype() && !adds_wider_updates(given);
  if (!is_by_slices || !keeps_dtypes || !may_be_overwritten(x) || !is_worth_patching(x, written))
    return scattered(given);
  return apply_op(SliceScatter{axis, std::string(call.name()), given.lookup.indexed},
                  {x, reshape(given.indices, {count}), reshape(given.values(dtype), written)});
}

Expr scatter_extremes(const Call& call, int axis) {
  call.require_arithmetic(Domain::real);
  return scatter_into(call, axis, assigned_dtype(call, call.operands()[0], call.operands()[2]));
}

}  // namespace

Expr take(const Expr& x, const Expr& indices, int axis) {
  const std::array operands = {x, indices};
  const Call call("take", operands);
  const Expr checked = checked_indices(call, indices);
  axis = call.axis(axis, x.shape().rank());
  return take_flat(call, along(axis, format("axis {} of {}", axis, describe(x))), x, checked);
}

Expr take(const Expr& x, const Expr& indices) {
  const std::array operands = {x, indices};
  const Call call("take", operands);
  return take_flat(call, along(0, describe(x)), reshape(x, {x.shape().count()}),
                   checked_indices(call, indices));
}

Expr take_along_axis(const Expr& x, const Expr& indices, int axis) {
  const std::array operands = {x, indices};
  const Call call("take_along_axis", operands);
  const Expr checked = checked_indices(call, indices);
  if (x.shape().rank() != indices.shape().rank()) call.refuse<ShapeError>("the ranks differ");
  axis = call.axis(axis, x.shape().rank());
  Shape others = x.shape();
  others[axis] = 1;
  return gather(call, along(axis, format("axis {} of {}", axis, describe(x))), x,
                broadcast_to(checked, call.broadcast(others, indices.shape())));
}

Expr scatter_add(const Expr& x, const Expr& indices, const Expr& updates, int axis) {
  const std::array operands = {x, indices, updates};
  const Call call("scatter_add", operands);
  call.require_arithmetic(Domain::complex);
  return scatter_into(call, axis, common_dtype(std::array{x, updates}));
}

Expr scatter_max(const Expr& x, const Expr& indices, const Expr& updates, int axis) {
  const std::array operands = {x, indices, updates};
  return scatter_extremes(Call("scatter_max", operands), axis);
}

Expr scatter_min(const Expr& x, const Expr& indices, const Expr& updates, int axis) {
  const std::array operands = {x, indices, updates};
  return scatter_extremes(Call("scatter_min", operands), axis);
}

Expr scatter(const Expr& x, const Expr& indices, const Expr& updates, int axis) {
  const std::array operands = {x, indices, updates};
  const Call call("scatter", operands);
  return scatter_into(call, axis, assigned_dtype(call, x, updates));
}

Expr rows_at(const Call& call, const Expr& table, const Expr& indices, std::string indexed) {
  op::Gather lookup = along(0, std::move(indexed));
  lookup.from_end = false;
  return take_flat(call, std::move(lookup), table, checked_indices(call, indices));
}

Expr class_masks(const Call& call, const Expr& indices, std::int64_t classes) {
  if (classes < 0) call.refuse<ShapeError>("the number of classes, {}, is negative", classes);
  call.require_rank(indices.shape().rank() + 1);
  // Gathering from `arange(classes)` leaves the indices unchanged but checks their bounds.
  const Expr all = arange(classes);
  return equal(expand_dims(rows_at(call, all, indices, format("{} classes", classes)), -1), all);
}

Expr one_hot(const Expr& indices, std::int64_t classes, std::optional<DType> dtype) {
  return as_given_or_unnamed(class_masks(Call("one_hot", indices), indices, classes), dtype);
}

}  // namespace muricea
