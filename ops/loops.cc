#include "muricea/ops/loops.h"

#include <algorithm>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/precise.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/loop_builder.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

// Returns the step count, or nothing if it is known only at run time.
std::optional<std::int64_t> fixed_count(const Expr& count) {
  const Call call("repeat", count);
  if (kind_of(count.dtype()) != Kind::integer ||
      !literal_value(Node::of(count)).value_or(Scalar()).fits(i64)) {
    call.refuse<TypeError>("the count has to be an integer that fits i64");
  }
  if (!count.shape().empty()) call.refuse<ShapeError>("the count has to have rank 0");
  const std::optional<Scalar> number = literal_value(Node::of(count));
  if (!number) return std::nullopt;
  if (number->as<std::int64_t>() < 0) call.refuse<Error>("the count is negative");
  return number->as<std::int64_t>();
}

template <class Function>
void require_callable(std::string_view caller, std::string_view what, const Function& function) {
  if (!function) fail<Error>("{}: {} is empty", caller, what);
}

void require_predicate(std::string_view caller, std::string_view what, const Expr& x) {
  const Call call(caller, x);
  if (x.dtype() != boolean) call.refuse<TypeError>("the {} has to be a boolean", what);
  if (!x.shape().empty())
    call.refuse<ShapeError>("the {} has to have rank 0; `any` and `all` give one that has", what);
}

// Gives a branch's result the dtype of the other branch's, if it has no dtype of its own.
Expr yielding_like(const Expr& x, const Expr& other) {
  if (!Node::of(x).weak || !has_precise_form(other)) return yielding_to(x, other.dtype());
  const Expr near = yielding_to(x, other.dtype());
  return near.dtype() == other.dtype()
             ? with_precise_form(near, cast(x, precise_dtype(near.dtype())))
             : x;
}

void match_branches(Exprs& if_true, Exprs& if_false) {
  if (if_true.size() != if_false.size()) {
    fail<ShapeError>("cond: if_true returns {} values, and if_false {}", if_true.size(),
                     if_false.size());
  }
  for (std::size_t i = 0; i < if_true.size(); ++i) {
    Expr& a = if_true[i];
    Expr& b = if_false[i];
    if (!Node::of(b).weak) a = yielding_like(a, b);
    b = yielding_like(b, a);
    a = yielding_like(a, b);
    const std::string both =
        format("cond: result {} is {} if true, and {} if false", i, describe(a), describe(b));
    if (a.dtype() != b.dtype()) fail<TypeError>("{}, of another dtype", both);
    if (a.shape() != b.shape()) fail<ShapeError>("{}, of another shape", both);
  }
}

LoopBuilder branch_on(const Expr& predicate) {
  return LoopBuilder({.body = {}, .count = {}, .max_steps = 1, .caller = "cond"},
                     cast(predicate, i64));
}

// The branch's results if it is taken, and otherwise `others`.
Exprs replaced_by(LoopBuilder branch, const Exprs& results, const Exprs& others) {
  branch.add_states(others);
  return std::move(branch).finish({results}).state;
}

Expr placeholder_for(const Expr& x) {
  const Expr zero = zeros(x.shape(), x.dtype());
  return has_precise_form(x) ? with_precise_form(zero, zeros(x.shape(), precise_dtype(x.dtype())))
                             : zero;
}

}  // namespace

Exprs repeat(const Expr& count, const Exprs& state, const LoopStep& body) {
  const std::optional<std::int64_t> fixed = fixed_count(count);
  if (state.empty()) throw ShapeError("repeat: there is no state");
  require_callable("repeat", "the body", body);
  LoopBuilder loop({.body = {}, .count = fixed}, fixed ? Expr() : cast(as_indices(count), i64));
  const Exprs next = body(loop.add_states(state), loop.step());
  return std::move(loop).finish({next}).state;
}

