// The rules of matmul, and of the casts that decide in which dtype its gradients are taken.
#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "muricea/ops/convolution/record.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/product_gradients.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

bool is_view_of_product(const Expr& x) {
  return beneath_views(x).is<op::Matmul>() || beneath_views(x).is<op::Convolution>();
}

// Computes left · right in the memory layout of `operand`. A weight that is used transposed then
// gets a gradient that its update can read contiguously.
Expr matmul_laid_out_as(const Expr& operand, const Expr& left, const Expr& right) {
  const auto* turned = through_aliases(Node::of(operand)).as<op::Transpose>();
  if (turned == nullptr || turned->order[-2] != operand.shape().rank() - 1)
    return matmul(left, right);
  return swapaxes(matmul(swapaxes(right, -2, -1), swapaxes(left, -2, -1)), -2, -1);
}

// The scale of the gradient, if the matmul is that of an f16 layer.
std::optional<Expr> scale_for_f16(const Pullback& pullback, const Expr& g) {
  const bool is_f16 = pullback.result.dtype() == f16 || pullback.gradients[0].is_of_f16;
  if (!is_f16 || std::ranges::count(pullback.node().operands, f16, unwidened_dtype) != 2)
    return std::nullopt;
  return f16_gradient_scale(g);
}

// Multiplies two operands of which at least one is mapped, and so has a higher rank than `rank`.
//
// If the other is shared, the items' rows or columns can be joined into one matrix, so that the
// shared operand's gradient is one matmul too. That may take a copy, so where the items are large
// beside the shared operand it is broadcast instead.
Expr mapped_matmul(const Expr& a, const Expr& b, int rank) {
  const std::int64_t m = a.shape()[-2];
  const std::int64_t n = b.shape()[-1];
  const int rows = rank - 2;
  if (b.shape().rank() == rank && (rank == 2 || m < n))
    return parted_items(matmul(joined_items(a, rows), b), rows, a.shape()[0]);
  if (a.shape().rank() > rank || n >= m) return matmul(a, b);
  // With the transposes swapped round, vectors become the rows of one matrix where they lie.
  const auto turned = [](const Expr& x) {
    return with_axis_moved(x, x.shape().rank() - 1, x.shape().rank() - 2);
  };
  return turned(parted_items(matmul(joined_items(turned(b), rows), turned(a)), rows, b.shape()[0]));
}

// The same as a sum of products, each of which is 0 if either factor is.
Expr guarded_matmul(const Expr& a, const Expr& b, DType dtype, GuardedMatmuls& met) {
  // The compiler writes out a sum of so few terms anyway, and so few in all cost less than a
  // branch.
  constexpr std::int64_t kMostWrittenOut = 4;
  constexpr std::int64_t kMostTerms = 1 << 12;
  Shape shape = batch_of(a.shape().rank() > b.shape().rank() ? a : b);
  const auto as_matrices = [&](const Expr& x) {
    Shape all = shape;
    for (const int axis : {-2, -1}) all.push_back(x.shape()[axis]);
    return convert(reshape(broadcast_to(x, all), {shape.count(), all[-2], all[-1]}),
                   compute_dtype(dtype));
  };
  const Expr left = expand_dims(as_matrices(a), 3);
  const Expr right = expand_dims(as_matrices(b), 1);
  const Expr terms = where(logical_or(equal(left, 0), equal(right, 0)), 0, left * right);
  const bool is_small = a.shape()[-1] <= kMostWrittenOut || terms.shape().count() <= kMostTerms;
  met = std::max(met, is_small ? GuardedMatmuls::small : GuardedMatmuls::large);
  shape.push_back(a.shape()[-2]);
  shape.push_back(b.shape()[-1]);
  return convert(reshape(sum(terms, 2), shape), dtype);
}

// The tangent of a matmul's operand, rounded to bf16 if the operand is, to run on tensor cores.
Expr factor_for(const Expr& tangent, const Expr& operand) {
  return convert(convert(tangent, gradient_dtype(unwidened_dtype(operand))), tangent.dtype());
}

// The gradient of one operand of a matmul, if the result's gradient g is a single row or column.
// The operands are g and the matmul's other operand, of which zeros of g cancel even NaNs. That
// guard fuses into the sum for free, but would keep the rows of many items from being one matmul.
struct GuardedProduct {
  bool is_left;
  bool is_masked;

  static constexpr std::string_view kName = "guarded_product";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {Field{"is_left", &GuardedProduct::is_left},
                                         Field{"is_masked", &GuardedProduct::is_masked}};

  int summed() const { return is_left ? -1 : -2; }
  int kept() const { return is_left ? -2 : -1; }

  TensorType types(const Signature& in) const {
    in.require_operands(2);
    Shape shape = in[1].shape();
    if (shape.rank() < 2 || is_exact(in[0].dtype()))
      in.refuse<ShapeError>("it takes a gradient and a matrix");
    Shape line = shape;
    line[kept()] = 1;
    if (in[0].shape() != line) in.refuse<ShapeError>("the gradient is not {}", line);
    shape[summed()] = std::exchange(shape[kept()], 1);
    return {promote(compute_dtype(in[0].dtype()), in[1].dtype()), shape};
  }

