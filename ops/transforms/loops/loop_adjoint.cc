#include "muricea/ops/transforms/loops/loop_adjoint.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/stacks.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/transforms/backward.h"
#include "muricea/ops/transforms/gradient_guards.h"
#include "muricea/ops/transforms/loops/activity.h"
#include "muricea/ops/transforms/loops/deferred_sums.h"
#include "muricea/ops/transforms/loops/row_gradients.h"
#include "muricea/ops/transforms/loops/stretches.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

// A loop's gradient stores all its states if they take no more than this.
constexpr double kMostKeptBytes = 1 << 30;
// The same for a loop that may stop early. Room for all of `max_steps` is cleared in each run,
// however few steps it takes.
constexpr double kMostReservedBytes = 4 << 20;

double most_stored_bytes(const op::Loop& loop) {
  return loop.count ? kMostKeptBytes : kMostReservedBytes;
}

Expr like(const Expr& x, std::string name) {
  return parameter(std::move(name), Node::of(x).type());
}

Expr or_zeros(const Expr& gradient, const Expr& x) {
  const DType dtype = gradient_dtype(x.dtype());
  return Node::is_absent(gradient) ? zeros(x.shape(), dtype) : convert(gradient, dtype);
}

// Builds the backward loop of a loop that stores all of its states. The backward loop's states are
// the gradients of the forward loop's states and captures.
class ReverseLoop {
 public:
  ReverseLoop(std::string_view caller, const Node& loop, std::span<const Gradient> result_gradients,
              const std::vector<bool>& wanted)
      : caller_(caller),
        loop_(*loop.as<op::Loop>()),
        forward_(*loop_.body),
        operands_(loop.operands),
        parameters_(forward_.parameters()),
        reverse_{.op = loop_,
                 .body = {.states = {},
                          .next = {},
                          .step = forward_.step,
                          .draws = forward_.draws,
                          .since = forward_.since},
                 .count = loop_.count ? Expr() : operands_.back()} {
    reverse_.op.backwards = !loop_.backwards;
    std::vector<bool> has_gradient;
    has_gradient.reserve(result_gradients.size());
    for (const Gradient& g : result_gradients) has_gradient.push_back(!Node::is_absent(g.value));
    const std::vector<bool> active = active_parameters(forward_, has_gradient, wanted);
    const std::vector<RowLookup> lookups = row_lookups(forward_, active);
    std::vector<Expr> boundary = parameters_;
    for (const RowLookup& lookup : lookups) boundary.push_back(lookup.gather);
    const std::vector<SpreadCapture> spread =
        loop_.is_branch() ? std::vector<SpreadCapture>() : spread_captures(forward_, active);
    for (const SpreadCapture& each : spread)
      boundary.insert(boundary.end(), each.broadcasts.begin(), each.broadcasts.end());
    std::vector<Expr> xs;
    for (std::size_t i = 0; i < boundary.size(); ++i) {
      if (i >= active.size() || active[i]) xs.push_back(boundary[i]);
    }

    // A later step may mask out what this step computes.
    const bool masks =
        masks_its_states(loop) || ignores_a_last_state(has_gradient, active) ||
        std::ranges::max(result_gradients, {}, &Gradient::masked).masked != Masked::nothing;
    std::vector<Gradient> seeds;
    for (const Expr& seed : receive(result_gradients, active))
      seeds.push_back({seed, true, false, masks ? Masked::anything : Masked::nothing});
    std::vector<std::pair<RowLookup, Expr>> inner_lookups;
    const RowSink rows = [&](const Expr& gather, const Expr& gradient) {
      const std::optional<RowLookup> lookup = as_row_lookup(gather, forward_, active);
      if (!lookup || !has_room_for(gradient)) return false;
      inner_lookups.emplace_back(*lookup, gradient);
      return true;
    };
    const std::vector<Expr> found =
        sweep_back(caller, forward_.results(), seeds, xs, boundary, &rows);
    auto next = found.begin();
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (active[i]) hand_on(i, *next++);
    }
    for (const RowLookup& lookup : lookups) collect_rows(lookup, *next++);
    for (const auto& [lookup, gradient] : inner_lookups) collect_rows(lookup, gradient);
    for (const SpreadCapture& each : spread) {
      add_up_by_points(each, {next, each.broadcasts.size()});
      next += std::ssize(each.broadcasts);
    }
    fetch_forward_values();
  }

  /// The memory for what the gradient alone stores of every step.
  double stored_bytes() const {
    return static_cast<double>(step_bytes_) * static_cast<double>(loop_.most_steps().value());
  }

  /// `outer` is offered the rows that all steps have looked up.
  std::vector<Expr> gradients(const RowSink* outer) && {
    const std::vector<Expr> results = std::move(reverse_).finish();
    std::vector<Expr> all(operands_.size());
    auto next = results.begin();
    for (const std::size_t i : of_states_)
      all[i] = convert(*next++, gradient_dtype(operands_[i].dtype()));
    const auto add = [&all](std::size_t i, const Expr& more) {
      all[i] = Node::is_absent(all[i]) ? more : all[i] + more;
    };
    for (const auto& [broadcasts, capture] : spread_) {
      const Gradient total = {*next++};
      const std::span source = std::span(parameters_).subspan(capture, 1);
      add(capture, sweep_back(caller_, {broadcasts.data(), 1}, {&total, 1}, source, source)[0]);
    }
    for (const std::size_t i : of_stacks_)
      all[i] = with_row_length(*next++, operands_[i].shape()[1]);
    for (const auto& [gather, table] : lookups_) {
      const GatherGradient rows = of_all_steps(gather, next[0], next[1]);
      if (outer == nullptr || !(*outer)(rows.gather, rows.gradient))
        add(table, scatter_rows(caller_, rows, parameters_[table]));
      next += 2;
    }
    return all;
  }

 private:
  bool is_state(std::size_t i) const { return i < forward_.states.size(); }
  bool is_slice(std::size_t i) const {
    return !is_state(i) && i < forward_.states.size() + forward_.slices.size();
  }

  // A loop that stores too much is cut into stretches. The loop over those must not then collect
  // all that they have.
  bool has_room_for(const Expr& gradient) const {
    const auto bytes = static_cast<double>(byte_size(gradient.dtype(), gradient.shape()));
    return !loop_.keeps_every_state ||
           bytes * static_cast<double>(loop_.most_steps().value()) <= most_stored_bytes(loop_);
  }

  // Whether the last step computes a state that no result with a gradient uses. The rows that only
  // that state reads are then left out of the loss, as if by a mask.
  bool ignores_a_last_state(const std::vector<bool>& has_gradient,
                            const std::vector<bool>& active) const {
    const Exprs results = forward_.results();
    Exprs used;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (has_gradient[i]) used.push_back(results[i]);
    }
    const NodeTest is_used = one_of(topological_order(used, one_of(parameters_)));
    for (std::size_t i = 0; is_state(i); ++i) {
      if (active[i] && !is_used(Node::of(results[i]))) return true;
    }
    return false;
  }

  Expr add_state(const Expr& initial) {
    reverse_.firsts.push_back(initial);
    return reverse_.body.states.emplace_back(like(initial, "a gradient"));
  }

  // Creates the parameters through which a backward step receives each forward result's gradient.
  std::vector<Expr> receive(std::span<const Gradient> gradients, const std::vector<bool>& active) {
    const std::vector<Expr> results = forward_.results();
    std::vector<Expr> seeds(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Expr& g = gradients[i].value;
      if (is_state(i) && active[i]) {
        seeds[i] = add_state(or_zeros(g, results[i]));
      } else if (!is_state(i) && !Node::is_absent(g)) {
        const TensorType row = {gradient_dtype(results[i].dtype()), results[i].shape()};
        seeds[i] =
            reverse_.add_slice(parameter("a gradient", row),
                               with_row_length(convert(g, row.dtype), stack_type(row, 1).shape[1]));
      }
    }
    return seeds;
  }

  void hand_on(std::size_t i, const Expr& gradient) {
    if (is_state(i) || is_slice(i)) {
      (is_state(i) ? reverse_.body.next : reverse_.body.collected)
          .push_back(or_zeros(gradient, parameters_[i]));
      (is_state(i) ? of_states_ : of_stacks_).push_back(i);
    } else if (!Node::is_absent(gradient)) {
      const Expr total = add_state(zeros(gradient.shape(), compute_dtype(gradient.dtype())));
      reverse_.body.next.push_back(total + gradient);
      of_states_.push_back(i);
    }
  }

  void add_up_by_points(const SpreadCapture& spread, std::span<const Expr> gradients) {
    Expr step_total;
    for (const Expr& g : gradients) {
      if (!Node::is_absent(g)) step_total = Node::is_absent(step_total) ? g : step_total + g;
    }
    if (Node::is_absent(step_total)) return;
    reverse_.body.next.push_back(add_state(zeros(step_total.shape(), step_total.dtype())) +
                                 step_total);
    spread_.push_back(spread);
  }

  void collect_rows(const RowLookup& lookup, const Expr& gradient) {
    if (Node::is_absent(gradient)) return;
    reverse_.body.collected.insert(reverse_.body.collected.end(),
                                   {gradient, indices_to_collect(lookup.gather)});
    lookups_.push_back(lookup);
    step_bytes_ += byte_size(gradient.dtype(), gradient.shape());
  }

  // Feeds the backward loop, as slices, the forward states and slices that its gradients need.
  void fetch_forward_values() {
    const std::vector<bool> used = used_by(reverse_.body, parameters_);
    auto keeping = std::make_shared<LoopBody>(forward_);
    keeping->collected.clear();
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      if (used[i] && is_state(i)) keeping->collected.push_back(parameters_[i]);
      if (used[i] && is_slice(i)) reverse_.add_slice(parameters_[i], operands_[i]);
    }
    if (keeping->collected.empty()) return;
    // The compiler merges this loop with the forward one (compiler/loops/merge_loops.h).
    op::Loop collecting = loop_;
    collecting.body = keeping;
    const std::vector<Expr> kept = loop_results(std::move(collecting), operands_);
    auto stack = kept.begin() + std::ssize(forward_.states);
    for (const Expr& state : keeping->collected) {
      reverse_.add_slice(state, *stack++);
      step_bytes_ += byte_size(state.dtype(), state.shape());
    }
  }

  std::string_view caller_;
  const op::Loop& loop_;
  const LoopBody& forward_;
  const std::vector<Expr>& operands_;
  std::vector<Expr> parameters_;
  /// What the backward loop's results are gradients of, in order. Operands are given by index.
  std::vector<std::size_t> of_states_;
  std::vector<SpreadCapture> spread_;
  std::vector<std::size_t> of_stacks_;
  std::vector<RowLookup> lookups_;

  OpenLoop reverse_;
  std::size_t step_bytes_ = 0;
};