Exprs repeat(const Expr& count, const Exprs& state,
             const std::function<Exprs(const Exprs&)>& body) {
  const auto step = [&body](const Exprs& now, const Expr&) { return body(now); };
  return repeat(count, state, body ? LoopStep(step) : LoopStep());
}

Scanned scan(const Exprs& state, const Exprs& xs,
             const std::function<Scanned(const Exprs&, const Exprs&)>& body) {
  require_callable("scan", "the body", body);
  if (xs.empty()) throw ShapeError("scan: there are no xs to count the steps; use scan_steps");
  for (const Expr& x : xs) {
    if (x.shape().empty() || x.shape()[0] != xs[0].shape()[0])
      Call("scan", xs).refuse<ShapeError>("the xs have to have an axis 0, of one size");
  }
  LoopBuilder loop({.body = {}, .count = xs[0].shape()[0], .caller = "scan"});
  const Exprs now = loop.add_states(state);
  const Scanned step = body(now, loop.add_rows(xs));
  return std::move(loop).finish(step);
}

Scanned scan_steps(std::int64_t count, const Exprs& state,
                   const std::function<Scanned(const Exprs&, const Expr&)>& body) {
  require_callable("scan_steps", "the body", body);
  if (count < 0) fail<Error>("scan_steps: the count, {}, is negative", count);
  LoopBuilder loop({.body = {}, .count = count, .caller = "scan_steps"});
  const Scanned step = body(loop.add_states(state), loop.step());
  return std::move(loop).finish(step);
}

Exprs while_loop(const Exprs& state, const std::function<Expr(const Exprs&)>& condition,
                 const std::function<Exprs(const Exprs&)>& body, const WhileOptions& options) {
  if (state.empty()) throw ShapeError("while_loop: there is no state");
  require_callable("while_loop", "the condition", condition);
  require_callable("while_loop", "the body", body);
  if (options.max_steps < 0) fail<Error>("while_loop: max_steps is {}", options.max_steps);
  // The builder gives the condition its real number.
  LoopBuilder loop(
      {.body = {},
       .count = {},
       .condition = 0,
       .max_steps = options.max_steps > 0 ? std::optional(options.max_steps) : std::nullopt,
       .caller = "while_loop"});
  const Exprs now = loop.add_states(state);
  const Expr holds = condition(now);
  require_predicate("while_loop", "condition", holds);
  loop.set_condition(holds);
  const Exprs next = body(now);
  return std::move(loop).finish({next}).state;
}

// Each branch is a loop of one step or none, which replaces its states by the branch's results. The
// second loop starts from the results of the first.
Exprs cond(const Expr& predicate, const std::function<Exprs()>& if_true,
           const std::function<Exprs()>& if_false) {
  require_predicate("cond", "predicate", predicate);
  require_callable("cond", "if_true", if_true);
  require_callable("cond", "if_false", if_false);
  LoopBuilder when_true = branch_on(predicate);
  LoopBuilder when_false = branch_on(logical_not(predicate));
  const std::uint64_t since = Node::next_serial();
  Exprs a = if_true();
  Exprs b = if_false();

  // A branch that only hands on values from outside needs no loop.
  const auto does_nothing = [since](const Exprs& results) {
    return std::ranges::all_of(results, [since](const Expr& x) {
      return Node::of(x).serial < since || Node::of(x).is_given() || literal_value(Node::of(x));
    });
  };
  const bool true_does_nothing = does_nothing(a);
  const bool false_does_nothing = does_nothing(b);
  match_branches(a, b);
  if (false_does_nothing) return replaced_by(std::move(when_true), a, b);
  if (true_does_nothing) return replaced_by(std::move(when_false), b, a);
  Exprs unset;
  unset.reserve(b.size());
  for (const Expr& x : b) unset.push_back(placeholder_for(x));
  return replaced_by(std::move(when_true), a, replaced_by(std::move(when_false), b, unset));
}

}  // namespace muricea
