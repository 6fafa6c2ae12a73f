// ψ⁽ⁿ⁾ is a composite of elementwise ops, so that one formula serves every order on both devices,
// and the CPU runs it in vectors. It has no branches. The recurrence ψ(x) = ψ(x + 1) - 1 / x moves
// the argument up by a fixed number of steps, to where the asymptotic series converges well enough,
// and a negative argument is first reflected to 1 - x.
#include "muricea/ops/formulas/polygamma.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>
#include <utility>
#include <vector>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

/// The coefficients of a polynomial, starting with the constant term.
using Coefficients = std::vector<double>;

// The Bernoulli numbers B₂, B₄, …, B₂₀.
constexpr std::array kBernoulli = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                   5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                   43867.0 / 798, -174611.0 / 330};

// The number of steps of the recurrence, and of terms of the series, that reach a dtype's
// precision.
struct Effort {
  int steps;
  int terms;
};

Effort effort_for(DType dtype, int order) {
  return dtype == f32 ? Effort{4 + order, 4} : Effort{8 + order, std::ssize(kBernoulli)};
}

double factorial(int n) { return std::round(std::tgamma(n + 1)); }

Expr polynomial(const Coefficients& coefficients, const Expr& x) {
  Expr total = coefficients.back();
  for (const double each : coefficients | std::views::reverse | std::views::drop(1))
    total = each == 0 ? total * x : total * x + each;
  return total;
}

Expr whole_power(const Expr& x, int exponent) {
  Expr product = x;
  for (int factors = 1; factors < exponent; ++factors) product *= x;
  return product;
}

// Adding 0 would lose the sign of a negative zero, which decides the side of the pole.
Expr stepped(const Expr& x, int steps) { return steps == 0 ? x : x + steps; }

// Computes ψ(x) - ψ(root) for the positive root, where ψ is 0. The factor x - root can be taken out
// of each term's difference. All terms then have its sign, so nothing cancels, even near the root.
Expr digamma_of_positive(const Expr& x) {
  constexpr double kRoot = 1.4616321449683622;
  constexpr double kRestOfRoot = 9.549995429965697e-17;
  const auto [steps, terms] = effort_for(x.dtype(), 0);
  const double rounded_root = Scalar(kRoot).cast(x.dtype()).as<double>();
  const auto from_root = [&](const Expr& y) {
    return (y - rounded_root) - ((kRoot - rounded_root) + kRestOfRoot);
  };

  // With u = 1 / z, the series is ψ(z) = log z - s(u), where s(u) = u / 2 + Σ B₂ⱼ u²ʲ / 2j.
  // Horner's scheme at the root's u leaves the coefficients of (s(u) - s(root_u)) / (u - root_u).
  const double root_u = 1 / (kRoot + steps);
  Coefficients slope(2 * static_cast<std::size_t>(terms));
  double carried = 0;
  for (int degree = 2 * terms; degree > 0; --degree) {
    const double own = degree == 1       ? 0.5
                       : degree % 2 == 0 ? kBernoulli[degree / 2 - 1] / degree
                                         : 0;
    slope[degree - 1] = carried = carried * root_u + own;
  }

  // Only the logarithm still changes beyond this bound, which keeps ∞ / ∞ out of the other terms.
  const Expr bounded = minimum(x, 0x1p60);
  const Expr distance = from_root(bounded);
  const Expr u = reciprocal(bounded + steps);
  Expr total = distance * root_u * u * polynomial(slope, u);
  for (int k = steps - 1; k >= 0; --k) total += distance * (1 / (kRoot + k)) / stepped(bounded, k);
  return total + log1p(from_root(x) * root_u);
}

// Computes (-1)ⁿ⁺¹ n! Σ (x + k)⁻ⁿ⁻¹ for an order n of 1 or more, by the Euler-Maclaurin formula.
Expr polygamma_of_positive(int order, const Expr& x) {
  const auto [steps, terms] = effort_for(x.dtype(), order);
  Coefficients series;
  series.reserve(terms);
  for (int j = 1; j <= terms; ++j) {
    series.push_back(kBernoulli[j - 1] * factorial(2 * j + order - 1) /
                     (factorial(2 * j) * factorial(order)));
  }
  const Expr u = reciprocal(x + steps);
  Expr total =
      whole_power(u, order) * (1.0 / order + u * (0.5 + u * polynomial(series, square(u))));
  for (int k = steps - 1; k >= 0; --k) total += whole_power(reciprocal(stepped(x, k)), order + 1);
  return total * (order % 2 == 0 ? -factorial(order) : factorial(order));
}

