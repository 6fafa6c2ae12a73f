#include "muricea/ops/transforms/loops/stretches.h"

#include <cmath>
#include <memory>
#include <utility>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

// Up to this many steps, checkpointing saves almost no memory.
constexpr std::int64_t kLongestKeptWhole = 6;

class Stretcher {
 public:
  Stretcher(const op::Loop& loop, const Exprs& operands)
      : loop_(loop),
        body_(*loop.body),
        operands_(operands),
        length_(static_cast<std::int64_t>(std::sqrt(loop.most_steps().value()))),
        states_(operands.begin(), operands.begin() + std::ssize(body_.states)) {}

  Exprs results() && {
    if (!loop_.count) {
      const Expr count = clip(operands_.back(), 0, loop_.max_steps.value());
      states_ =
          run(stretch(), loop_.max_steps.value() / length_, states_, floor_divide(count, length_));
      return run(loop_.body, length_, states_, count % length_);
    }
    // The remaining steps have the last rows of the stacks.
    const std::int64_t rows = *loop_.count / length_ * length_;
    Exprs rest;
    if (loop_.backwards) rest = run_rest(rows);
    const Exprs most = run_stretches(rows);
    if (!loop_.backwards) rest = run_rest(rows);
    for (std::size_t i = 0; i < most.size(); ++i)
      states_.push_back(rest.empty() ? most[i] : concat({most[i], rest[i]}));
    return std::move(states_);
  }

 private:
  // Makes a loop of `steps` steps, or of `count` of them if that is given.
  Exprs run(std::shared_ptr<const LoopBody> body, std::int64_t steps, Exprs operands,
            const Expr& count = {}) const {
    op::Loop loop = loop_;
    loop.body = std::move(body);
    loop.keeps_every_state = true;
    loop.count = loop.max_steps = std::nullopt;
    (Node::is_absent(count) ? loop.count : loop.max_steps) = steps;
    operands.insert(operands.end(), body_.captures.begin(), body_.captures.end());
    if (!Node::is_absent(count)) operands.push_back(count);
    return loop_results(std::move(loop), std::move(operands));
  }

  // The body that takes a whole stretch. Each of its rows is a stack of the original rows.
  std::shared_ptr<const LoopBody> stretch() const {
    auto body = std::make_shared<LoopBody>();
    for (const Expr& x : body_.states)
      body->states.push_back(parameter(Node::of(x).name, Node::of(x).type()));
    for (const Expr& x : body_.slices)
      body->slices.push_back(parameter(Node::of(x).name, stack_type(Node::of(x).type(), length_)));
    body->next = run(loop_.body, length_, body->parameters());
    body->collected.assign(body->next.begin() + std::ssize(body_.states), body->next.end());
    body->next.resize(body_.states.size());
    body->captures = body_.captures;
    body->since = body_.since;
    return body;
  }

  // These two advance `states_`, and return the collected stacks.
  Exprs run_stretches(std::int64_t rows) {
    Exprs operands = states_;
    for (const Expr& x : stacks())
      operands.push_back(reshape(slice(x, 0, 0, rows), {rows / length_, length_ * x.shape()[1]}));
    Exprs collected = advance(run(stretch(), rows / length_, std::move(operands)));
    for (Expr& x : collected) x = reshape(x, {rows, x.shape()[1] / length_});
    return collected;
  }

  Exprs run_rest(std::int64_t first_row) {
    const std::int64_t end = loop_.count.value();
    if (first_row == end) return {};
    Exprs operands = states_;
    for (const Expr& x : stacks()) operands.push_back(slice(x, 0, first_row, end));
    return advance(run(loop_.body, end - first_row, std::move(operands)));
  }

  Exprs advance(const Exprs& results) {
    const auto collected = results.begin() + std::ssize(states_);
    states_.assign(results.begin(), collected);
    return {collected, results.end()};
  }

  std::span<const Expr> stacks() const {
    return std::span(operands_).subspan(body_.states.size(), body_.slices.size());
  }

  const op::Loop& loop_;
  const LoopBody& body_;
  const Exprs& operands_;
  std::int64_t length_;
  Exprs states_;
};

}  // namespace

bool can_run_in_stretches(const op::Loop& loop) {
  const bool has_stacks = !loop.body->slices.empty() || !loop.body->collected.empty();
  return !loop.keeps_every_state && !loop.condition && loop.most_steps() > kLongestKeptWhole &&
         (loop.count || !has_stacks);
}

Exprs in_stretches(const op::Loop& loop, const Exprs& operands) {
  return Stretcher(loop, operands).results();
}

}  // namespace muricea
