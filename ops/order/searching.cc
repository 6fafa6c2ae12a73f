#include "muricea/ops/order/searching.h"

#include <algorithm>
#include <array>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/sorted.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/neighbours.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/windows.h"

namespace muricea {
namespace {

// For each point of `shape`, the number of leading elements of the vector for which `is_before`
// holds. All points take the same steps without a branch, so the binary search is elementwise work
// and gathers, which fuse.
template <class Predicate>
Expr partition_points(const Expr& vector, const Shape& shape, const Predicate& is_before) {
  std::int64_t length = vector.shape()[0];
  Expr first = zeros(shape, length <= INT32_MAX ? i32 : i64);
  if (length == 0) return first;
  // The answer is from `first` to `first + length`.
  for (; length > 1; length -= length / 2) {
    const Expr middle = first + length / 2;
    first = where(is_before(take(vector, middle)), middle, first);
  }
  return first + cast(is_before(take(vector, first)), first.dtype());
}

void require_size(const Call& call, std::int64_t size) {
  if (size < 0) call.refuse<ShapeError>("the size of the result, {}, is negative", size);
  call.require_shape({size});
}

// The first `size` positions at which a vector of booleans is false. A stable sort puts them first.
Found positions_of_false(const Expr& is_left_out, std::int64_t size) {
  const std::int64_t length = is_left_out.shape()[0];
  const Expr count = length - sum(is_left_out);
  const std::int64_t kept = std::min(size, length);
  const Expr positions = where(arange(kept) < count, sorted_positions(is_left_out, kept, false), 0);
  return {pad(positions, {{0, size - kept}}), count};
}

}  // namespace

Expr searchsorted(const Expr& sorted, const Expr& values) {
  const std::array operands = {sorted, values};
  const Call call("searchsorted", operands);
  call.require_arithmetic(Domain::real);
  if (sorted.shape().rank() != 1) call.refuse<ShapeError>("the sorted values are not a vector");
  const auto is_less = [&values](const Expr& element) {
    if (is_exact(values.dtype())) return element < values;
    // A number is also less than NaN.
    return equal(element, element) > (element >= values);
  };
  return cast(partition_points(sorted, values.shape(), is_less), i64);
}

Expr interp(const Expr& x, const Expr& xp, const Expr& fp) {
  const std::array operands = {x, xp, fp};
  const Call call("interp", operands);
  call.require_arithmetic(Domain::real);
  if (xp.shape().rank() != 1 || xp.shape() != fp.shape() || xp.shape()[0] == 0)
    call.refuse<ShapeError>("xp and fp are not vectors of one length, which is at least 1");

  // Integers may need all of a double's digits until they have been subtracted.
  const DType dtype = common_dtype(operands);
  const bool has_integers = is_exact(xp.dtype()) || is_exact(dtype);
  const DType wide = has_integers ? f64 : compute_dtype(dtype);
  const Expr at = promote_to(call, x, wide);
  const auto element = [&](const Expr& vector, const Expr& i) {
    return promote_to(call, take(vector, i), wide);
  };
  const Expr passed = partition_points(
      xp, x.shape(), [&](const Expr& knot) { return promote_to(call, knot, wide) <= at; });
  const Expr left = maximum(passed - 1, 0);
  const Expr right = minimum(passed, xp.shape()[0] - 1);

  // Outside the range the two knots are the same one.
  const Expr is_inside = left < right;
  const Expr start = element(xp, left);
  const Expr fraction =
      where(is_inside, at - start, 0) / where(is_inside, element(xp, right) - start, 1);
  const Expr low = element(fp, left);
  const Expr high = element(fp, right);
  // At a knot the result is that knot's value, even if the next one is not finite.
  const Expr rise = high - low;
  const Expr between = where(isfinite(rise), low + fraction * rise,
                             where(fraction > 0, low * (1 - fraction) + high * fraction, low));
  const Expr result = where(isnan(at), at, between);
  if (has_integers && (is_exact(dtype) || (dtype == f32 && call.names_no_float())))
    return unnamed_float(result);
  return convert(result, dtype);
}

Found nonzero(const Expr& x, std::int64_t size) {
  const Call call("nonzero", x);
  require_size(call, size);
  return positions_of_false(logical_not(cast(reshape(x, {x.shape().count()}), boolean)), size);
}

Found unique(const Expr& x, std::int64_t size) {
  const Call call("unique", x);
  call.require_arithmetic(Domain::real);
  require_size(call, size);
  const std::int64_t length = x.shape().count();
  if (length == 0) return {zeros({size}, x.dtype()), zeros({}, i64)};

  const Expr sorted = sorted_values(reshape(x, {length}));
  const Expr previous = shift(sorted, -1);
  const Expr repeats =
      logical_and(arange(length) > 0, logical_or(equal(sorted, previous), isnan(previous)));
  const auto [positions, count] = positions_of_false(repeats, size);
  return {where(arange(size) < count, take(sorted, positions), false), count};
}

}  // namespace muricea
