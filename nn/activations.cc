#include "muricea/nn/activations.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/order/sorting.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/scans.h"
#include "muricea/ops/support/promotion.h"

namespace muricea::nn {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// Computes x · gate(x). A 16-bit x is computed in f32 and rounded once.
template <class Gate>
Expr gated(std::string_view name, const Expr& x, const Gate& gate) {
  const Expr wide = widened(Call(name, x), x);
  const Expr y = wide * gate(wide);
  return is_narrow(x.dtype()) ? cast(y, x.dtype()) : y;
}

}  // namespace

Expr leaky_relu(const Expr& x, double slope) {
  const Call call("leaky_relu", x);
  require_floats(call, x);
  if (!std::isfinite(slope)) call.refuse<Error>("the slope {} is not finite", slope);
  return by_cases(x > 0, x, x * slope);
}

// This uses erfc because 1 + erf(x) loses its digits to cancellation for very negative x.
Expr gelu(const Expr& x) {
  return gated("gelu", x, [](const Expr& t) { return 0.5 * erfc(t * (-sqrt2 / 2)); });
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
Expr gelu_tanh(const Expr& x) {
  return gated("gelu_tanh", x, [](const Expr& t) {
    return sigmoid((2 * sqrt2 * inv_sqrtpi) * (t + 0.044715 * cube(t)));
  });
}

Expr silu(const Expr& x) {
  return gated("silu", x, [](const Expr& t) { return sigmoid(t); });
}

Expr mish(const Expr& x) {
  return gated("mish", x, [](const Expr& t) { return tanh(softplus(t)); });
}

// The result is relu(x - threshold), for the threshold that makes it sum to 1. That is the largest,
// over k, of (the sum of the k largest elements - 1) / k. Its derivatives need no sort, since only
// the elements above it count.
Expr sparsemax(const Expr& x, int axis) {
  const Call call("sparsemax", x);
  axis = call.axis(axis, x.shape().rank());
  const Expr wide = widened(call, x);
  if (x.shape().count() == 0) return alias(x);
  // Subtracting the maximum keeps the 1 from being rounded away. Elements of +∞ share the weight.
  const Expr difference = wide - stop_gradient(max(wide, axis, true));
  const Expr below = refined(
      difference, where(equal(wide, std::numeric_limits<double>::infinity()), 0, difference));

  const Expr counts =
      expand_dims(arange(1, x.shape()[axis] + 1), axis_range(1, x.shape().rank() - axis));
  const Expr threshold =
      max((cumsum(flip(sort(below, axis), axis), axis) - 1) / counts, axis, true);
  const Expr is_kept = below > threshold;
  const Expr plain = (sum(by_cases(is_kept, below, 0), axis, true) - 1) / sum(is_kept, axis, true);
  return convert(relu(below - refined(plain, threshold)), x.dtype());
}

}  // namespace muricea::nn
