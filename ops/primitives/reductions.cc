// The rules of reductions and histograms.
#include <algorithm>
#include <cmath>
#include <utility>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/bins.h"
#include "muricea/ops/formulas/product_of_others.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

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
  const Expr& x = pullback.operand();
  const Expr& g = pullback.gradient();
  if (reducer == Reducer::sum) return {broadcast_to(g, x.shape())};
  const Axes reduced = stretched_axes(g.shape(), x.shape());
  if (reducer == Reducer::prod)
    return {unless_zero(g, g * product_of_others(convert(x, compute_dtype(x.dtype())), reduced))};
  const Expr is_extreme = logical_or(equal(x, pullback.result), isnan(x));
  return {where(is_extreme, g / sum(is_extreme, reduced, true), 0)};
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

TensorType op::Histogram::types(const Signature& in) {
  in.require_operands(1, 2);
  if (!is_exact(in[0].dtype()) || in[0].dtype() == u64)
    in.refuse<TypeError>("it takes integers other than u64, and perhaps weights");
  const Shape& given = in[0].shape();
  const Shape& shape = in.declared().shape;
  const int rows = shape.rank() - 1;
  if (rows < 0 || rows > given.rank() || sub_shape(given, 0, rows) != sub_shape(shape, 0, rows) ||
      given.count() == 0 || shape[-1] < 1 || shape[-1] > INT32_MAX) {
    in.refuse<ShapeError>("the result {} is not its first axes and then some bins", shape);
  }
  const DType dtype = in.size() == 1 ? i64 : in[1].dtype();
  if (in.operands().back().shape() != given || (dtype != i64 && dtype != f64))
    in.refuse<TypeError>("the weights are i64 or f64, of the indices' shape");
  return {dtype, shape};
}

// Each weight gets the gradient of its bin.
Exprs op::Histogram::vjp(const Pullback& pullback) {
  const Expr& indices = pullback.operand();
  const std::int64_t bins = pullback.result.shape()[-1];
  const Expr rows = reshape(pullback.gradient(), {-1, bins});
  const Expr flat = reshape(cast(indices, i64), {rows.shape()[0], -1});
  const Expr found = take_along_axis(rows, clip(flat, 0, bins - 1), 1);
  return {{}, reshape(where(logical_and(flat >= 0, flat < bins), found, 0), indices.shape())};
}

}  // namespace muricea
