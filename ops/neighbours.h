// Ops that read a point's neighbours. They fuse with each other and with the arithmetic round them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea::detail {
enum class Edge : std::uint8_t;
struct BorderRules;
}  // namespace muricea::detail

#pragma GCC visibility push(default)
namespace muricea {

/// What lies past a tensor's edges. The examples are for the values a b c.
class Border {
 public:
  static const Border constant;  ///< 0 0 | a b c | 0 0, or with `constant(value)` that value
  static const Border clamp;     ///< a a | a b c | c c
  static const Border mirror;    ///< c b | a b c | b a
  static const Border wrap;      ///< b c | a b c | a b

  /// Gives a border for each axis of the offsets or weights. In a corner, the later axis's constant
  /// is used.
  Border(std::initializer_list<Border> axes);
  Border(const std::vector<Border>& axes);

  /// Sets the fill value. Only `Border::constant` accepts one.
  Border operator()(Number value) const;

 private:
  friend struct detail::BorderRules;
  struct Rule {
    detail::Edge edge{};
    Number value = 0;
  };

  constexpr explicit Border(detail::Edge edge) noexcept : rules_{Rule{edge}}, count_(1) {}

  std::array<Rule, kMaxRank> rules_;
  int count_ = 0;
};

/// Element i of the result is element i + offsets of x. The offsets line up with the last axes.
Expr shift(const Expr& x, const AxisList& offsets, const Border& border = Border::constant);

/// Extends x by what the border says lies past its edges. A width is how many elements go before
/// and after one axis. Give a width and a border for each axis, or one for all. Leading axes that
/// are not padded need no border.
Expr pad(const Expr& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
         const Border& border);

/// The centred correlation: Σ weights[k] · x[i + k - size / 2]. The weights' axes line up with the
/// last axes of x.
Expr stencil(const Expr& x, const Expr& weights, const Border& border = Border::constant);

/// x[i + 1] - x[i] along the axis, which becomes shorter by one. For booleans it is whether the two
/// differ.
Expr diff(const Expr& x, int axis = -1);

}  // namespace muricea
#pragma GCC visibility pop
