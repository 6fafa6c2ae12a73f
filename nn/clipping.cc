#include "muricea/nn/optimizers.h"
#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"

namespace muricea::nn {

std::vector<Expr> clip_grad_norm(const std::vector<Expr>& gradients, double limit) {
  not_negative("clip_grad_norm", "the limit", limit);
  // In f64 the squares of a gradient that has exploded do not overflow.
  Expr squares = 0.0;
  for (const Expr& g : gradients) {
    require_floats(Call("clip_grad_norm", g), g);
    squares += sum(square(cast(g, f64)));
  }
  const Expr factor = minimum(limit / (sqrt(squares) + 1e-6), 1);
  std::vector<Expr> clipped;
  clipped.reserve(gradients.size());
  for (const Expr& g : gradients) {
    clipped.push_back(cast(g * cast(factor, compute_dtype(g.dtype())), g.dtype()));
  }
  return clipped;
}

std::vector<Expr> clip_grad_value(const std::vector<Expr>& gradients, double limit) {
  not_negative("clip_grad_value", "the limit", limit);
  std::vector<Expr> clipped;
  clipped.reserve(gradients.size());
  for (const Expr& g : gradients) clipped.push_back(clip(g, -limit, limit));
  return clipped;
}

}  // namespace muricea::nn
