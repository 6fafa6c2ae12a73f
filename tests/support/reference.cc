#include "muricea/tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>

namespace reference {
namespace {

using enum DType;

struct FloatFormat {
  int digits;
  int highest_exponent;
};

FloatFormat float_format(DType dtype) {
  if (dtype == f16) return {11, 15};
  if (dtype == bf16) return {8, 127};
  return dtype == f32 || dtype == c64 ? FloatFormat{24, 127} : FloatFormat{53, 1023};
}

struct IntegerRange {
  Real lowest;
  Real size;
};

IntegerRange integer_range(DType dtype) {
  static const std::map<DType, IntegerRange> kRanges = {
      {u8, {0, 0x1p8L}},          {i8, {-0x1p7L, 0x1p8L}},    {u16, {0, 0x1p16L}},
      {i16, {-0x1p15L, 0x1p16L}}, {u32, {0, 0x1p32L}},        {i32, {-0x1p31L, 0x1p32L}},
      {u64, {0, 0x1p64L}},        {i64, {-0x1p63L, 0x1p64L}},
  };
  return kRanges.at(dtype);
}

Real wrap(Real x, DType dtype) {
  const auto [lowest, size] = integer_range(dtype);
  const Real rest = std::fmod(x, size);
  return rest < lowest ? rest + size : rest >= lowest + size ? rest - size : rest + 0;
}

Real round_to(Real x, DType dtype) {
  if (!std::isfinite(x)) return x;
  const Real rounded = std::nearbyint(x / ulp(x, dtype)) * ulp(x, dtype);
  return std::abs(rounded) > largest_finite(dtype) ? x * std::numeric_limits<Real>::infinity()
                                                   : rounded;
}

std::uint64_t bits(Value x) { return static_cast<std::uint64_t>(wrap(x.real(), u64)); }

Value wrap_integers(Value x, DType dtype) { return is_integer(dtype) ? cast(x, i64, dtype) : x; }

// The element of x that a point of a larger, broadcast shape sees.
const Value& broadcast_at(const Array& x, const Sizes& point) {
  Sizes own(point.end() - std::ssize(x.shape), point.end());
  for (std::size_t axis = 0; axis < own.size(); ++axis) own[axis] %= x.shape[axis];
  return x.at(own);
}

Sizes broadcast_shape(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(),
                 [](auto x, auto y) { return x == 1 ? y : x; });
  return a;
}

}  // namespace

const Value& Array::at(const Sizes& point) const {
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + point[axis];
  return values.at(index);
}

bool is_complex(DType dtype) { return dtype == c64 || dtype == c128; }

bool is_integer(DType dtype) {
  return dtype != f16 && dtype != bf16 && dtype != f32 && dtype != f64 && !is_complex(dtype);
}

std::int64_t count(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Real ulp(Real x, DType dtype) {
  const auto [digits, highest] = float_format(dtype);
  const int exponent = x == 0 ? 1 - highest : std::clamp(std::ilogb(x), 1 - highest, highest);
  return std::ldexp(1.0L, exponent - digits + 1);
}

Real largest_finite(DType dtype) {
  const auto [digits, highest] = float_format(dtype);
  return std::ldexp(2 - std::ldexp(1.0L, 1 - digits), highest);
}

Value cast(Value x, DType from, DType to) {
  if (to == boolean) return x != Value(0) ? 1 : 0;
  if (!is_integer(to)) return {round_to(x.real(), to), is_complex(to) ? round_to(x.imag(), to) : 0};
  if (is_integer(from)) return wrap(x.real(), to);
  const auto [lowest, size] = integer_range(to);
  return std::isnan(x.real()) ? 0
                              : std::clamp(std::trunc(x.real()), lowest, lowest + (size - 1)) + 0;
}

Array cast(const Array& x, DType to) {
  Array result{to, x.shape, x.values};
  for (Value& value : result.values) value = cast(value, x.dtype, to);
  return result;
}

Array tabulate(DType dtype, const Sizes& shape, const std::function<Value(const Sizes&)>& element) {
  Array result{dtype, shape, {}};
  Sizes point(shape.size());
  for (std::int64_t left = count(shape); left > 0; --left) {
    result.values.push_back(element(point));
    for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      point[axis] = (point[axis] + 1) % shape[axis];
      if (point[axis] > 0) break;
    }
  }
  return result;
}

Array map(DType dtype, const std::vector<Array>& operands,
          const std::function<Value(const Values&)>& function) {
  Sizes shape;
  for (const Array& x : operands) shape = broadcast_shape(shape, x.shape);
  Values arguments(operands.size());
  return tabulate(dtype, shape, [&](const Sizes& point) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      arguments[i] = broadcast_at(operands[i], point);
    return wrap_integers(function(arguments), dtype);
  });
}

