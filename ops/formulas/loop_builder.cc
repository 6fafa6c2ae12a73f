#include "muricea/ops/formulas/loop_builder.h"

#include <algorithm>
#include <utility>

#include "muricea/graph/carried_updates.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/precise.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/stacks.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

// Whether the body has a user-defined VJP, which may use the step number or a random draw even if
// the body itself does not.
// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
bool has_users_derivative(const LoopBody& body) {
  bool found = false;
  for (const Expr& x : topological_order(body.results(), older_than(body.since))) {
    const Node& node = Node::of(x);
    if (node.serial < body.since) continue;
    found |=
        node.is<op::CustomVjp>() || (node.is<op::Custom>() && node.as<op::Custom>()->derivative);
    if (const auto* loop = node.as<op::Loop>()) found |= has_users_derivative(*loop->body);
  }
  return found;
}

// Returns the body with its captures filled in. The step number counts as a state, not a capture.
LoopBody closed(const OpenLoop& loop) {
  LoopBody body = loop.body;
  if (!Node::is_absent(body.step)) body.states.push_back(body.step);
  find_captures(body, loop.op);
  return body;
}

// Creates the loop, with a state that numbers the steps if they need one. That is not returned.
Scanned numbered_results(OpenLoop loop) {
  const LoopBody& body = loop.body;
  const auto states = std::ssize(body.states);
  const Exprs collected = body.collected;
  if (const Expr step = body.step;
      !Node::is_absent(step) && (used_by(body, {&step, 1})[0] || has_users_derivative(body))) {
    loop.add_state(step, cast(0, i64), step + 1);
  }
  const Exprs all = std::move(loop).finish();
  Scanned results{{all.begin(), all.begin() + states},
                  {all.end() - std::ssize(collected), all.end()}};
  for (std::size_t i = 0; i < collected.size(); ++i)
    results.outputs[i] = from_stack(results.outputs[i], collected[i].shape());
  return results;
}

}  // namespace

LoopBuilder::LoopBuilder(op::Loop loop, Expr count)
    : loop_{.op = std::move(loop),
            .body = {.states = {}, .next = {}, .since = Node::next_serial()},
            .count = std::move(count)} {
  if (!loop_.op.is_branch()) loop_.body.step = parameter(loop_.op.caller + "'s step", {i64, {}});
}

// Returns the parameter `plain`, with a twin if its operand has one.
Expr LoopBuilder::shown(const Expr& plain, const Expr& operand, std::size_t number,
                        std::vector<Twin>& twins) {
  if (!has_precise_form(operand)) return plain;
  const Expr& precise = Node::of(operand).precise;
  twins.push_back(
      {number, parameter(Node::of(plain).name, {precise.dtype(), plain.shape()}), precise});
  return with_precise_form(plain, twins.back().parameter);
}

Exprs LoopBuilder::add_states(const Exprs& firsts) {
  Exprs states;
  states.reserve(firsts.size());
  for (const Expr& x : firsts) {
    const Expr state =
        parameter(format("{}'s state {}", loop_.op.caller, states.size()), Node::of(x).type());
    states.push_back(shown(state, x, loop_.add_state(state, x, state), state_twins_));
  }
  return states;
}

Exprs LoopBuilder::add_rows(const Exprs& xs) {
  Exprs rows;
  rows.reserve(xs.size());
  for (const Expr& x : xs) {
    const Expr row = parameter(format("{}'s row {}", loop_.op.caller, rows.size()),
                               {x.dtype(), sub_shape(x.shape(), 1, x.shape().rank())});
    rows.push_back(shown(loop_.add_slice(row, to_stack(x)), x, rows.size(), row_twins_));
  }
  return rows;
}

void LoopBuilder::set_condition(const Expr& holds) { condition_ = holds; }

void LoopBuilder::set_next(const Exprs& next) {
  const std::string& caller = loop_.op.caller;
  const Exprs& states = loop_.body.states;
  if (next.size() != states.size()) {
    fail<ShapeError>("{}: the body takes {} states and returns {}", caller, states.size(),
                     next.size());
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    const Expr& x = loop_.body.next[i] = yielding_to(next[i], states[i].dtype());
    const std::string change = format("{}: state {} is {}, and the body makes it {}", caller, i,
                                      Node::of(states[i]).type(), describe(x));
    if (x.dtype() != states[i].dtype())
      fail<TypeError>("{}, of another dtype; cast its first value to {}", change, x.dtype());
    if (x.shape() != states[i].shape()) fail<ShapeError>("{}, of another shape", change);
  }
}

Scanned LoopBuilder::without_steps() const {
  Scanned results;
  for (const Expr& x : loop_.firsts) results.state.push_back(alias(convert(x, x.dtype())));
  for (const Expr& x : loop_.body.collected)
    results.outputs.push_back(from_stack(zeros({0, x.shape().count()}, x.dtype()), x.shape()));
  return results;
}

