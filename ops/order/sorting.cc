#include "muricea/ops/order/sorting.h"

#include <cmath>
#include <limits>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/sorted.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

int axis_to_sort(const Call& call, const Expr& x, int axis) {
  call.require_arithmetic(Domain::real);
  return call.axis(axis, x.shape().rank());
}

Expr positions_along(const Expr& x, int axis, std::int64_t count, bool descending) {
  return swapaxes(sorted_positions(swapaxes(x, axis, -1), count, descending), axis, -1);
}

// Reshapes x to [lines, length], where each line holds the elements along the given axes.
Expr lines_along(const Expr& x, const AxisSet& axes) {
  Axes order;
  Shape shape = {1, 1};
  for (const bool is_along : {false, true}) {
    for (int axis = 0; axis < x.shape().rank(); ++axis) {
      if (axes[axis] != is_along) continue;
      order.push_back(axis);
      shape[is_along ? 1 : 0] *= x.shape()[axis];
    }
  }
  return reshape(transpose(x, order), shape);
}

// The quantile of each line, as [lines, 1] in a float dtype that holds the elements exactly, or as
// nearly as any can.
Expr quantile_of_lines(const Expr& lines, double q) {
  const DType wide = is_exact(lines.dtype()) ? f64 : compute_dtype(lines.dtype());
  const std::int64_t length = lines.shape()[1];
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  if (length == 0) return full({lines.shape()[0], 1}, kNaN, wide);

  const Expr sorted = sorted_values(lines);
  const auto element = [&](std::int64_t i) { return convert(slice(sorted, 1, i, i + 1), wide); };
  const double place = q * static_cast<double>(length - 1);
  const auto below = static_cast<std::int64_t>(place);
  const double fraction = place - std::floor(place);
  Expr result = element(below);
  if (fraction > 0) {
    // Unlike low + fraction * (high - low), this cannot overflow, and is right at an infinity. But
    // its roundings could take it just outside the two.
    const Expr high = element(below + 1);
    const Expr mixed = result * (1 - fraction) + high * fraction;
    result = refined(mixed, clip(mixed, result, high));
  }
  const Expr last = element(length - 1);
  return where(isnan(last), last, result);
}

Expr quantile_for(const Call& call, const Expr& x, double q, const Axes& axes, bool keepdims) {
  call.require_arithmetic(Domain::real);
  if (!is_fraction(q)) call.refuse<Error>("q is {}, and not from 0 to 1", q);
  const AxisSet reduced = call.axes(axes, x.shape().rank());
  Shape shape;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (keepdims || !reduced[axis]) shape.push_back(reduced[axis] ? 1 : x.shape()[axis]);
  }
  const Expr wide = reshape(quantile_of_lines(lines_along(x, reduced), q), shape);
  return is_exact(x.dtype()) ? unnamed_float(wide) : convert(wide, x.dtype());
}

}  // namespace

Expr sort(const Expr& x, int axis) {
  axis = axis_to_sort(Call("sort", x), x, axis);
  return swapaxes(sorted_values(swapaxes(x, axis, -1)), axis, -1);
}

Expr argsort(const Expr& x, int axis) {
  axis = axis_to_sort(Call("argsort", x), x, axis);
  return positions_along(x, axis, x.shape()[axis], false);
}

TopK top_k(const Expr& x, std::int64_t k, int axis, bool largest) {
  const Call call("top_k", x);
  axis = axis_to_sort(call, x, axis);
  if (k < 0 || k > x.shape()[axis]) {
    call.refuse<ShapeError>("k is {}, and axis {} has {} elements", k, axis, x.shape()[axis]);
  }
  const Expr indices = positions_along(x, axis, k, largest);
  return {take_along_axis(x, indices, axis), indices};
}

Expr quantile(const Expr& x, double q, const Axes& axes, bool keepdims) {
  return quantile_for(Call("quantile", x), x, q, axes, keepdims);
}

Expr quantile(const Expr& x, double q) { return quantile(x, q, axis_range(0, x.shape().rank())); }

Expr median(const Expr& x, const Axes& axes, bool keepdims) {
  return quantile_for(Call("median", x), x, 0.5, axes, keepdims);
}

Expr median(const Expr& x) { return median(x, axis_range(0, x.shape().rank())); }

}  // namespace muricea