// The derivative of π cot(πx) of that order, as a polynomial in c = cot(πx). Each follows from the
// one before by the chain rule, with c' = -π (1 + c²).
Coefficients cotangent_derivative(int order) {
  Coefficients result = {0, std::numbers::pi};
  for (int n = 0; n < order; ++n) {
    const Coefficients before = std::exchange(result, Coefficients(result.size() + 1));
    for (std::size_t degree = 1; degree < before.size(); ++degree) {
      const double term = -std::numbers::pi * static_cast<double>(degree) * before[degree];
      result[degree - 1] += term;
      result[degree + 1] += term;
    }
  }
  return result;
}

struct Polygamma {
  int order;

  static constexpr std::string_view kName = "polygamma";
  static constexpr Traits kTraits = {
      .form = Form::composite, .selects = false, .takes_leading_axes = true};
  static constexpr std::tuple kFields = {Field{"order", &Polygamma::order}};
  std::string_view label() const { return order == 0 ? "digamma" : kName; }

  TensorType types(const Signature& in) const {
    // The factorials of higher orders overflow f32.
    constexpr int kHighestOrder = 30;
    in.require_operands(1);
    if (in[0].dtype() != f32 && in[0].dtype() != f64) in.refuse<TypeError>("it takes f32 or f64");
    if (order < 0 || order > kHighestOrder)
      in.refuse<Error>("the order {} is not from 0 to {}", order, kHighestOrder);
    return in.type(0);
  }

  // The reflection is ψ(x) = ψ(1 - x) - π cot(πx).
  Exprs expand(const Exprs& operands) const {
    using std::numbers::pi;
    const Expr& x = operands[0];
    const Expr is_negative = x < 0;
    const Expr positive = where(is_negative, 1 - x, x);
    const Expr direct =
        order == 0 ? digamma_of_positive(positive) : polygamma_of_positive(order, positive);

    // The distance to the nearest pole is exact, which πx would not be. The cosine is taken as a
    // sine, to be accurate near its zero. Other elements take the sine of 0, which is the quickest.
    const Expr offset = x - round(x);
    const auto sin_pi = [&](const Expr& turns) { return sin(where(is_negative, pi * turns, 0)); };
    const Expr cotangent = sin_pi(0.5 - abs(offset)) / sin_pi(offset);
    const Expr poles = polynomial(cotangent_derivative(order), cotangent);
    // At the poles of an even order, the two sides tend to opposite infinities.
    const Expr reflected =
        order % 2 == 0
            ? where(equal(offset, 0), std::numeric_limits<double>::quiet_NaN(), direct - poles)
            : -direct - poles;
    return {where(is_negative, reflected, direct)};
  }

  Exprs vjp(const Pullback& pullback) const {
    const Gradient& g = pullback.gradients[0];
    const Expr product = times_polygamma(g.value, order + 1, pullback.operand());
    return {g.hides ? unless_zero(g.value, product, g.masked) : product};
  }

  Exprs jvp(const Pushforward& pushforward) const {
    const Expr t = pushforward.tangent();
    return {unless_zero(t, times_polygamma(t, order + 1, pushforward.operand()))};
  }
};

}  // namespace

// Very near 0 only the pole's term counts. It is divided out step by step, starting from g.
Expr times_polygamma(const Expr& g, int order, const Expr& x) {
  const Expr is_near = abs(x) < 0x1p-60;
  const Expr near = by_cases(is_near, x, 1);
  Expr pole = g / near;
  for (int n = 1; n <= order; ++n) pole = pole * -n / near;
  return by_cases(is_near, -pole, g * apply_op(Polygamma{order}, {by_cases(is_near, 1, x)}));
}

Expr digamma(const Expr& x) {
  const Call call("digamma", x);
  call.require_arithmetic(Domain::real);
  if (Node::of(x).weak)
    return Node{Polygamma{0}, f64, x.shape(), {cast(x, f64)}, {}, true}.into_expr();
  const DType dtype = is_exact(x.dtype()) ? f32 : x.dtype();
  return convert(apply_op(Polygamma{0}, {promote_to(call, x, compute_dtype(dtype))}), dtype);
}

}  // namespace muricea
