// Optimisers, with PyTorch's update rules and defaults. New option fields are only ever added at
// the end. `name` is the prefix of an optimiser's own Variables, so two optimisers in one
// checkpoint need different names.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "muricea/graph/variable.h"

namespace muricea::detail {
struct OptimizerRule;
}

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Builds the updates of a training step. An f16 or bf16 parameter has its state in f32, including
/// a master copy to which the steps are applied. Copies of an Optimizer share the state.
class Optimizer {
 public:
  /// Returns the updates of the parameters and of the optimiser's state, given one gradient for
  /// each parameter. A parameter whose gradient is `Expr()` is left alone.
  std::vector<Update> step(const std::vector<Expr>& gradients) const;
  /// Differentiates the loss and calls `step`. Parameters that the loss does not depend on are left
  /// alone, and it is an error if it depends on none of them.
  std::vector<Update> minimize(const Expr& loss) const;

  /// The Variables that it trains, in the order in which `step` takes their gradients.
  const std::vector<Variable>& parameters() const&;
  std::vector<Variable> parameters() const&& { return parameters(); }
  /// Returns the optimiser's own Variables, for a checkpoint: the learning rate, the step counts,
  /// the moments and the master copies.
  std::vector<Variable> state() const;

  /// The learning rate, an f64 scalar that a graph may also update.
  const Variable& learning_rate() const&;
  Variable learning_rate() const&& { return learning_rate(); }
  /// Sets the learning rate for later runs, without recompiling.
  void set_learning_rate(double rate) const;

 protected:
  Optimizer(const std::vector<Variable>& parameters, const detail::OptimizerRule& rule);

 private:
  struct Parts;
  const Parts& parts() const;

  std::shared_ptr<const Parts> parts_;
};

/// Options of `SGD`. `nesterov` requires a momentum.
struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
  std::string name = "optimizer";
};

/// Steps against the gradient, with momentum if the options ask for it.
struct SGD : Optimizer {
  explicit SGD(const std::vector<Variable>& parameters, const SGDOptions& options = {});
};

/// Options of `AdaGrad`.
struct AdaGradOptions {
  double learning_rate = 1e-2;
  double eps = 1e-10;
  double weight_decay = 0;
  std::string name = "optimizer";
};

/// Divides each step by the root of the sum of all squared gradients so far.
struct AdaGrad : Optimizer {
  explicit AdaGrad(const std::vector<Variable>& parameters, const AdaGradOptions& options = {});
};

/// Options of `RMSProp`. `alpha` is the decay of the running mean.
struct RMSPropOptions {
  double learning_rate = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  std::string name = "optimizer";
};

/// Divides each step by the root of a running mean of the squared gradients.
struct RMSProp : Optimizer {
  explicit RMSProp(const std::vector<Variable>& parameters, const RMSPropOptions& options = {});
};

/// Options of `Adam`. `beta1` and `beta2` are the decays of the two running means.
struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  std::string name = "optimizer";
};

/// Adam, which steps by bias-corrected running means of the gradient and its square.
struct Adam : Optimizer {
  explicit Adam(const std::vector<Variable>& parameters, const AdamOptions& options = {});
};

/// Options of `AdamW`, which differ from Adam's only in the default weight decay.
struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
  std::string name = "optimizer";
};

/// Adam with decoupled weight decay, which shrinks the parameters instead of adding to the
/// gradient.
struct AdamW : Optimizer {
  explicit AdamW(const std::vector<Variable>& parameters, const AdamWOptions& options = {});
};

/// Options of `BarzilaiBorwein`. `short_step` chooses the second of its two step sizes.
struct BarzilaiBorweinOptions {
  double learning_rate = 1e-3;
  double weight_decay = 0;
  bool short_step = false;
  std::string name = "optimizer";
};

/// Gradient descent that finds its own step size, s·s / s·y or else s·y / y·y. Here s is the last
/// step of all parameters together, and y the change of their gradients. The learning rate serves
/// for the first step, and wherever the curvature s·y is not positive. It needs a loss without
/// noise.
struct BarzilaiBorwein : Optimizer {
  explicit BarzilaiBorwein(const std::vector<Variable>& parameters,
                           const BarzilaiBorweinOptions& options = {});
};

/// Scales all gradients by one factor, so that their joint Euclidean norm is at most `limit`. An
/// empty `Expr()` is passed through.
std::vector<Expr> clip_grad_norm(const std::vector<Expr>& gradients, double limit);
/// Clamps each element to ±`limit`. An empty `Expr()` is passed through.
std::vector<Expr> clip_grad_value(const std::vector<Expr>& gradients, double limit);

}  // namespace muricea::nn
#pragma GCC visibility pop
