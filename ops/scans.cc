#include "muricea/ops/scans.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/neighbours.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Each element's sum with all those after it.
Expr sums_from_end(const Expr& x, int axis) { return flip(cumsum(flip(x, axis), axis), axis); }

Expr shifted_along(const Expr& x, int axis, std::int64_t offset, int fill) {
  AxisList offsets = std::vector<int>(x.shape().rank() - axis, 0);
  offsets[0] = offset;
  return shift(x, offsets, Border::constant(fill));
}

// The derivatives of a running product divide it by each element. A line's first zero needs the
// products without it instead, and what follows that zero has no effect.
struct FirstZeros {
  Expr has_met_zero;
  Expr is_first_zero;
  Expr products;

  FirstZeros(const Expr& x, int axis)
      : has_met_zero(cummax(equal(x, 0), axis)),
        is_first_zero(has_met_zero > shifted_along(has_met_zero, axis, -1, 0)),
        products(cumprod(where(is_first_zero, 1, x), axis)) {}
};

Expr product_tangent_by_division(const Expr& x, const Expr& tangent, int axis) {
  const auto [has_met_zero, is_first_zero, products] = FirstZeros(x, axis);
  const Expr sums = where(has_met_zero, sum(where(is_first_zero, tangent, 0), axis, true),
                          cumsum(tangent / x, axis));
  return unless_zero(products, unless_zero(sums, sums * products));
}

Expr product_gradient_by_division(const Expr& x, const Expr& gradient, int axis) {
  const auto [has_met_zero, is_first_zero, products] = FirstZeros(x, axis);
  const Expr terms = unless_zero(gradient, gradient * products);
  const Expr sums = sums_from_end(where(has_met_zero, 0, terms), axis);
  return where(is_first_zero, sum(where(has_met_zero, terms, 0), axis, true),
               where(has_met_zero, 0, unless_zero(sums, sums / x)));
}

// Solves r[i] = terms[i] + factors[i] · r[i + direction] by recursive doubling. With no division it
// is a polynomial that can be differentiated exactly, but it takes a pass for each doubling.
Expr solved_by_doubling(Expr terms, Expr factors, int axis, int direction) {
  for (std::int64_t distance = 1; distance < terms.shape()[axis]; distance *= 2) {
    terms += factors * shifted_along(terms, axis, direction * distance, 0);
    factors *= shifted_along(factors, axis, direction * distance, 0);
  }
  return terms;
}

Expr products_before(const Expr& x, int axis) {
  return shifted_along(cumprod(x, axis), axis, -1, 1);
}

// The position of the first element that reached each running extreme, which has its derivative.
Expr sources_of_extremes(const Expr& extremes, int axis) {
  const Expr previous = shifted_along(extremes, axis, -1, 0);
  const Expr stays = logical_or(equal(extremes, previous), isnan(previous));
  Shape line = std::vector<int>(extremes.shape().rank(), 1);
  line[axis] = extremes.shape()[axis];
  return cummax(where(stays, 0, reshape(arange(line[axis]), line)), axis);
}

constexpr std::array<std::string_view, 4> kCumulativeNames = {"cumsum", "cumprod", "cummax",
                                                              "cummin"};

template <Reducer R>
struct CumulativeOp {
  int axis;

  static constexpr bool kAccumulates = R == Reducer::sum || R == Reducer::prod;
  static constexpr Domain kDomain = R == Reducer::sum ? Domain::complex : Domain::real;

  static constexpr std::string_view kName = kCumulativeNames[static_cast<std::size_t>(R)];
  static constexpr Traits kTraits = {.form = Form::kernel, .selects = R != Reducer::sum};
  static constexpr std::tuple kFields = {Field{"axis", &CumulativeOp::axis}};

  TensorType types(const Signature& in) const {
    in.require_operands(1);
    in.require_arithmetic(kDomain);
    in.require_axis(axis);
    const DType dtype = in[0].dtype();
    return {kAccumulates && is_exact(dtype) && dtype != u64 ? i64 : dtype, in[0].shape()};
  }

  Exprs vjp(const Pullback& pullback) const {
    const Expr gradient = convert(pullback.gradient(), compute_dtype(pullback.gradient().dtype()));
    if constexpr (R == Reducer::sum) {
      return {sums_from_end(gradient, axis)};
    } else if constexpr (R == Reducer::prod) {
      const Expr x = convert(pullback.operand(), gradient.dtype());
      const Expr later = solved_by_doubling(gradient, shifted_along(x, axis, 1, 0), axis, 1);
      return {refined(products_before(x, axis) * later,
                      product_gradient_by_division(x, gradient, axis))};
    } else {
      return {scatter_add(zeros(gradient.shape(), gradient.dtype()),
                          sources_of_extremes(pullback.result, axis), gradient, axis)};
    }
  }

  Exprs jvp(const Pushforward& pushforward) const {
    const Expr tangent = pushforward.tangent();
    if constexpr (R == Reducer::sum) {
      return {cumsum(tangent, axis)};
    } else if constexpr (R == Reducer::prod) {
      const Expr x = convert(pushforward.operand(), tangent.dtype());
      return {refined(solved_by_doubling(products_before(x, axis) * tangent, x, axis, -1),
                      product_tangent_by_division(x, tangent, axis))};
    } else {
      return {take_along_axis(tangent, sources_of_extremes(pushforward.result, axis), axis)};
    }
  }

  Exprs vmap(const Batching& batching) const { return batching.through(CumulativeOp{axis + 1}); }

  int line_axis(const Node& /*node*/) const { return axis; }
};

template <Reducer R>
Expr cumulative(const Expr& x, int axis) {
  const Call call(CumulativeOp<R>::kName, x);
  call.require_arithmetic(CumulativeOp<R>::kDomain);
  return apply_op(CumulativeOp<R>{call.axis(axis, x.shape().rank())}, {x});
}

Expr as_one_line(const Expr& x) { return reshape(x, {x.shape().count()}); }

}  // namespace

Expr cumsum(const Expr& x, int axis) { return cumulative<Reducer::sum>(x, axis); }
Expr cumsum(const Expr& x) { return cumsum(as_one_line(x), 0); }

Expr cumprod(const Expr& x, int axis) { return cumulative<Reducer::prod>(x, axis); }
Expr cumprod(const Expr& x) { return cumprod(as_one_line(x), 0); }

Expr cummax(const Expr& x, int axis) { return cumulative<Reducer::max>(x, axis); }
Expr cummax(const Expr& x) { return cummax(as_one_line(x), 0); }

Expr cummin(const Expr& x, int axis) { return cumulative<Reducer::min>(x, axis); }
Expr cummin(const Expr& x) { return cummin(as_one_line(x), 0); }

}  // namespace muricea
