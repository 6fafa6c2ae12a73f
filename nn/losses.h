// f16 and bf16 give a loss in f32.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// What becomes of the items' losses.
enum class Reduction : std::uint8_t { mean, sum, none };

/// For logits [classes] or [batch, classes, …]. The targets are integer classes, in the same shape
/// without that axis, or probabilities in the logits' shape. A class out of range is an IndexError.
Expr cross_entropy(const Expr& logits, const Expr& targets, Reduction reduction = Reduction::mean);

/// For probabilities. Each logarithm is held at -100 or more, so 0 and 1 give a finite loss.
Expr binary_cross_entropy(const Expr& probabilities, const Expr& targets,
                          Reduction reduction = Reduction::mean);
/// The same of `sigmoid(logits)`, and more accurate.
Expr binary_cross_entropy_with_logits(const Expr& logits, const Expr& targets,
                                      Reduction reduction = Reduction::mean);

/// The squared error.
Expr mse_loss(const Expr& predictions, const Expr& targets, Reduction reduction = Reduction::mean);

}  // namespace muricea::nn
#pragma GCC visibility pop
