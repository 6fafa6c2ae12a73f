// Builds a loop round a user's body. It is what `repeat`, `scan`, `while_loop` and `cond` share.
//
// Beside the user's own states, the loop gets one for the step's number if that is needed, one for
// each Variable that the body updates, and one for the condition. A float without an explicit dtype
// passes through the loop with its f64 twin (graph/precise.h).
#pragma once

#include <cstddef>
#include <vector>

#include "muricea/graph/loop.h"
#include "muricea/graph/variable.h"
#include "muricea/ops/loops.h"

namespace muricea {

class LoopBuilder {
 public:
  /// The nodes that are made from now on may be part of the body. `count` is as in `OpenLoop`.
  explicit LoopBuilder(op::Loop loop, Expr count = {});

  /// The step's number. A branch has none.
  const Expr& step() const { return loop_.body.step; }
  /// These return what the body is given: its states, and its row of each of `xs`.
  Exprs add_states(const Exprs& firsts);
  Exprs add_rows(const Exprs& xs);
  /// Makes it a while loop. `holds` is computed from the states that `add_states` returned.
  void set_condition(const Expr& holds);

  /// Returns the loop's results, given those of one step. Throws if that changes a state's type.
  Scanned finish(const Scanned& step) &&;

 private:
  /// The parameter for the f64 twin of a state or a row, and its operand.
  struct Twin {
    std::size_t number;
    Expr parameter;
    Expr operand;
  };

  static Expr shown(const Expr& plain, const Expr& operand, std::size_t number,
                    std::vector<Twin>& twins);
  void set_next(const Exprs& next);
  Scanned without_steps() const;
  void add_condition_state();
  std::vector<Variable> add_variable_states();
  OpenLoop with_twins() const;
  bool uses_a_twin() const;
  Scanned results_with_twins() const;

  OpenLoop loop_;
  Expr condition_;
  std::vector<Twin> state_twins_;
  std::vector<Twin> row_twins_;
};

}  // namespace muricea
