#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/nn/optimizers/optimizers.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"

namespace muricea::nn {

/// One parameter's values during a step, which the update rule reads and changes. The tensors are
/// f32 or f64.
struct Move {
  Expr parameter;
  Expr gradient;
  std::vector<Expr> moments;
  /// The learning rate, an f64 scalar.
  Expr rate;
  /// If the rule counts steps, this f64 vector holds the 1-based step number of each parameter that
  /// is updated. Functions of the step number are thus computed for all parameters at once.
  Expr numbers = {};
  /// This parameter's index in `numbers`.
  std::int64_t place = 0;

  /// Converts x to a scalar in the parameter's dtype. x is an f64 scalar, or a vector computed from
  /// `numbers`, of which this parameter's element is taken.
  Expr scalar(const Expr& x) const {
    const Expr all = cast(x, parameter.dtype());
    return x.shape().empty() ? all : reshape(slice(all, 0, place, place + 1), {});
  }
};

/// What an optimiser keeps for one parameter.
struct Slots {
  std::vector<Variable> moments;
  std::optional<Variable> steps;
  /// An f32 copy of a 16-bit parameter. A step is often too small to change a 16-bit value.
  std::optional<Variable> master;
};

using Rule = detail::OptimizerRule;

}  // namespace muricea::nn

/// An optimiser's update rule for one parameter.
struct muricea::detail::OptimizerRule {
  /// The optimiser's type, such as "Adam", for error messages.
  std::string_view kind;
  std::string name;
  double learning_rate;
  /// The names of the state tensors kept for each parameter. Each starts as zeros.
  std::vector<std::string> moment_names;
  std::function<void(nn::Move&)> apply;
  /// Whether each parameter has a count of its own steps.
  bool counts_steps = false;
  /// If set, it finds the step's rate from all parameters together, before any of them is moved.
  std::function<Expr(std::span<const nn::Move>)> joint_rate = {};
};