// The number of steps that a while loop takes.
Expr steps_taken(const Node& loop) {
  OpenLoop counting = opened(*loop.as<op::Loop>(), loop.operands);
  const Expr counter = parameter("a count of steps", {i64, {}});
  const std::size_t number = counting.add_state(counter, cast(0, i64), counter + 1);
  return std::move(counting).finish()[number];
}

// Differentiates other loops in place of this one. `equivalent` gives the same results from a copy
// of the operands, in which the first `distinct` are nodes of their own. One Expr may stand in
// several places, and each needs its own gradient.
Exprs gradients_through(const Pullback& pullback, std::size_t distinct,
                        const std::function<Exprs(const Exprs&)>& equivalent) {
  const Exprs& given = pullback.node().operands;
  Exprs operands = given;
  for (Expr& x : std::span(operands).first(distinct)) x = alias(x);
  Exprs xs;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (pullback.varies(Node::of(given[i]))) xs.push_back(operands[i]);
  }
  const Exprs found = sweep_back(pullback.caller, equivalent(operands), pullback.gradients, xs,
                                 operands, pullback.rows);
  Exprs gradients(given.size());
  for (std::size_t i = 0, k = 0; i < given.size(); ++i) {
    if (pullback.varies(Node::of(given[i]))) gradients[i] = found[k++];
  }
  return gradients;
}

