#include "muricea/ops/attention/records.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "muricea/graph/loop.h"
#include "muricea/ops/attention/expansion.h"
#include "muricea/ops/attention/score_change.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/loops.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/float_range.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

constexpr int kAttentionRank = 5;

std::size_t fixed_operand_count(const op::AttentionFields& fields) {
  return 3 + (fields.has_offset ? 1 : 0) + (fields.has_length ? 1 : 0);
}

// q's shape, with another last axis.
Shape for_each_query(const AttentionOperands& x, std::int64_t size) {
  Shape shape = x.q.shape();
  shape[-1] = size;
  return shape;
}

// Checks all but the last `own` operands.
AttentionOperands checked_operands(const op::AttentionFields& fields, const Signature& in,
                                   std::size_t own) {
  const std::size_t least = fixed_operand_count(fields) + own;
  in.require_operands(least, least + (fields.change.empty() ? 0 : 2 * ScoreChange::kMostSteps));
  if (!std::isfinite(fields.scale) || fields.window < 0)
    in.refuse<Error>("the scale is not finite, or the window is negative");
  for (const Expr& each : in.operands()) {
    if (each.shape().rank() != kAttentionRank) in.refuse<ShapeError>("each has to have five axes");
  }
  AttentionOperands x = AttentionOperands::from(fields, in.operands().first(in.size() - own));
  for (const Expr& each : {x.q, x.k, x.v}) require_float(in.name(), each.dtype());
  const Shape& q = x.q.shape();
  const std::int64_t keys = x.k.shape()[-2];
  if (x.k.shape() != Shape{q[0], q[1], 1, keys, q[4]} ||
      x.v.shape() != Shape{q[0], q[1], 1, keys, x.v.shape()[4]}) {
    in.refuse<ShapeError>("q, k and v do not fit each other");
  }
  const Shape heads = {q[0], q[1], 1, 1, 1};
  for (const std::optional<Expr>& each : {x.offset, x.length}) {
    if (each && (each->dtype() != i64 || in.broadcast(each->shape(), heads) != heads))
      in.refuse<ShapeError>("an offset or a length has to be i64, and broadcast to {}", heads);
  }
  const TensorType scores = x.scores_type();
  in.require_shape(scores.shape);
  if (ScoreChange(fields.change).applied_to(parameter("", scores), x.of_change).dtype() !=
      scores.dtype) {
    in.refuse<TypeError>("its change has to give scores of {}", scores.dtype);
  }
  return x;
}

// Joins the items of a batch with the records' own. An operand of size 1 there that they all share
// stays as it is, unless it is one of those that may not broadcast.
Exprs with_items_joined(const Op& record, const Batching& batching, std::size_t own) {
  const Batch& batch = batching.batch;
  const std::int64_t items = batching.node().operand(0).shape[0];
  Exprs operands = batching.operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool may_broadcast = i >= 3 && i < operands.size() - own;
    Shape shape = batching.node().operand(i).shape;
    if (may_broadcast && !batching.is_mapped(i) && shape[0] == 1) continue;
    shape[0] = items;
    operands[i] = joined_items(broadcast_to(batching.mapped(i), batch.shape_for(shape)), 0);
  }
  Exprs results = results_of(apply_op(record, operands));
  for (Expr& x : results) x = parted_items(x, 0, batch.size);
  return results;
}

Expr without_nans(const Expr& x) {
  return is_exact(x.dtype()) || known_number(x) ? x : by_cases(isnan(x), 0, x);
}

// Zeroes the NaNs, and makes the infinities only huge. A score that was -∞ then still gets no
// weight, and no sum of products overflows. That takes more range than f16 has.
Expr made_finite(const Expr& x) {
  const double huge = std::min(0x1p56, float_range(x.dtype()).largest);
  return by_cases(isinf(x), copysign(huge, stop_gradient(x)), without_nans(x));
}

// Whether a key may be seen by no query, or a query see no key, other than by the length.
bool hides_rows(const op::AttentionFields& fields, const AttentionOperands& x) {
  return fields.has_offset || ScoreChange(fields.change).has(Opcode::where) ||
         (fields.causal && x.k.shape()[-2] > x.q.shape()[-2]);
}

