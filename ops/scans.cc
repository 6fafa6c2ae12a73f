#include "muricea/ops/scans.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/neighbours.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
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

// Divides each product by the element. A line's first zero needs the products without it instead,
// and what follows that zero has no effect.
Expr product_gradient_by_division(const Expr& x, const Expr& gradient, int axis) {
  const Expr is_zero = equal(x, 0);
  const Expr has_met_zero = cummax(is_zero, axis);
  const Expr is_first_zero = has_met_zero > shifted_along(has_met_zero, axis, -1, 0);
  const Expr terms = unless_zero(gradient, gradient * cumprod(where(is_first_zero, 1, x), axis));
  const Expr sums = sums_from_end(where(has_met_zero, 0, terms), axis);
  return where(is_first_zero, sum(where(has_met_zero, terms, 0), axis, true),
               where(has_met_zero, 0, unless_zero(sums, sums / x)));
}

// Solves r[i] = gradient[i] + x[i + 1] · r[i + 1] by recursive doubling. With no division it is a
// polynomial that `grad` differentiates exactly, but it takes a pass for each doubling.
Expr product_gradient_by_doubling(const Expr& x, const Expr& gradient, int axis) {
  Expr later = gradient;
  Expr factor = shifted_along(x, axis, 1, 0);
  for (std::int64_t distance = 1; distance < x.shape()[axis]; distance *= 2) {
    later += factor * shifted_along(later, axis, distance, 0);
    factor *= shifted_along(factor, axis, distance, 0);
  }
  return shifted_along(cumprod(x, axis), axis, -1, 1) * later;
}

// Each result's gradient goes to the first element that reached its value.
Expr extreme_gradient(const Expr& extremes, const Expr& gradient, int axis) {
  const Expr previous = shifted_along(extremes, axis, -1, 0);
  const Expr stays = logical_or(equal(extremes, previous), isnan(previous));
  Shape line = std::vector<int>(extremes.shape().rank(), 1);
  line[axis] = extremes.shape()[axis];
  const Expr sources = cummax(where(stays, 0, reshape(arange(line[axis]), line)), axis);
  return scatter_add(zeros(gradient.shape(), gradient.dtype()), sources, gradient, axis);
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
      return {refined(product_gradient_by_doubling(x, gradient, axis),
                      product_gradient_by_division(x, gradient, axis))};
    } else {
      return {extreme_gradient(pullback.result, gradient, axis)};
    }
  }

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
