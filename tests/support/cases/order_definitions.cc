#include "muricea/tests/support/cases/order_definitions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "muricea/tests/support/cases/case_writing.h"

namespace muricea::test {
namespace {

using reference::Real;
using reference::Value;
using reference::Values;

bool sorts_before(Value a, Value b) {
  return a.real() < b.real() || (!std::isnan(a.real()) && std::isnan(b.real()));
}

DType as_float(DType dtype) { return reference::is_integer(dtype) ? f32 : dtype; }

Real between(Real low, Real high, Real fraction) {
  return fraction == 0 ? low : (1 - fraction) * low + fraction * high;
}

}  // namespace

Array running_products(const Array& x, int axis) {
  const DType dtype = reference::is_integer(x.dtype) && x.dtype != u64 ? i64 : x.dtype;
  return along_lines(dtype, x, axis, x.shape[axis], [dtype](Values line) {
    for (std::size_t i = 1; i < line.size(); ++i) {
      line[i] = reference::multiply(line[i - 1], line[i], dtype);
      if (dtype == u64) line[i] = reference::cast(line[i], i64, u64);
    }
    return line;
  });
}

Array running_extremes(const Array& x, int axis, bool largest) {
  return along_lines(x.dtype, x, axis, x.shape[axis], [largest](Values line) {
    for (std::size_t i = 1; i < line.size(); ++i) {
      if (reference::extreme_position({line[i - 1], line[i]}, largest) == 0) line[i] = line[i - 1];
    }
    return line;
  });
}

Array in_order(const Array& x, int axis, bool positions) {
  return best_of(x, x.shape[axis], axis, /*largest=*/false, positions);
}

Array quantiles(const Array& x, double q, int axis) {
  return along_lines(as_float(x.dtype), x, axis, 1, [q](Values line) -> Values {
    std::ranges::stable_sort(line, sorts_before);
    if (line.empty() || std::isnan(line.back().real()))
      return {std::numeric_limits<Real>::quiet_NaN()};
    const double place = q * static_cast<double>(line.size() - 1);
    const auto at = [&line](double i) { return line[static_cast<std::size_t>(i)].real(); };
    return {between(at(std::floor(place)), at(std::ceil(place)), place - std::floor(place))};
  });
}

Array counts_below(const Array& elements, const Array& values) {
  return reference::map(i64, {values}, [&elements](const Values& value) -> Value {
    return static_cast<Real>(std::ranges::count_if(
        elements.values, [&value](Value element) { return sorts_before(element, value[0]); }));
  });
}

Array interpolated(const Array& x, const Array& xp, const Array& fp) {
  return reference::map(as_float(x.dtype), {x}, [&](const Values& value) -> Value {
    const Real at = value[0].real();
    if (std::isnan(at)) return at;
    if (at < xp.values[0].real()) return fp.values[0];
    for (std::size_t i = 1; i < xp.values.size(); ++i) {
      const Real left = xp.values[i - 1].real();
      const Real right = xp.values[i].real();
      if (at < right)
        return between(fp.values[i - 1].real(), fp.values[i].real(), (at - left) / (right - left));
    }
    return fp.values.back();
  });
}

Array nonzero_positions(const Array& x) {
  Values positions;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    if (x.values[i] != Value(0)) positions.emplace_back(static_cast<Real>(i));
  }
  return {i64, {std::ssize(positions)}, positions};
}

Array distinct_values(const Array& x) {
  Values values = x.values;
  std::ranges::stable_sort(values, sorts_before);
  const auto repeats = std::ranges::unique(values, std::not_fn(sorts_before));
  values.erase(repeats.begin(), repeats.end());
  return {x.dtype, {std::ssize(values)}, values};
}

Array cut_or_padded(Array list, std::int64_t size) {
  list.values.resize(size);
  return reshaped(list, {size});
}

Array length_of(const Array& list) { return {i64, {}, {static_cast<Real>(list.values.size())}}; }

}  // namespace muricea::test
