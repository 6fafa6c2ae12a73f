#include "muricea/ops/attention/expansion.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "muricea/ops/attention/score_change.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/softmax.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/float_range.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();
// An offset is clamped to this, so that no difference of positions overflows.
constexpr std::int64_t kFarthestOffset = std::int64_t{1} << 62;

// In 16 bits the scores could overflow, or lose the small differences that softmax depends on.
Expr in_compute_type(const Expr& x) { return convert(x, compute_dtype(x.dtype())); }

Expr transposed(const Expr& x) { return swapaxes(x, -2, -1); }

// Joins the rows of a group, so that a matmul along them sums over the group too.
Expr with_group_joined(const Expr& x) {
  const Shape& shape = x.shape();
  return reshape(x, {shape[0], shape[1], 1, shape[2] * shape[3], shape[4]});
}

}  // namespace

AttentionExpansion::AttentionExpansion(op::AttentionFields fields, AttentionOperands operands)
    : fields_(std::move(fields)), x_(std::move(operands)) {
  if (!x_.length) return;
  const Expr counts = expand_dims(arange(x_.k.shape()[-2]), 1) < *x_.length;
  x_.k = where(counts, x_.k, 0);
  x_.v = where(counts, x_.v, 0);
}

Expr AttentionExpansion::scores() const {
  return matmul(in_compute_type(x_.q), transposed(in_compute_type(x_.k))) * fields_.scale;
}

Expr AttentionExpansion::query_positions() const {
  const std::int64_t queries = x_.q.shape()[-2];
  const Expr numbers = reshape(arange(queries), {1, 1, 1, queries, 1});
  return x_.offset ? numbers + clip(*x_.offset, -kFarthestOffset, kFarthestOffset) : numbers;
}

Expr AttentionExpansion::changed(const Expr& scores) const {
  return ScoreChange(fields_.change).applied_to(scores, x_.of_change);
}

std::optional<Expr> AttentionExpansion::is_seen() const {
  const Expr key = arange(x_.k.shape()[-2]);
  std::optional<Expr> all;
  const auto require = [&all](const Expr& holds) { all = all ? logical_and(*all, holds) : holds; };
  if (x_.length) require(key < *x_.length);
  if (fields_.causal) require(key <= query_positions());
  if (fields_.window > 0) require(query_positions() - key < fields_.window);
  return all;
}

Expr AttentionExpansion::with_unseen_hidden(const Expr& scores) const {
  const std::optional<Expr> seen = is_seen();
  if (!seen) return scores;
  // Some query sees each key, unless there are more keys than queries or their positions can vary.
  const bool may_ignore_keys = x_.offset || x_.length || scores.shape()[-1] > scores.shape()[-2];
  return may_ignore_keys ? where(*seen, scores, kHiddenScore)
                         : by_cases(*seen, scores, kHiddenScore);
}

// The total passes through a `where` in either case. That also keeps the compiler from recognising
// this as attention that was written out, which it would expand again.
Exprs AttentionExpansion::attend(const Expr& changed) const {
  const Expr scores = with_unseen_hidden(changed);
  Shape rows = scores.shape();
  rows[-1] = 1;
  // The maximum identifies the queries that see nothing, so they take no extra pass.
  const Expr highest = scores.shape()[-1] == 0 ? full(rows, kHiddenScore, scores.dtype())
                                               : stop_gradient(max(scores, -1, true));
  const Expr is_blind = equal(highest, kHiddenScore);
  const Expr peak = by_cases(is_blind, 0, minimum(highest, float_range(scores.dtype()).largest));
  const Expr weights = exp_below(scores, peak);
  const Expr total = by_cases(is_blind, fields_.blind_gives_zeros ? 1 : 0, sum(weights, -1, true));
  const Expr shares = convert(weights / total, promote(x_.q.dtype(), x_.k.dtype()));
  return {matmul(shares, x_.v), peak, log2(total)};
}

Exprs AttentionExpansion::gradients(const Expr& g, const Expr& peak, const Expr& log2_total,
                                    const Expr& delta) const {
  const DType dtype = gradient_dtype(g.dtype());
  const Expr plain = scores();
  const Expr altered = changed(plain);
  const Expr seen = with_unseen_hidden(altered);
  const Expr shares = exp_below(seen, peak) * exp2(-log2_total);
  const Expr of_shares = matmul(in_compute_type(g), transposed(in_compute_type(x_.v)));
  Expr of_scores = shares * (of_shares - delta);
  if (!fields_.change.empty()) of_scores = vjp({altered}, {plain}, {of_scores})[0];
  of_scores = convert(by_cases(equal(seen, kHiddenScore), 0, of_scores * fields_.scale), dtype);
  return {matmul(of_scores, x_.k),
          matmul(transposed(with_group_joined(of_scores)), with_group_joined(x_.q)),
          matmul(transposed(with_group_joined(convert(shares, dtype))), with_group_joined(g))};
}

}  // namespace muricea
