#include "muricea/ops/loops.h"

#include <memory>
#include <utility>

#include "muricea/graph/carried_updates.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/precise.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/elementwise.h"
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

std::vector<Expr> checked_next(std::vector<Expr> next, const std::vector<Expr>& states) {
  if (next.size() != states.size()) {
    fail<ShapeError>("repeat: the body takes {} states and returns {}", states.size(), next.size());
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    next[i] = yielding_to(next[i], states[i].dtype());
    const std::string change = format("repeat: state {} is {}, and the body makes it {}", i,
                                      Node::of(states[i]).type(), describe(next[i]));
    if (next[i].dtype() != states[i].dtype()) fail<TypeError>("{}, of another dtype", change);
    if (next[i].shape() != states[i].shape()) fail<ShapeError>("{}, of another shape", change);
  }
  return next;
}

// Whether the body has a user-defined VJP, which may use the step number or a random draw even if
// the body itself does not.
// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
bool has_users_derivative(const LoopBody& body) {
  bool found = false;
  for (const Expr& x : topological_order(body.next, older_than(body.since))) {
    const Node& node = Node::of(x);
    if (node.serial < body.since) continue;
    found |=
        node.is<op::CustomVjp>() || (node.is<op::Custom>() && node.as<op::Custom>()->derivative);
    if (const auto* loop = node.as<op::Loop>()) found |= has_users_derivative(*loop->body);
  }
  return found;
}

// A loop under construction.
struct Draft {
  LoopBody body;
  std::vector<Expr> first_values = {};

  void add_state(const Expr& parameter, const Expr& first, const Expr& next) {
    body.states.push_back(parameter);
    body.next.push_back(next);
    first_values.push_back(first);
  }
};

// Returns the body with its captures filled in. The step number counts as a state, not a capture.
LoopBody closed(const Draft& draft) {
  LoopBody body = draft.body;
  body.states.push_back(body.step);
  find_captures(body);
  return body;
}

// Turns each Variable with an update attached inside the body into a loop state, so that every step
// updates it. Returns those Variables, in the order of the new states.
std::vector<Variable> add_carried_states(Draft& draft) {
  const LoopBody probe = closed(draft);
  const NodeTest is_parameter = one_of(probe.parameters());
  std::vector<Expr> inside = topological_order(probe.next, is_parameter);
  std::erase_if(inside, [&](const Expr& x) { return is_parameter(Node::of(x)); });

  // A gradient in the body also carries updates from outside the loop, which are filtered out here.
  std::vector<Update> carried = carried_by(inside);
  std::erase_if(carried,
                [&](const Update& each) { return Node::of(each.value).serial < probe.since; });

  std::vector<Variable> variables;
  for (const auto& [variable, value] : chained(std::move(carried))) {
    const Expr first = variable;
    const Expr now = parameter("repeat's copy of a Variable", Node::of(first).type());
    draft.add_state(now, first, substitute({&value, 1}, {&first, 1}, {&now, 1})[0]);
    variables.push_back(variable);
  }
  return variables;
}

std::vector<Expr> results_of_draft(Draft draft, const Expr& count,
                                   std::optional<std::int64_t> fixed) {
  LoopBody& body = draft.body;
  if (used_by(body, {&body.step, 1})[0] || has_users_derivative(body)) {
    draft.add_state(body.step, cast(0, i64), body.step + 1);
  }
  find_captures(body);
  std::vector<Expr> operands = std::move(draft.first_values);
  operands.insert(operands.end(), body.captures.begin(), body.captures.end());
  if (!fixed) operands.push_back(cast(as_indices(count), i64));
  return loop_results({std::make_shared<LoopBody>(std::move(body)), fixed}, std::move(operands));
}

// The f64 twin (graph/precise.h) of a state whose initial value has one.
struct PreciseState {
  std::size_t number;
  Expr parameter;
};

Draft with_precise_states(Draft draft, const std::vector<PreciseState>& precise) {
  for (const auto& [number, parameter] : precise) {
    draft.add_state(parameter, cast(draft.first_values[number], parameter.dtype()),
                    cast(draft.body.next[number], parameter.dtype()));
  }
  return draft;
}

}  // namespace

std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state, const LoopStep& body) {
  const std::optional<std::int64_t> fixed = fixed_count(count);
  if (state.empty()) throw ShapeError("repeat: there is no state");
  if (!body) throw Error("repeat: the body is empty");

  Draft draft{{.states = {}, .next = {}, .step = parameter("repeat's step", {i64, {}})}, state};
  draft.body.since = Node::of(draft.body.step).serial;
  std::vector<Expr> shown;
  std::vector<PreciseState> precise;
  for (const Expr& x : state) {
    const std::string name = format("repeat's state {}", shown.size());
    shown.push_back(draft.body.states.emplace_back(parameter(name, Node::of(x).type())));
    if (!has_precise_form(x)) continue;
    precise.push_back({shown.size() - 1, parameter(name, {precise_dtype(x.dtype()), x.shape()})});
    shown.back() = with_precise_form(shown.back(), precise.back().parameter);
  }
  draft.body.next = checked_next(body(shown, draft.body.step), draft.body.states);

  if (fixed == 0) {
    std::vector<Expr> same = state;
    for (Expr& x : same) x = alias(convert(x, x.dtype()));
    return same;
  }
  const std::vector<Variable> updated = add_carried_states(draft);

  // The f64 twin states are computed only if the body combines a state with f64, or a later op does
  // so with a result.
  const Draft full = with_precise_states(draft, precise);
  const std::span<const Expr> extra = std::span(full.body.states).last(precise.size());
  const bool is_needed = std::ranges::count(used_by(draft.body, extra), true) > 0;
  // The results' twins may need a second loop, which would repeat any side effects.
  const bool has_twins = !precise.empty() && !calls_an_op_with_effects(closed(full));
  std::vector<Expr> results = results_of_draft(is_needed ? full : draft, count, fixed);
  const std::vector<Expr> twins =
      has_twins && !is_needed ? results_of_draft(full, count, fixed) : results;
  for (std::size_t i = 0; i < precise.size() && (has_twins || is_needed); ++i) {
    const std::size_t number = precise[i].number;
    if (!has_precise_form(draft.body.next[number])) continue;
    results[number] = with_precise_form(results[number], twins[draft.body.states.size() + i]);
  }

  std::vector<Update> updates;
  updates.reserve(updated.size());
  for (const Variable& variable : updated)
    updates.push_back({variable, results[state.size() + updates.size()]});
  results.resize(state.size());
  for (Expr& x : results) x = carrying(x, updates);
  return results;
}

std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state,
                         const std::function<std::vector<Expr>(const std::vector<Expr>&)>& body) {
  const auto step = [&body](const std::vector<Expr>& now, const Expr&) { return body(now); };
  return repeat(count, state, body ? LoopStep(step) : LoopStep());
}

}  // namespace muricea
