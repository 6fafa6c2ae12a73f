#include "muricea/ops/support/promotion.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "muricea/core/base/integer_math.h"
#include "muricea/graph/precise.h"
#include "muricea/ops/elementwise.h"

namespace muricea {
namespace {

bool is_weak(const Expr& x) { return Node::of(x).weak; }

std::optional<Scalar> number_value(const Expr& x) {
  return is_weak(x) ? literal_value(Node::of(x)) : std::nullopt;
}

bool fits(const Expr& x, DType dtype) {
  const auto number = number_value(x);
  return !number || number->fits(dtype);
}

// A result outside the i64 range becomes a double.
Number unless_overflowed(std::int64_t wrapped, long double exact) {
  if (exact >= -0x1p63L && exact < 0x1p63L) return wrapped;
  return exact;
}

Number power(std::int64_t base, std::int64_t exponent) {
  const long double exact = exponent < 0 ? 0 : std::pow(static_cast<long double>(base), exponent);
  return unless_overflowed(wrapping::pow(base, exponent), exact);
}

Number product(std::int64_t a, std::int64_t b) {
  return unless_overflowed(wrapping::multiply(a, b), static_cast<long double>(a) * b);
}

Number shifted_left(std::int64_t a, std::int64_t count) {
  // This is enough to take any integer but 0 beyond the range of a double.
  constexpr std::int64_t kFarthest = 1024;
  const auto places = static_cast<int>(std::clamp<std::int64_t>(count, 0, kFarthest));
  return unless_overflowed(wrapping::left_shift(a, count),
                           std::ldexp(static_cast<long double>(a), places));
}

std::optional<Number> integer_result(Opcode opcode, std::int64_t a, std::int64_t b,
                                     std::int64_t c) {
  const auto wide = static_cast<long double>(a);
  switch (opcode) {
    case Opcode::neg: return product(a, -1);
    case Opcode::abs: return product(a, a < 0 ? -1 : 1);
    case Opcode::square: return power(a, 2);
    case Opcode::cube: return power(a, 3);
    case Opcode::sign: return std::clamp<std::int64_t>(a, -1, 1);
    case Opcode::relu: return std::max<std::int64_t>(a, 0);
    case Opcode::ceil:
    case Opcode::floor:
    case Opcode::round:
    case Opcode::trunc: return a;
    case Opcode::bitwise_not: return ~a;
    case Opcode::bitwise_and: return a & b;
    case Opcode::bitwise_or: return a | b;
    case Opcode::bitwise_xor: return a ^ b;
    case Opcode::left_shift: return shifted_left(a, b);
    case Opcode::right_shift: return wrapping::right_shift(a, b);
    case Opcode::add: return unless_overflowed(wrapping::add(a, b), wide + b);
    case Opcode::subtract: return unless_overflowed(wrapping::subtract(a, b), wide - b);
    case Opcode::multiply: return product(a, b);
    case Opcode::mod: return wrapping::remainder(a, b);
    case Opcode::floor_divide: return b == -1 ? product(a, b) : wrapping::floor_divide(a, b);
    case Opcode::pow: return power(a, b);
    case Opcode::maximum: return std::max(a, b);
    case Opcode::minimum: return std::min(a, b);
    case Opcode::clip: return std::min(std::max(a, b), c);
    default: return std::nullopt;
  }
}

}  // namespace

bool all_weak(std::span<const Expr> operands) { return std::ranges::all_of(operands, is_weak); }

DType common_dtype(std::span<const Expr> operands) {
  DType of_tensors = boolean;
  Kind of_numbers = Kind::logical;
  // An integer number that is known only at run time counts as an i64, but must not turn u64
  // arithmetic into f64.
  const bool has_u64 =
      std::ranges::any_of(operands, [](const Expr& x) { return x.dtype() == u64 && !is_weak(x); });
  for (const Expr& x : operands) {
    if (yields(Node::of(x)) || (has_u64 && is_weak(x))) {
      of_numbers = std::max(of_numbers, kind_of(x.dtype()));
    } else {
      of_tensors = promote(of_tensors, x.dtype());
    }
  }
  if (of_numbers <= kind_of(of_tensors)) return of_tensors;
  if (of_numbers == Kind::integer) return i64;
  if (of_numbers == Kind::complex) return all_weak(operands) ? c128 : complex_dtype(of_tensors);
  return all_weak(operands) ? f64 : f32;
}

Expr convert(const Expr& x, DType dtype) {
  return x.dtype() == dtype && !is_weak(x) ? x : cast(x, dtype);
}

Expr unnamed_float(const Expr& x, DType dtype) {
  if (has_precise_form(x) && x.dtype() == dtype) return x;
  return with_precise_form(cast(x, dtype), cast(x, precise_dtype(dtype)));
}

Expr as_given_or_unnamed(const Expr& x, std::optional<DType> dtype) {
  return dtype ? cast(x, *dtype) : unnamed_float(x);
}

Expr promote_to(const Call& call, const Expr& x, DType dtype) {
  if (const auto number = number_value(x); number && !number->fits(dtype)) {
    call.refuse<TypeError>("{} does not fit {}", *number, dtype);
  }
  return real_dtype(dtype) == f32 && call.names_no_float() ? unnamed_float(x, dtype)
                                                           : convert(x, dtype);
}

DType assigned_dtype(const Call& call, const Expr& x, const Expr& values) {
  if (!is_weak(x) && kind_of(values.dtype()) > kind_of(x.dtype())) {
    call.refuse<TypeError>("{} cannot hold values of {}; cast one of the two", x.dtype(),
                           values.dtype());
  }
  return is_weak(x) || has_precise_form(x) ? common_dtype(std::array{x, values}) : x.dtype();
}

Exprs as_they_meet(const Call& call, Exprs operands) {
  const DType common = common_dtype(operands);
  for (Expr& x : operands) {
    if (is_weak(x)) x = promote_to(call, x, common);
    if (has_precise_form(x) && real_dtype(common) == f64) x = cast(x, precise_dtype(x.dtype()));
  }
  return operands;
}

Scalar fill_value(const Call& call, Number number, DType dtype) {
  const Scalar value(number);
  const Scalar converted = value.cast(dtype);
  if (!value.fits(dtype) || (is_exact(dtype) && converted.as<double>() != value.as<double>())) {
    call.refuse<TypeError>("{} does not fit {}", value, dtype);
  }
  return converted;
}

DType comparison_dtype(std::span<const Expr> operands) {
  const DType common = common_dtype(operands);
  const auto is_float_tensor = [](const Expr& x) { return !is_weak(x) && !is_exact(x.dtype()); };
  if (std::ranges::any_of(operands, is_float_tensor)) return common;
  const auto is_integer = [](const Expr& x) { return is_exact(x.dtype()); };
  if (!std::ranges::all_of(operands, is_integer)) return promote(common, f64);
  if (std::ranges::count(operands, u64, &Expr::dtype) > 0) return u64;
  const auto fits_common = [common](const Expr& x) { return fits(x, common); };
  return std::ranges::all_of(operands, fits_common) ? common : i64;
}

Expr in_signed_order(const Expr& x) { return x.dtype() == u64 ? cast(x, i64) ^ INT64_MIN : x; }

Expr from_signed_order(const Expr& x, DType dtype) {
  return dtype == u64 ? cast(x ^ INT64_MIN, u64) : x;
}

Expr as_indices(const Expr& x) {
  return x.dtype() == u64 ? cast(minimum(cast(x, u64), INT64_MAX), i64) : x;
}

bool loses_digits_in(const Expr& x, DType dtype) {
  if (const auto number = number_value(x)) {
    const auto exact = number->as<double>();
    return !std::isnan(exact) && number->cast(dtype).as<double>() != exact;
  }
  return size_of(x.dtype()) > 1 && x.dtype() != dtype;
}

std::optional<Expr> fold_integer_numbers(Opcode opcode, std::span<const Expr> operands) {
  if (common_dtype(operands) != i64) return std::nullopt;
  std::array<std::int64_t, 3> values{};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto number = number_value(operands[i]);
    if (!number || !number->fits(i64) || !operands[i].shape().empty()) return std::nullopt;
    values.at(i) = number->as<std::int64_t>();
  }
  const auto result = integer_result(opcode, values[0], values[1], values[2]);
  return result ? std::optional(Expr(*result)) : std::nullopt;
}

}  // namespace muricea