  Exprs expand(const Exprs& operands) const {
    const Expr g = convert(operands[0], compute_dtype(operands[0].dtype()));
    const Expr terms =
        unless_zero(g, g * operands[1], is_masked ? Masked::anything : Masked::nothing);
    return {swapaxes(sum(terms, summed(), true), -2, -1)};
  }

  Exprs jvp(const Pushforward& pushforward) const {
    Expr total;
    for (const std::size_t i : {0, 1}) {
      if (!pushforward.has_tangent(i)) continue;
      Exprs operands = pushforward.node().operands;
      operands[i] = pushforward.tangent(i);
      total = sum_of_terms(total, apply_op(*this, operands));
    }
    return {total};
  }

  // The matmul reads zeros for the elements that are not finite. An item that does use one of them
  // has a loss that is not finite either, and gets NaN, unless the batch asks for more.
  Exprs vmap(const Batching& batching) const {
    if (!batching.maps_only_the_first()) return {};
    const DType dtype = batching.result.dtype();
    const Expr& other = batching.operands[1];
    const Expr& given = batching.operands[0];
    if (GuardedMatmuls* met = batching.batch.guarded_matmuls) {
      const Expr turned = swapaxes(other, -2, -1);
      return {is_left ? guarded_matmul(given, turned, dtype, *met)
                      : guarded_matmul(turned, given, dtype, *met)};
    }
    const Expr is_spoilt = not_equal(given, 0) > all(isfinite(other), kept(), true);
    const Expr g =
        convert(by_cases(is_spoilt, std::numeric_limits<double>::quiet_NaN(), given), dtype);
    const Expr finite = swapaxes(convert(finite_where_unused(other, false), dtype), -2, -1);
    const int rank = other.shape().rank();
    return {is_left ? mapped_matmul(g, finite, rank) : mapped_matmul(finite, g, rank)};
  }
};

// The gradient of one operand is g times the other operand. A row or column of the other operand
// that is multiplied only by zeros of g must contribute 0, even if it holds NaN. Zeroing it takes a
// pass over both, so that is done only below a mask, or where an infinity can saturate a later
// function.
Expr matmul_gradient(const Pullback& pullback, const Expr& g, const std::optional<Expr>& scale,
                     bool is_left) {
  const Gradient& received = pullback.gradients[0];
  const int kept = is_left ? -2 : -1;
  Expr other = adjoint(pullback.operand(is_left ? 1 : 0));
  const Expr& own = pullback.operand(is_left ? 0 : 1);
  if (received.hides && may_be_data(other, own, pullback)) {
    if (g.shape()[kept] == 1) {
      const GuardedProduct product = {is_left, received.masked != Masked::nothing};
      // An outer product is elementwise for a batch too, and a known g needs no guard.
      const bool is_plain = g.shape()[product.summed()] == 1 || known_number(g);
      return is_plain ? product.expand({g, other})[0] : apply_op(product, {g, other});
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
  Exprs passed = {matmul_gradient(pullback, g, scale, true),
                  matmul_gradient(pullback, g, scale, false)};
  // The distance sqrt(matmul(x, x)) gets 0 at the origin, as that of a sum of products does.
  if (pullback.gradients[0].steep && g.shape()[-2] == 1 && g.shape()[-1] == 1) {
    for (const std::size_t i : {0, 1})
      passed[i] = unless_zero(swapaxes(pullback.operand(1 - i), -2, -1), passed[i]);
  }
  return passed;
}

Exprs op::Matmul::jvp(const Pushforward& pushforward) {
  Expr total;
  for (const std::size_t i : {0, 1}) {
    if (!pushforward.has_tangent(i)) continue;
    Exprs operands = pushforward.node().operands;
    operands[i] = factor_for(pushforward.tangent(i), operands[i]);
    total = sum_of_terms(total, matmul(operands[0], operands[1]));
  }
  return {total};
}

Exprs op::Matmul::vmap(const Batching& batching) {
  const Expr& a = batching.operands[0];
  const Expr& b = batching.operands[1];
  GuardedMatmuls* met = batching.batch.guarded_matmuls;
  return {met != nullptr ? guarded_matmul(a, b, a.dtype(), *met)
                         : mapped_matmul(a, b, batching.result.shape().rank())};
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
      is_view_of_product(x) || (Node::of(x).is(Opcode::add) &&
                                std::ranges::any_of(Node::of(x).operands, is_view_of_product));
  return {convert(ends_a_layer ? convert(g, gradient_dtype(pullback.result.dtype())) : g,
                  is_view_of_product(g) ? gradient_dtype(x.dtype()) : compute_dtype(x.dtype()))};
}

}  // namespace muricea