// What is hidden, or reaches only results that the loss ignores, is multiplied by zeros, which a
// NaN or an infinity would survive. So the gradient clears those first.
bool clears_operands(const op::AttentionFields& fields, const Pullback& pullback) {
  return pullback.gradients[0].masked != Masked::nothing ||
         hides_rows(fields, AttentionOperands::from(fields, pullback.node().operands));
}

Expr has_infinity(const Expr& q, const Expr& k) { return logical_or(any(isinf(q)), any(isinf(k))); }

// Brings each query's row of the f32 gradient into f16, by a power of two of its own. Its total is
// divided by the same power, so its weights grow as much as its gradient shrinks, and all their
// products stay as they were.
void narrow_to_f16(Expr& g, Expr& extra_delta, Expr& log2_total) {
  constexpr int kFractionBits = 23;
  constexpr int kBias = 127;
  // The largest element goes to the top of the range, which leaves the most room for the others.
  constexpr int kTop = 14;
  // A row of zeros gets weights of 0, or they would dwarf those of rows with tiny gradients.
  constexpr double kLog2OfEndless = 512;
  const Expr largest =
      cast(maximum(max(by_cases(isfinite(g), abs(g), 1), -1, true), abs(without_nans(extra_delta))),
           f32);
  const Expr exponent = clip(bitcast(largest, i32) >> kFractionBits, 1 + kTop, 2 * kBias) - kTop;
  const Expr inverse = bitcast((2 * kBias - exponent) << kFractionBits, f32);
  g = convert(g * inverse, f16);
  extra_delta = extra_delta * inverse;
  log2_total = log2_total + by_cases(largest > 0, cast(kBias - exponent, f32), kLog2OfEndless);
}

// The gradients of q, k and v, by matmuls of that dtype.
Exprs gradients_in(DType dtype, const op::Attention& fields, const Exprs& results,
                   const Pullback& pullback) {
  AttentionOperands x = AttentionOperands::from(fields, pullback.node().operands);
  const DType wide = compute_dtype(dtype);
  for (Expr* each : {&x.q, &x.k, &x.v}) *each = convert(*each, dtype);
  Expr g = pullback.gradient();
  g = convert(Node::is_absent(g) ? zeros(results[0].shape(), dtype) : g, gradient_dtype(dtype));

  Expr peak = stop_gradient(results[1]);
  Expr log2_total = results[2];
  // Only a second derivative reaches the total. Its slope along each score is that score's share.
  const Expr& of_total = pullback.gradients[2].value;
  Expr extra_delta = Node::is_absent(of_total) ? zeros({}, wide) : of_total * -std::numbers::log2e;
  if (dtype == f16) narrow_to_f16(g, extra_delta, log2_total);
  Expr delta = sum(convert(g, wide) * convert(results[0], wide), -1, true);
  if (!Node::is_absent(of_total)) delta = delta + extra_delta;

  // A NaN or an infinity that does count still reaches the gradient, through the statistics.
  if (clears_operands(fields, pullback)) {
    constexpr double kSaturated = 0x1p60;
    delta = by_cases(logical_and(has_infinity(x.q, x.k), peak > kSaturated), NAN, delta);
    x.q = made_finite(x.q);
    x.k = made_finite(x.k);
  }
  if (pullback.gradients[0].masked != Masked::nothing) {
    x.v = made_finite(x.v);
    for (Expr& each : x.of_change) each = without_nans(each);
    const Expr is_ignored = logical_and(logical_not(any(g, -1, true)), isnan(delta));
    peak = by_cases(is_ignored, float_range(wide).largest, peak);
    log2_total = by_cases(is_ignored, 0, log2_total);
    delta = by_cases(is_ignored, 0, delta);
  }

  Exprs operands = x.list();
  operands.insert(operands.end(), {g, peak, log2_total, delta});
  return results_of(apply_op(op::AttentionGradient{fields}, operands));
}

}  // namespace

AttentionOperands AttentionOperands::from(const op::AttentionFields& fields,
                                          std::span<const Expr> operands) {
  AttentionOperands x{operands[0], operands[1], operands[2]};
  const std::span<const Expr> rest = operands.subspan(fixed_operand_count(fields));
  if (fields.has_offset) x.offset = operands[3];
  if (fields.has_length) x.length = operands[fields.has_offset ? 4 : 3];
  x.of_change.assign(rest.begin(), rest.end());
  return x;
}

Exprs AttentionOperands::list() const {
  Exprs all = {q, k, v};
  if (offset) all.push_back(*offset);
  if (length) all.push_back(*length);
  all.insert(all.end(), of_change.begin(), of_change.end());
  return all;
}

