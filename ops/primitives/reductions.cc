// The rules of reductions, and of finding a histogram's bins.
#include <algorithm>
#include <cmath>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/bins.h"
#include "muricea/ops/formulas/product_of_others.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Multiplies d by the slope of a product or an extreme with respect to each element. Values that
// tie for an extreme share its slope equally.
Expr times_slopes(const Expr& d, const Expr& result) {
  const Expr& x = Node::of(result).operands[0];
  const Axes reduced = stretched_axes(result.shape(), x.shape());
  if (Node::of(result).as<op::Reduce>()->reducer == Reducer::prod)
    return unless_zero(d, d * product_of_others(convert(x, compute_dtype(x.dtype())), reduced));
  const Expr is_extreme = logical_or(equal(x, result), isnan(x));
  return where(is_extreme, d / sum(is_extreme, reduced, true), 0);
}

}  // namespace

TensorType op::Reduce::types(const Signature& in) const {
  in.require_operands(1);
  in.require_arithmetic(reducer == Reducer::sum ? Domain::complex : Domain::real);
  if (in[0].dtype() == u64 && reducer != Reducer::sum && reducer != Reducer::prod)
    in.refuse<TypeError>("it does not compare in u64");
  if (axes.none()) in.refuse<ShapeError>("it has no axis");
  Shape shape = in[0].shape();
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (!axes[axis]) continue;
    in.require_axis(axis);
    if (std::exchange(shape[axis], 1) < 2)
      in.refuse<ShapeError>("axis {} is too short to reduce", axis);
  }
  return {gives_index(reducer) ? i64 : in[0].dtype(), shape};
}

Exprs op::Reduce::vjp(const Pullback& pullback) const {
  const Expr& g = pullback.gradient();
  if (reducer == Reducer::sum) return {broadcast_to(g, pullback.operand().shape())};
  return {times_slopes(g, pullback.result)};
}

Exprs op::Reduce::jvp(const Pushforward& pushforward) const {
  const Expr t = pushforward.tangent();
  if (reducer == Reducer::sum) return {apply_op(*this, {t})};
  Expr terms = times_slopes(t, pushforward.result);
  if (reducer == Reducer::prod && pushforward.steep)
    terms = unless_zero(times_slopes(ones(t.shape(), t.dtype()), pushforward.result), terms);
  return {apply_op(Reduce{Reducer::sum, axes}, {terms})};
}

Exprs op::Reduce::vmap(const Batching& batching) const {
  return batching.through(Reduce{reducer, axes << 1});
}

TensorType op::Bin::types(const Signature& in) {
  in.require_operands(2);
  const DType dtype = in[0].dtype();
  const auto* table = Node::of(in[1]).as<op::Constant>();
  if ((dtype != f32 && dtype != f64) || in[1].dtype() != dtype || table == nullptr)
    in.refuse<TypeError>("it takes f32 or f64 values, and a constant table of that dtype");
  const std::vector<double> edges = table->tensor.to_vector<double>();
  if (in[1].shape().rank() != 1 || edges.size() < 2 || edges.size() > INT32_MAX ||
      std::ranges::any_of(edges, [](double edge) { return std::isnan(edge); })) {
    in.refuse<ShapeError>("the table needs two edges or more, and no NaN");
  }
  return {i32, in[0].shape()};
}

Expr op::Bin::rebuild(const Signature& in) { return bin_numbers_by(in[0], in[1]); }

Exprs op::Bin::vmap(const Batching& batching) {
  return {bin_numbers_by(batching.mapped(), batching.operands[1])};
}

}  // namespace muricea
