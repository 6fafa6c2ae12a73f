// The elementwise change that attention makes to its scores, such as a mask or a soft cap. A record
// holds it as text, so that it is compared and saved like any other field.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// A list of elementwise steps. The values are numbered: first the scores, then the operands, and
/// then the result of each step. The last step gives the changed scores.
///
///     30 * tanh(scores / 30)   is   "divide 0 1, tanh 3, multiply 2 4",  with two operands of 30
class ScoreChange {
 public:
  /// A step without an opcode is a cast to `dtype`, and is written with that name.
  struct Step {
    std::optional<Opcode> opcode;
    DType dtype = f32;
    std::vector<std::size_t> arguments = {};
  };

  static constexpr std::size_t kMostSteps = 64;

  explicit ScoreChange(std::vector<Step> steps) : steps_(std::move(steps)) {}
  /// Throws an Error if the text is malformed.
  explicit ScoreChange(std::string_view text);

  std::string text() const;
  bool has(std::optional<Opcode> opcode) const;
  /// Whether the condition of some `where` depends on the scores.
  bool chooses_by_score(std::size_t operands) const;

  /// Builds the changed scores. The operands broadcast to the scores.
  Expr applied_to(const Expr& scores, std::span<const Expr> operands) const;
  /// Whether the derivative of the changed scores is 1 wherever they are not -∞.
  bool has_unit_slope(std::span<const Expr> operands) const;

 private:
  std::vector<Step> steps_;
};

struct TracedChange {
  ScoreChange change;
  /// What the steps read beside the scores, as it was before being broadcast.
  Exprs operands;
};

/// Finds the steps that compute `changed` from `scores`. It returns nothing if there are too many,
/// or if one is not elementwise.
std::optional<TracedChange> trace_change(const Expr& scores, const Expr& changed);

}  // namespace muricea