void require_reversible(std::string_view caller, const Node& loop) {
  const op::Loop& op = *loop.as<op::Loop>();
  if (op.condition && !op.max_steps) {
    fail<Error>("{}: the gradient of {} needs a bound on its steps; set max_steps", caller,
                op.caller);
  }
  constexpr std::int64_t kLoosestBound = std::int64_t{1} << 40;
  if (op.condition && *op.max_steps > kLoosestBound) {
    fail<Error>("{}: the gradient of {} takes memory by its bound, so max_steps cannot be {}",
                caller, op.caller, *op.max_steps);
  }
  if (!op.most_steps()) {
    fail<Error>("{}: the gradient of {} needs a count that is a number, not {}", caller, op.caller,
                describe(loop.operands.back()));
  }
  if (calls_an_op_with_effects(*op.body)) {
    fail<Error>("{}: the gradient of {} runs its steps again, and they call an op that has_effects",
                caller, op.caller);
  }
}

}  // namespace

Exprs loop_gradients(const Pullback& pullback) {
  const Node& loop = pullback.node();
  require_reversible(pullback.caller, loop);
  const op::Loop& op = *loop.as<op::Loop>();
  const std::size_t uncaptured = op.body->states.size() + op.body->slices.size();
  if (!captures_its_operands(*op.body, loop.operands)) {
    return gradients_through(pullback, loop.operands.size(), [&op](const Exprs& operands) {
      return opened(op, operands).finish();
    });
  }
  if (op.condition) {
    return gradients_through(pullback, uncaptured, [&](Exprs operands) {
      op::Loop counted = op;
      counted.condition.reset();
      operands.push_back(steps_taken(loop));
      return loop_results(std::move(counted), std::move(operands));
    });
  }

  std::vector<bool> wanted;
  wanted.reserve(loop.operands.size());
  for (const Expr& x : loop.operands) wanted.push_back(pullback.varies(Node::of(x)));
  ReverseLoop reverse(pullback.caller, loop, pullback.gradients, wanted);
  if (reverse.stored_bytes() <= most_stored_bytes(op) || !can_run_in_stretches(op)) {
    return std::move(reverse).gradients(pullback.rows);
  }
  return gradients_through(pullback, uncaptured,
                           [&op](const Exprs& operands) { return in_stretches(op, operands); });
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