Array reduce(DType dtype, const Array& x, const Sizes& axes, bool keepdims,
             const std::function<Value(const Values&)>& function) {
  const auto rank = std::ssize(x.shape);
  Sizes kept = x.shape;
  Sizes reduced(x.shape.size(), 1);
  Sizes dropped;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0) {
      std::swap(kept[axis], reduced[axis]);
    } else {
      dropped.push_back(x.shape[axis]);
    }
  }
  Sizes point(x.shape.size());
  Array result = tabulate(dtype, kept, [&](const Sizes& outer) {
    const Array row = tabulate(x.dtype, reduced, [&](const Sizes& inner) {
      std::ranges::transform(outer, inner, point.begin(), std::plus());
      return x.at(point);
    });
    return wrap_integers(function(row.values), dtype);
  });
  if (!keepdims) result.shape = dropped;
  return result;
}

Value multiply(Value a, Value b, DType dtype) {
  if (is_integer(dtype)) return wrap(static_cast<Real>(bits(a) * bits(b)), i64);
  return is_complex(dtype) ? a * b : a.real() * b.real();
}

Value sum(const Values& values, DType dtype) {
  if (!is_integer(dtype)) return std::accumulate(values.begin(), values.end(), Value(0));
  std::uint64_t total = 0;
  for (const Value& value : values) total += bits(value);
  return wrap(static_cast<Real>(total), i64);
}

std::int64_t extreme_position(const Values& values, bool largest) {
  std::int64_t best = 0;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    const Real x = values[i].real();
    if (std::isnan(x)) return i;
    if (largest ? x > values[best].real() : x < values[best].real()) best = i;
  }
  return best;
}

Array broadcast_to(const Array& x, const Sizes& shape) {
  return tabulate(x.dtype, shape, [&](const Sizes& point) { return broadcast_at(x, point); });
}

Array transpose(const Array& x, const Sizes& order) {
  Sizes shape;
  for (const std::int64_t axis : order) shape.push_back(x.shape[axis]);
  Sizes source(order.size());
  return tabulate(x.dtype, shape, [&](const Sizes& point) {
    for (std::size_t i = 0; i < order.size(); ++i) source[order[i]] = point[i];
    return x.at(source);
  });
}

Array select(const Array& x, int axis, const Sizes& positions) {
  Sizes shape = x.shape;
  shape[axis] = std::ssize(positions);
  return tabulate(x.dtype, shape, [&](Sizes point) {
    point[axis] = (positions[point[axis]] + x.shape[axis]) % x.shape[axis];
    return x.at(point);
  });
}

Array concat(const std::vector<Array>& parts, int axis) {
  Sizes shape = parts[0].shape;
  for (std::size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i].shape[axis];
  return tabulate(parts[0].dtype, shape, [&](Sizes point) {
    auto part = parts.begin();
    for (; point[axis] >= part->shape[axis]; ++part) point[axis] -= part->shape[axis];
    return part->at(point);
  });
}

Array matmul(const Array& a, const Array& b) {
  Array left = a;
  Array right = b;
  if (a.shape.size() == 1) left.shape = {1, a.shape[0]};
  if (b.shape.size() == 1) right.shape = {b.shape[0], 1};
  Sizes shape = broadcast_shape({left.shape.begin(), left.shape.end() - 2},
                                {right.shape.begin(), right.shape.end() - 2});
  const std::size_t row = shape.size();
  shape.push_back(left.shape[left.shape.size() - 2]);
  shape.push_back(right.shape.back());
  Values terms(a.shape.back());
  Array result = tabulate(a.dtype, shape, [&](const Sizes& point) {
    if (terms.empty()) return Value(0);
    Sizes in_left = point;
    Sizes in_right = point;
    in_left[row + 1] = in_right[row] = 0;
    const Value* x = &broadcast_at(left, in_left);
    const Value* y = &broadcast_at(right, in_right);
    for (std::int64_t k = 0; k < std::ssize(terms); ++k)
      terms[k] = multiply(x[k], y[k * shape.back()], a.dtype);
    return wrap_integers(sum(terms, a.dtype), a.dtype);
  });
  if (b.shape.size() == 1) result.shape.pop_back();
  if (a.shape.size() == 1)
    result.shape.erase(result.shape.begin() + static_cast<std::ptrdiff_t>(row));
  return result;
}

}  // namespace reference