TensorType AttentionOperands::scores_type() const {
  return {compute_dtype(promote(q.dtype(), k.dtype())), for_each_query(*this, k.shape()[-2])};
}

bool AttentionOperands::are_regular() const {
  const auto is_regular = [this](const Expr& x) {
    return x.dtype() == q.dtype() && x.shape().count() > 0;
  };
  return is_regular(q) && is_regular(k) && is_regular(v);
}

std::vector<TensorType> op::Attention::types(const Signature& in) const {
  const AttentionOperands x = checked_operands(*this, in, 0);
  const TensorType statistic = {x.scores_type().dtype, for_each_query(x, 1)};
  const DType dtype = promote(promote(x.q.dtype(), x.k.dtype()), x.v.dtype());
  return {{dtype, for_each_query(x, x.v.shape()[-1])}, statistic, statistic};
}

Exprs op::Attention::expand(const Exprs& operands) const {
  const AttentionExpansion expansion(*this, AttentionOperands::from(*this, operands));
  return expansion.attend(expansion.changed(expansion.scores()));
}

// The gradient of an operand of the change needs that of every score. A change that chooses by the
// score may hide a NaN, which it would not see again once `vjp` has cleared it.
bool op::Attention::shortcuts(const Node& node, const NodeTest& varies) const {
  const AttentionOperands x = AttentionOperands::from(*this, node.operands);
  return x.are_regular() && !ScoreChange(change).chooses_by_score(x.of_change.size()) &&
         std::ranges::none_of(x.of_change,
                              [&](const Expr& each) { return varies(Node::of(each)); });
}

bool op::Attention::masks(const Node& node) const {
  return has_length || hides_rows(*this, AttentionOperands::from(*this, node.operands));
}

Exprs op::Attention::vjp(const Pullback& pullback) const {
  const DType dtype = pullback.node().operand(0).dtype;
  // A branch can capture these, but not the node that has them all.
  const Exprs results = results_of(pullback.result);
  const auto in_its_dtype = [&] { return gradients_in(dtype, *this, results, pullback); };
  const auto in_f32 = [&] { return gradients_in(f32, *this, results, pullback); };
  Exprs gradients =
      dtype == f16 && clears_operands(*this, pullback)
          ? cond(has_infinity(pullback.operand(0), pullback.operand(1)), in_f32, in_its_dtype)
          : in_its_dtype();
  if (dtype == f16) {
    // The scales that f16 needs suit the gradient, but not its own derivatives.
    const Exprs plain = in_f32();
    for (std::size_t i = 0; i < plain.size(); ++i) gradients[i] = refined(plain[i], gradients[i]);
  }
  gradients.resize(pullback.node().operands.size());
  return gradients;
}

Exprs op::Attention::vmap(const Batching& batching) const {
  return with_items_joined(*this, batching, 0);
}

std::vector<TensorType> op::AttentionGradient::types(const Signature& in) const {
  const AttentionOperands x = checked_operands(*this, in, kOwnOperands);
  const std::size_t first = in.size() - kOwnOperands;
  const TensorType result = {x.q.dtype(), for_each_query(x, x.v.shape()[-1])};
  const TensorType statistic = {x.scores_type().dtype, for_each_query(x, 1)};
  if (!x.are_regular()) in.refuse<ShapeError>("q, k and v need one dtype, and may not be empty");
  for (std::size_t i = first; i < in.size(); ++i) {
    if (const TensorType& wanted = i == first ? result : statistic; in.type(i) != wanted)
      in.refuse<ShapeError>("operand {} has to be {}", i, wanted);
  }
  const DType dtype = gradient_dtype(x.q.dtype());
  return {{dtype, x.q.shape()}, {dtype, x.k.shape()}, {dtype, x.v.shape()}};
}

Exprs op::AttentionGradient::expand(const Exprs& operands) const {
  const std::span<const Expr> shared = std::span(operands).first(operands.size() - kOwnOperands);
  const std::span<const Expr> own = std::span(operands).last(kOwnOperands);
  return AttentionExpansion(*this, AttentionOperands::from(*this, shared))
      .gradients(own[0], own[1], own[2], own[3]);
}

Exprs op::AttentionGradient::vmap(const Batching& batching) const {
  return with_items_joined(*this, batching, kOwnOperands);
}

}  // namespace muricea
