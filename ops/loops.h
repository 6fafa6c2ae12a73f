// Control flow inside a program. Each body is called once, to build its graph, and may use any Expr
// from outside.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <vector>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea {

/// A loop body, which maps the states and the step number (an i64 scalar) to the next states.
using LoopStep = std::function<std::vector<Expr>(const std::vector<Expr>& state, const Expr& step)>;

/// The states after `count` steps, which keep their dtypes and shapes. The count is a number, or
/// an integer Expr of rank 0 that each run reads; `grad` works only if it is a number.
std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state, const LoopStep& body);

/// The same for a body that does not take the step's number.
std::vector<Expr> repeat(const Expr& count, const std::vector<Expr>& state,
                         const std::function<std::vector<Expr>(const std::vector<Expr>&)>& body);

/// The same for a single state. It is a template so that a braced list always means a vector.
template <std::convertible_to<Expr> State, class Body>
Expr repeat(const Expr& count, const State& state, Body body) {
  const LoopStep step = [&body](const std::vector<Expr>& now, const Expr& number) {
    if constexpr (std::invocable<Body&, const Expr&, const Expr&>) {
      return std::vector<Expr>(1, body(now[0], number));
    } else {
      return std::vector<Expr>(1, body(now[0]));
    }
  };
  return repeat(count, std::vector<Expr>(1, state), step)[0];
}

/// What a step of a scan returns, and what the whole scan does.
struct Scanned {
  std::vector<Expr> state = {};
  /// In the scan's result, each has a new axis 0, with a row for each step.
  std::vector<Expr> outputs = {};
};

/// Takes a step for each row, along axis 0, of `xs`, which all have as many. The state may be
/// empty.
Scanned scan(const std::vector<Expr>& state, const std::vector<Expr>& xs,
             const std::function<Scanned(const std::vector<Expr>& state,
                                         const std::vector<Expr>& rows)>& body);

/// A scan of `count` steps, whose body gets the step's number, an i64 scalar.
Scanned scan_steps(
    std::int64_t count, const std::vector<Expr>& state,
    const std::function<Scanned(const std::vector<Expr>& state, const Expr& step)>& body);

struct WhileOptions {
  /// A run that would take more steps is a NumericError. 0 sets no bound, but `grad` needs one.
  std::int64_t max_steps = 0;
};

/// Applies `body` to the state for as long as `condition`, a boolean of rank 0, holds for it.
std::vector<Expr> while_loop(const std::vector<Expr>& state,
                             const std::function<Expr(const std::vector<Expr>&)>& condition,
                             const std::function<std::vector<Expr>(const std::vector<Expr>&)>& body,
                             const WhileOptions& options = {});

/// The results of one branch, by a boolean of rank 0. Both return the same dtypes and shapes. The
/// other branch does not run, and has no effect on a gradient.
std::vector<Expr> cond(const Expr& predicate, const std::function<std::vector<Expr>()>& if_true,
                       const std::function<std::vector<Expr>()>& if_false);

}  // namespace muricea
#pragma GCC visibility pop
