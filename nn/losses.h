// Loss functions. For f16 and bf16 operands the loss is f32.
#pragma once

#include <cstdint>

#include "muricea/graph/expr.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// How the losses of the individual items are combined.
enum class Reduction : std::uint8_t { mean, sum, none };

/// Options of `cross_entropy`. New fields are only ever added at the end.
struct CrossEntropyOptions {
  /// How the items' losses are combined.
  Reduction reduction = Reduction::mean;
  /// An item of this class has a loss and a gradient of 0, and does not count in the mean.
  std::int64_t ignore_index = -100;
  /// The share of each target's probability, from 0 to 1, that is spread evenly over all classes.
  double label_smoothing = 0;
};

/// The softmax cross-entropy of logits [classes] or [batch, classes, …]. The targets are integer
/// classes, in the same shape without the class axis, or probabilities in the logits' shape. A
/// class out of range is an IndexError, unless it is the one that is ignored.
Expr cross_entropy(const Expr& logits, const Expr& targets, Reduction reduction = Reduction::mean);
/// The same with more options.
Expr cross_entropy(const Expr& logits, const Expr& targets, const CrossEntropyOptions& options);

/// The binary cross-entropy of probabilities. Each logarithm is clamped to at least -100, so 0 and
/// 1 give a finite loss.
Expr binary_cross_entropy(const Expr& probabilities, const Expr& targets,
                          Reduction reduction = Reduction::mean);
/// The binary cross-entropy of `sigmoid(logits)`, computed more accurately from the logits.
Expr binary_cross_entropy_with_logits(const Expr& logits, const Expr& targets,
                                      Reduction reduction = Reduction::mean);

/// The squared error.
Expr mse_loss(const Expr& predictions, const Expr& targets, Reduction reduction = Reduction::mean);

/// Options of `ctc_loss`. With `zero_infinity`, a target that its input is too short for has a loss
/// and a gradient of 0.
struct CTCOptions {
  std::int64_t blank = 0;
  Reduction reduction = Reduction::mean;
  bool zero_infinity = false;
};

/// Connectionist temporal classification: minus the log-probability of all alignments of each
/// target with its input. The log-probabilities are [steps, batch, classes], the targets are
/// integers [batch, longest], and both lengths are integers [batch]. All four may lack the batch.
/// What lies beyond a length has no effect. The mean first divides each loss by its target's
/// length.
Expr ctc_loss(const Expr& log_probs, const Expr& targets, const Expr& input_lengths,
              const Expr& target_lengths, const CTCOptions& options = {});

}  // namespace muricea::nn
#pragma GCC visibility pop
