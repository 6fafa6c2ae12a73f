// The rules of matmul, and of the casts that decide in which dtype its gradients are taken.
#include <algorithm>
#include <optional>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

const Node& beneath_views(const Expr& x) {
  const Node* node = &Node::of(x);
  while (node->is_view()) node = &node->operand(0);
  return *node;
}

// The 16-bit dtype that x was widened from, or else its own.
DType unwidened_dtype(const Expr& x) {
  const Node& base = beneath_views(x);
  return widens_half(base) ? base.operand(0).dtype : x.dtype();
}

bool is_view_of_matmul(const Expr& x) { return beneath_views(x).is<op::Matmul>(); }

// Computes left · right in the memory layout of `operand`. A weight that is used transposed then
// gets a gradient that its update can read contiguously.
Expr matmul_laid_out_as(const Expr& operand, const Expr& left, const Expr& right) {
  const auto* turned = through_aliases(Node::of(operand)).as<op::Transpose>();
  if (turned == nullptr || turned->order[-2] != operand.shape().rank() - 1)
    return matmul(left, right);
  return swapaxes(matmul(swapaxes(right, -2, -1), swapaxes(left, -2, -1)), -2, -1);
}

const Node& beneath_views_and_casts(const Expr& x) {
  const Node* node = &beneath_views(x);
  while (node->is<op::Cast>()) node = &beneath_views(node->operands[0]);
  return *node;
}

// Whether `other` may be data, which can hold NaNs that the loss masks out. A Variable that is
// being trained, is taken for a weight, unless the operand is a Variable too.
bool may_be_data(const Expr& other, const Expr& own, const Pullback& pullback) {
  const Node& source = beneath_views_and_casts(other);
  const bool is_weight = source.is<op::Variable>() && pullback.varies(source) &&
                         !beneath_views_and_casts(own).is<op::Variable>();
  return !is_exact(source.dtype) && !is_weight;
}

// Zeroes the non-finite elements of x outside `is_used`. If x was widened from 16 bits, the result
// is again such a cast, so that its matmul can still read 16-bit operands.
Expr finite_where_unused(const Expr& x, const Expr& is_used) {
  const Expr narrow = convert(x, unwidened_dtype(x));
  return convert(where(logical_or(is_used, isfinite(narrow)), narrow, 0), x.dtype());
}

// Whether `other` may hold an infinity that came from the data. A stored value that multiplies a
// computed one is taken for a weight, unless it is an input that is not being differentiated.
bool may_be_infinite(const Expr& other, const Expr& own, const Pullback& pullback) {
  const Node& source = beneath_views_and_casts(other);
  if (!source.is_given()) return !pullback.is_bounded(source);
  return beneath_views_and_casts(own).is_given() ||
         (!source.is<op::Variable>() && !pullback.varies(source));
}

// The backward matmuls of an f16 layer need an f16 gradient to run on tensor cores, but f16 cannot
// hold small ones. This returns the power of two that brings the largest to the top of its range.
// It is loss scaling, done afresh for each matmul.
std::optional<Expr> scale_for_f16(const Pullback& pullback, const Expr& g) {
  const bool is_f16 = pullback.result.dtype() == f16 || pullback.gradients[0].is_of_f16;
  if (!is_f16 || std::ranges::count(pullback.node().operands, f16, unwidened_dtype) != 2)
    return std::nullopt;
  const Expr largest = cast(max(where(isfinite(g), abs(g), 0)), f64);
  return stop_gradient(cast(pow(2, minimum(15 - ceil(log2(largest)), 126)), f32));
}

// The gradient of one operand is g times the other operand. A row or column of the other operand
// that is multiplied only by zeros of g must contribute 0, even if it holds NaN. Zeroing it takes a
// pass over both, so that is done only below a mask, or where an infinity can saturate a later
// function. If g is a single row or column, the guard fuses into a sum for free.
Expr matmul_gradient(const Pullback& pullback, const Expr& g, const std::optional<Expr>& scale,
                     bool is_left) {
  const Gradient& received = pullback.gradients[0];
  const int kept = is_left ? -2 : -1;
  Expr other = adjoint(pullback.operand(is_left ? 1 : 0));
  const Expr& own = pullback.operand(is_left ? 0 : 1);
  if (received.hides && may_be_data(other, own, pullback)) {
    if (g.shape()[kept] == 1) {
      const Expr wide = convert(g, compute_dtype(g.dtype()));
      const Expr terms = unless_zero(wide, wide * other, received.masked);
      return swapaxes(sum(terms, is_left ? -1 : -2, true), -2, -1);
    }
    if (received.masked > (is_left ? Masked::nothing : Masked::part_of_each_row) ||
        may_be_infinite(pullback.operand(is_left ? 1 : 0), own, pullback)) {
      other = finite_where_unused(other, any(g, kept, true));
    }
  }
  other = swapaxes(other, -2, -1);
  const Expr factor = scale ? cast(cast(g * *scale, f16), f32) : g;
  const Expr sums = is_left ? matmul_laid_out_as(pullback.operand(0), factor, other)
                            : matmul_laid_out_as(pullback.operand(1), other, factor);
  return scale ? sums * reciprocal(*scale) : sums;
}

}  // namespace

TensorType op::Matmul::types(const Signature& in) {
  in.require_operands(2);
  in.require_arithmetic(Domain::complex);
  Shape shape = in[0].shape();
  const Shape& right = in[1].shape();
  if (in[0].dtype() != in[1].dtype() || shape.rank() < 2 || shape.rank() != right.rank() ||
      batch_of(in[0]) != batch_of(in[1]) || shape[-1] != right[-2] || shape[-1] == 0) {
    in.refuse<ShapeError>("it takes [..., m, k] and [..., k, n] of one dtype, with k above 0");
  }
  shape[-1] = right[-1];
  return {in[0].dtype(), shape};
}

Exprs op::Matmul::vjp(const Pullback& pullback) {
  const Expr g = convert(pullback.gradient(), gradient_dtype(pullback.result.dtype()));
  const std::optional<Expr> scale = scale_for_f16(pullback, g);
  return {matmul_gradient(pullback, g, scale, true), matmul_gradient(pullback, g, scale, false)};
}

TensorType op::Cast::types(const Signature& in) {
  in.require_operands(1);
  return {in.declared().dtype, in[0].shape()};
}

// The gradient of a 16-bit value stays in f32. Next to a matmul, the gradient of a bf16 value is
// rounded to bf16, so that a layer's backward pass reads and writes 16 bits as its forward pass
// does.
Exprs op::Cast::vjp(const Pullback& pullback) {
  const Expr& x = pullback.operand();
  const Expr& g = pullback.gradient();
  const bool ends_a_layer =
      is_view_of_matmul(x) ||
      (Node::of(x).is(Opcode::add) && std::ranges::any_of(Node::of(x).operands, is_view_of_matmul));
  return {convert(ends_a_layer ? convert(g, gradient_dtype(pullback.result.dtype())) : g,
                  is_view_of_matmul(g) ? gradient_dtype(x.dtype()) : compute_dtype(x.dtype()))};
}

}  // namespace muricea
