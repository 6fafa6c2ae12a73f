#include "muricea/ops/loops.h"

#include <memory>
#include <utility>

#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/checks.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

// Nothing if it is known only in a run.
std::optional<std::int64_t> fixed_count(const Expr& count) {
  const Call call("repeat", count);
  if (kind_of(count.dtype()) != Kind::integer || count.dtype() == u64) {
    call.refuse<TypeError>("the count is an integer that fits i64");
  }
  if (!count.shape().empty()) call.refuse<ShapeError>("the count has rank 0");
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

}  // namespace

std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state, const LoopStep& body) {
  const std::optional<std::int64_t> fixed = fixed_count(count);
  if (state.empty()) throw ShapeError("repeat: there is no state");
  if (!body) throw Error("repeat: the body is empty");

  auto inside = std::make_shared<LoopBody>();
  inside->step = input("repeat's step", i64, {});
  inside->since = Node::of(inside->step).serial;
  for (const Expr& x : state) {
    inside->states.push_back(
        input(format("repeat's state {}", inside->states.size()), x.dtype(), x.shape()));
  }
  inside->next = checked_next(body(inside->states, inside->step), inside->states);

  std::vector<Expr> operands = state;
  if (fixed == 0) {
    for (Expr& x : operands) x = alias(cast(x, x.dtype()));
    return operands;
  }
  for (const Expr& x : topological_order(inside->next, older_than(inside->since))) {
    const Node& node = Node::of(x);
    if (node.is<op::Draw>() && node.serial > inside->since) inside->draws.push_back(x);
  }
  if (used_by(*inside, {&inside->step, 1})[0]) {
    inside->states.push_back(inside->step);
    inside->next.push_back(inside->step + 1);
    operands.push_back(cast(0, i64));
  }
  find_captures(*inside);
  operands.insert(operands.end(), inside->captures.begin(), inside->captures.end());
  if (!fixed) operands.push_back(cast(count, i64));

  std::vector<Expr> results = loop_results({std::move(inside), fixed}, std::move(operands));
  results.resize(state.size());
  return results;
}

std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state,
                         const std::function<std::vector<Expr>(const std::vector<Expr>&)>& body) {
  const auto step = [&body](const std::vector<Expr>& now, const Expr&) { return body(now); };
  return repeat(count, state, body ? LoopStep(step) : LoopStep());
}

}  // namespace muricea
