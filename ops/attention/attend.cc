#include "muricea/ops/attention/attend.h"

#include <optional>
#include <utility>

#include "muricea/graph/precise.h"
#include "muricea/ops/attention/expansion.h"
#include "muricea/ops/attention/score_change.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

Shape ending_like(Shape leading, const Expr& x) {
  for (const int axis : {-2, -1}) leading.push_back(x.shape()[axis]);
  return leading;
}

}  // namespace

HeadFolding::HeadFolding(const Shape& batch, std::int64_t group) : batch_(batch), folded_{1, 1, 1} {
  if (!batch.empty())
    folded_ = {sub_shape(batch, 0, batch.rank() - 1).count(), batch[-1] / group, group};
}

Expr HeadFolding::folded(const Expr& x) const {
  const Expr padded = expand_dims(x, axis_range(0, batch_.rank() + 2 - x.shape().rank()));
  if (batch_.empty()) return reshape(padded, ending_like({1, 1, 1}, padded));
  const int head_axis = batch_.rank() - 1;
  Shape shape = padded.shape();
  if (sub_shape(shape, 0, head_axis).count() != 1) {
    for (int axis = 0; axis < head_axis; ++axis) shape[axis] = batch_[axis];
  }
  const std::int64_t group = shape[head_axis] == batch_[-1] ? folded_[2] : 1;
  const Shape leading = {sub_shape(shape, 0, head_axis).count(), shape[head_axis] / group, group};
  return reshape(broadcast_to(padded, shape), ending_like(leading, padded));
}

Expr HeadFolding::unfolded(const Expr& x) const {
  return reshape(broadcast_to(x, ending_like(folded_, x)), ending_like(batch_, x));
}

AttentionOperands HeadFolding::folded(AttentionOperands x) const {
  x.q = broadcast_to(folded(x.q), ending_like(folded_, x.q));
  for (Expr* each : {&x.k, &x.v})
    *each = broadcast_to(folded(*each), ending_like({folded_[0], folded_[1], 1}, *each));
  if (x.offset) x.offset = folded(*x.offset);
  if (x.length) x.length = folded(*x.length);
  for (Expr& each : x.of_change) each = folded(each);
  return x;
}

Expr attend(op::AttentionFields fields, const AttentionOperands& operands,
            const HeadFolding& folding, const ScoreFunction& change) {
  AttentionOperands x = folding.folded(operands);
  fields.has_offset = x.offset.has_value();
  fields.has_length = x.length.has_value();
  if (change) {
    const AttentionExpansion expansion(fields, x);
    const Expr scores = folding.unfolded(expansion.scores());
    const Expr changed = change(scores, folding.unfolded(expansion.query_positions()));
    const std::optional<TracedChange> traced = trace_change(scores, changed);
    if (!traced) return folding.unfolded(expansion.attend(folding.folded(changed))[0]);
    fields.change = traced->change.text();
    for (const Expr& each : traced->operands) x.of_change.push_back(folding.folded(each));
    // A cast names its dtype, so the steps would not work on twins.
    if (traced->change.has(std::nullopt)) x.q = without_precise_form(x.q);
  }
  return folding.unfolded(results_of(apply_op(op::Attention{std::move(fields)}, x.list()))[0]);
}

}  // namespace muricea
