// What the builders share: checking arguments, and errors that name the op and its operands.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "muricea/core/base/error.h"
#include "muricea/core/base/float_mode.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/node.h"

namespace muricea {

/// One call of a public op. It refers to the operands, which have to outlive it. While it lives,
/// the thread uses the default floating-point mode.
class Call {
 public:
  /// Throws if an operand is an empty Expr.
  Call(std::string_view name, std::span<const Expr> operands);
  Call(std::string_view name, const Expr& operand) : Call(name, {&operand, 1}) {}

  std::string_view name() const { return name_; }
  std::span<const Expr> operands() const { return operands_; }
  /// Whether no operand is a float with an explicit dtype. See graph/precise.h.
  bool names_no_float() const { return names_no_float_; }

  /// Throws "op: operands: rule".
  template <class E, class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> rule, const Args&... args) const {
    throw E(preamble() + format(rule, args...));
  }

  /// Validates an axis of a tensor of `rank`, and returns it as a non-negative number.
  int axis(std::int64_t axis, int rank) const;
  /// The same for several, none of which may repeat.
  AxisSet axes(const Axes& axes, int rank) const;

  /// The shape that both broadcast to.
  Shape broadcast(const Shape& a, const Shape& b) const;

  /// Rejects operands whose dtype is outside the domain.
  void require_arithmetic(Domain domain) const;

  /// Rejects a negative size, and a shape too large for any memory.
  void require_shape(const Shape& shape) const;

  /// Refuses a result of more than kMaxRank axes.
  void require_rank(int rank) const;

 private:
  std::string preamble() const;

  std::string_view name_;
  std::span<const Expr> operands_;
  bool names_no_float_ = true;
  DefaultFloatMode mode_;
};

inline void require_float(std::string_view caller, DType dtype) {
  if (kind_of(dtype) != Kind::floating)
    fail<TypeError>("{}: {} is not a float type", caller, dtype);
}

inline bool holds_indices(const Expr& x) {
  return kind_of(x.dtype()) == Kind::integer && x.dtype() != u64;
}

/// Whether x is from 0 to 1. It is false for NaN.
inline bool is_fraction(double x) { return x >= 0 && x <= 1; }

}  // namespace muricea
