#include "muricea/ops/creation.h"

#include <array>
#include <cmath>

#include "muricea/core/base/float_mode.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {
namespace {

Expr positions(std::string_view op, const Shape& shape) {
  check_shape(op, shape);
  return Node{op::Range{}, i64, shape}.into_expr();
}

Expr filled(std::string_view op, const Shape& shape, Number value, std::optional<DType> dtype) {
  check_shape(op, shape);
  if (const Scalar number(value); dtype && !number.fits(*dtype)) {
    fail<TypeError>("{}: {} does not fit {}", op, number, *dtype);
  }
  return broadcast_to(as_given_or_unnamed(Expr(value), dtype), shape);
}

bool is_float(Number number) { return std::holds_alternative<double>(number.value()); }

// Counts the values from start to stop. A huge count is clamped to one that the shape check
// rejects.
std::int64_t range_length(const Scalar& start, const Scalar& stop, const Scalar& step) {
  constexpr std::int64_t kTooMany = std::int64_t{1} << 62;
  if (step.dtype() == f64) {
    const double length = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
    return static_cast<std::int64_t>(std::clamp<double>(length, 0, kTooMany));
  }
  const bool up = step.as<std::int64_t>() > 0;
  const Scalar& low = up ? start : stop;
  const Scalar& high = up ? stop : start;
  if (high.as<std::int64_t>() <= low.as<std::int64_t>()) return 0;
  const std::uint64_t distance = high.as<std::uint64_t>() - low.as<std::uint64_t>();
  const std::uint64_t stride = up ? step.as<std::uint64_t>() : 0 - step.as<std::uint64_t>();
  return static_cast<std::int64_t>(std::min<std::uint64_t>((distance - 1) / stride + 1, kTooMany));
}

Expr range(Number start, Number stop, Number step, std::optional<DType> dtype) {
  const std::array given = {Expr(start), Expr(stop), Expr(step)};
  const Call call("arange", given);
  call.require_arithmetic(Domain::real);
  const DType working = is_float(start) || is_float(stop) || is_float(step) ? f64 : i64;
  const auto checked = [&](Number number) {
    const Scalar value(number);
    if (!std::isfinite(value.as<double>())) call.refuse<ShapeError>("{} is not finite", value);
    if (!value.fits(working)) call.refuse<TypeError>("{} does not fit i64", value);
    return value.cast(working);
  };
  const Scalar first = checked(start);
  const Scalar stride = checked(step);
  if (stride.as<double>() == 0) call.refuse<ShapeError>("the step is 0");
  const std::int64_t count = range_length(first, checked(stop), stride);

  Expr values = cast(positions("arange", {count}), working);
  if (working == i64 && dtype && count > 0) {
    const Scalar last = Scalar(first.as<std::uint64_t>() +
                               static_cast<std::uint64_t>(count - 1) * stride.as<std::uint64_t>())
                            .cast(i64);
    for (const Scalar& end : {first, last}) {
      if (!end.fits(*dtype)) call.refuse<TypeError>("{} does not fit {}", end, *dtype);
    }
  }
  if (stride.as<double>() != 1) values = values * literal(stride);
  if (first.as<double>() != 0) values = values + literal(first);
  return as_given_or_unnamed(values, dtype);
}

}  // namespace

Expr zeros(const Shape& shape, std::optional<DType> dtype) {
  return filled("zeros", shape, 0, dtype);
}
Expr ones(const Shape& shape, std::optional<DType> dtype) {
  return filled("ones", shape, 1, dtype);
}

Expr full(const Shape& shape, Number value) {
  if (value.imag()) {
    check_shape("full", shape);
    return broadcast_to(unnamed_float(Expr(value), c64), shape);
  }
  return filled("full", shape, value,
                is_float(value) ? std::nullopt : std::optional(Scalar(value).dtype()));
}

Expr full(const Shape& shape, Number value, DType dtype) {
  return filled("full", shape, value, dtype);
}

Expr arange(Number stop) { return arange(0, stop, 1); }
Expr arange(Number stop, DType dtype) { return arange(0, stop, 1, dtype); }
Expr arange(Number start, Number stop, DType dtype) { return arange(start, stop, 1, dtype); }

Expr arange(Number start, Number stop, Number step) {
  const bool any_float = is_float(start) || is_float(stop) || is_float(step);
  return range(start, stop, step, any_float ? std::nullopt : std::optional(i64));
}

Expr arange(Number start, Number stop, Number step, DType dtype) {
  return range(start, stop, step, dtype);
}

Expr linspace(double start, double stop, std::int64_t count, std::optional<DType> dtype) {
  const DefaultFloatMode mode;
  const Expr index = positions("linspace", {count});
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  Expr values = cast(index, f64) * step + start;
  if (count > 1) values = where(equal(index, count - 1), stop, values);
  return as_given_or_unnamed(dtype && kind_of(*dtype) == Kind::integer ? floor(values) : values,
                             dtype);
}

Expr eye(std::int64_t size, std::optional<DType> dtype) { return eye(size, size, dtype); }

Expr eye(std::int64_t rows, std::int64_t columns, std::optional<DType> dtype) {
  check_shape("eye", {rows, columns});
  return as_given_or_unnamed(equal(positions("eye", {rows, 1}), positions("eye", {1, columns})),
                             dtype);
}

}  // namespace muricea
