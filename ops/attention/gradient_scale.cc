#include "muricea/ops/attention/gradient_scale.h"

#include <algorithm>
#include <cmath>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {

// A score's gradient is its share times the difference of two products of a row of g, one with a
// value and one with the result. A query's shares add up to 1, but a key may have all of every
// query's.
Expr gradient_scale(const AttentionOperands& x, double score_scale, const Expr& g) {
  // This is half of f16's range, which leaves room for rounding.
  constexpr double kLargest = 0x1p15;
  constexpr double kLargestExponent = 100;
  const Axes head = {2, 3, 4};
  const auto sizes = [](const Expr& each) { return abs(convert(stop_gradient(each), f32)); };
  const auto largest = [&](const Expr& each) { return max(sizes(each), head, true); };
  const Expr rows = sum(sizes(g), -1, true);
  const Expr one_row = max(rows, head, true);
  const Expr all_rows = sum(rows, head, true);
  const Expr spread = 2 * largest(x.v);
  const double scale = std::abs(score_scale);

  const Expr inner = one_row * maximum(std::max(scale, 1.0) * spread, 1);
  const Expr outer =
      maximum(scale * spread * maximum(one_row * largest(x.k), all_rows * largest(x.q)), all_rows);
  const Expr exponent = floor(std::log2(kLargest) - log2(maximum(inner, minimum(outer, kLargest))));
  return exp2(by_cases(isfinite(exponent), clip(exponent, -kLargestExponent, kLargestExponent), 0));
}

}  // namespace muricea
