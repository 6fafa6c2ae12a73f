// The forward algorithm of Graves et al., in logarithms. A target is written out with a blank
// before each label and after the last, and a scan over the steps carries the probability of having
// reached each of those places. The backward algorithm is that scan's gradient.
#include <array>
#include <cmath>
#include <limits>

#include "muricea/nn/losses.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/loops.h"
#include "muricea/ops/neighbours.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/windows.h"

namespace muricea::nn {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// Returns the lengths as an i64 column. One that is not from 0 to `most` is an IndexError.
Expr checked_lengths(const Call& call, const Expr& lengths, std::int64_t most,
                     std::string_view what) {
  return reshape(
      rows_at(call, arange(most + 1), lengths, format("{} lengths of 0 to {}", what, most)),
      {lengths.shape().count(), 1});
}

// The class at each place of each target, [batch, 2 · longest + 1].
Expr with_blanks(const Expr& labels, std::int64_t blank) {
  const std::int64_t batch = labels.shape()[0];
  const std::int64_t longest = labels.shape()[1];
  const Expr pairs = pad(expand_dims(labels, 2), {{0, 0}, {0, 0}, {1, 0}}, blank);
  return pad(reshape(pairs, {batch, 2 * longest}), {{0, 0}, {0, 1}}, blank);
}

// The log-probability of being at each place after each item's last step.
Expr reached_places(const Expr& log_probs, const Expr& classes, const Expr& input_lengths) {
  const auto from_earlier = [](const Expr& x, std::int64_t distance) {
    return shift(x, -distance, Border::constant(kImpossible));
  };
  // A blank can be skipped only between two labels that differ.
  const Expr places = arange(classes.shape()[1]);
  const Expr may_skip = (places % 2 > 0) & not_equal(classes, shift(classes, -2));
  const auto step = [&](const Exprs& state, const Exprs& rows) {
    const Expr& before = state[0];
    const Expr arriving = logaddexp(logaddexp(before, from_earlier(before, 1)),
                                    where(may_skip, from_earlier(before, 2), kImpossible));
    return Scanned{{where(rows[1], arriving + rows[0], before)}};
  };
  const Expr start =
      where(equal(places, 0), zeros(classes.shape(), log_probs.dtype()), kImpossible);
  const Expr emitted = take_along_axis(log_probs, expand_dims(classes, 0), 2);
  const Expr is_in_input = expand_dims(arange(log_probs.shape()[0]), {1, 2}) < input_lengths;
  return scan({start}, {emitted, is_in_input}, step).state[0];
}

}  // namespace

Expr ctc_loss(const Expr& log_probs, const Expr& targets, const Expr& input_lengths,
              const Expr& target_lengths, const CTCOptions& options) {
  const std::array operands = {log_probs, targets, input_lengths, target_lengths};
  const Call call("ctc_loss", operands);
  const Shape& shape = log_probs.shape();
  if (shape.rank() != 2 && shape.rank() != 3)
    call.refuse<ShapeError>("the log-probabilities are not [steps, batch, classes]");
  const Shape items = sub_shape(shape, 1, shape.rank() - 1);
  if (targets.shape().rank() != items.rank() + 1 ||
      sub_shape(targets.shape(), 0, items.rank()) != items)
    call.refuse<ShapeError>(
        "log_probs is [steps, batch, classes], and the targets need a row for each item, padded to "
        "one length");
  if (input_lengths.shape() != items || target_lengths.shape() != items)
    call.refuse<ShapeError>("both lengths have to be {}", items);
  if (kind_of(targets.dtype()) != Kind::integer)
    call.refuse<TypeError>("the targets are integers, not {}", targets.dtype());
  const std::int64_t count = shape[-1];
  if (options.blank < 0 || options.blank >= count)
    call.refuse<IndexError>("the blank {} is not one of {} classes", options.blank, count);

  const std::int64_t batch = items.count();
  const std::int64_t longest = targets.shape()[-1];
  const Expr lengths = checked_lengths(call, target_lengths, longest, "target");
  const Expr given =
      where(arange(longest) < lengths, cast(as_indices(targets), i64), options.blank);
  const Expr labels = rows_at(call, arange(count), given, format("{} classes", count));
  const Expr reached = reached_places(reshape(widened(call, log_probs), {shape[0], batch, count}),
                                      with_blanks(labels, options.blank),
                                      checked_lengths(call, input_lengths, shape[0], "input"));

  // An alignment ends on the last label, or on the blank after it.
  const Expr on_label =
      where(lengths > 0, take_along_axis(reached, 2 * lengths - 1, 1), kImpossible);
  Expr losses = 0 - logaddexp(on_label, take_along_axis(reached, 2 * lengths, 1));
  // An impossible target has no gradient. As in PyTorch, NaN says so.
  losses = options.zero_infinity ? where(isinf(losses), 0, losses)
                                 : refined(losses * by_cases(isinf(losses), NAN, 1), losses);
  if (options.reduction == Reduction::mean) losses /= maximum(lengths, 1);
  return reduced(reshape(losses, items), options.reduction);
}

}  // namespace muricea::nn
