#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "muricea/nn/optimizers.h"
#include "muricea/ops/elementwise.h"

namespace muricea::nn {

/// What a rule sees of one parameter, and changes. The tensors are f32 or f64.
struct Move {
  Expr parameter;
  Expr gradient;
  std::vector<Expr> moments;
  /// Both f64. The first step's number is 1.
  Expr rate;
  Expr number;

  /// An f64 scalar in the tensors' dtype.
  Expr scalar(const Expr& x) const { return cast(x, parameter.dtype()); }
};

using Rule = detail::OptimizerRule;

}  // namespace muricea::nn

/// How one parameter moves.
struct muricea::detail::OptimizerRule {
  /// For messages.
  std::string_view kind;
  std::string name;
  double learning_rate;
  /// Each starts as zeros.
  std::vector<std::string> moment_names;
  std::function<void(nn::Move&)> apply;
};