// The condition is computed once before the loop, and again at the end of each step.
void LoopBuilder::add_condition_state() {
  const OpenLoop full = with_twins();
  const auto holds_for = [&](const Exprs& states) {
    return substitute({&condition_, 1}, full.body.states, states)[0];
  };
  loop_.op.condition = loop_.add_state(parameter(loop_.op.caller + "'s condition", {boolean, {}}),
                                       holds_for(full.firsts), holds_for(full.body.next));
}

// Turns each Variable with an update attached inside the body into a loop state, so that every step
// updates it. Returns those Variables, in the order of the new states.
std::vector<Variable> LoopBuilder::add_variable_states() {
  const LoopBody probe = closed(with_twins());
  const NodeTest is_parameter = one_of(probe.parameters());
  Exprs inside = topological_order(loop_.body.results(), is_parameter);
  std::erase_if(inside, [&](const Expr& x) { return is_parameter(Node::of(x)); });

  // A gradient in the body also carries updates from outside the loop, which are filtered out here.
  std::vector<Update> carried = carried_by(inside);
  std::erase_if(carried,
                [&](const Update& each) { return Node::of(each.value).serial < probe.since; });

  std::vector<Variable> variables;
  for (const auto& [variable, value] : chained(std::move(carried))) {
    const Expr first = variable;
    const Expr now = parameter(loop_.op.caller + "'s copy of a Variable", Node::of(first).type());
    loop_.add_state(now, first, substitute({&value, 1}, {&first, 1}, {&now, 1})[0]);
    variables.push_back(variable);
  }
  return variables;
}

// The same loop, which also carries, reads and collects the twins, after all other values.
OpenLoop LoopBuilder::with_twins() const {
  OpenLoop full = loop_;
  for (const auto& [number, twin, first] : state_twins_)
    full.add_state(twin, first, cast(loop_.body.next[number], twin.dtype()));
  for (const auto& [number, twin, rows] : row_twins_) full.add_slice(twin, to_stack(rows));
  for (const Expr& x : loop_.body.collected) {
    if (has_precise_form(x)) full.body.collected.push_back(Node::of(x).precise);
  }
  return full;
}

bool LoopBuilder::uses_a_twin() const {
  Exprs twins;
  for (const std::vector<Twin>* list : {&state_twins_, &row_twins_}) {
    for (const Twin& twin : *list) twins.push_back(twin.parameter);
  }
  return std::ranges::count(used_by(loop_.body, twins), true) > 0;
}

// The twins are computed only if the body combines a state or a row with f64, or a later op does so
// with a result.
Scanned LoopBuilder::results_with_twins() const {
  const LoopBody& body = loop_.body;
  const OpenLoop full = with_twins();
  const bool is_needed = uses_a_twin();
  Scanned results = numbered_results(is_needed ? full : loop_);
  // The results' twins then need a second loop, which would repeat any side effects.
  const bool has_twins = full.body.results().size() > body.results().size();
  if (!has_twins || (!is_needed && calls_an_op_with_effects(closed(full)))) return results;

  const Scanned twins = is_needed ? results : numbered_results(full);
  std::size_t place = body.states.size();
  for (const Twin& twin : state_twins_) {
    Expr& last = results.state[twin.number];
    if (has_precise_form(body.next[twin.number]))
      last = with_precise_form(last, twins.state[place]);
    ++place;
  }
  place = body.collected.size();
  for (std::size_t i = 0; i < body.collected.size(); ++i) {
    if (!has_precise_form(body.collected[i])) continue;
    results.outputs[i] = with_precise_form(results.outputs[i], twins.outputs[place++]);
  }
  return results;
}

Scanned LoopBuilder::finish(const Scanned& step) && {
  set_next(step.state);
  loop_.body.collected = step.outputs;
  const Call call(loop_.op.caller, step.outputs);
  for (const Expr& x : step.outputs) call.require_rank(x.shape().rank() + 1);
  if (loop_.op.count == 0 || loop_.body.results().empty()) return without_steps();

  if (!Node::is_absent(condition_)) add_condition_state();
  std::size_t place = loop_.firsts.size();
  const std::vector<Variable> updated = add_variable_states();
  Scanned results = results_with_twins();

  std::vector<Update> updates;
  updates.reserve(updated.size());
  for (const Variable& variable : updated) updates.push_back({variable, results.state[place++]});
  results.state.resize(step.state.size());
  results.outputs.resize(step.outputs.size());
  for (Exprs* list : {&results.state, &results.outputs}) {
    for (Expr& x : *list) x = carrying(x, updates);
  }
  return results;
}

}  // namespace muricea
