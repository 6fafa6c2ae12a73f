#include "muricea/ops/formulas/product_of_others.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "muricea/ops/creation.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/float_range.h"

namespace muricea {
namespace {

// Divides the whole product by each element. Zeros and infinities are counted instead, and a NaN
// counts as both.
Expr others_by_division(const Expr& x, const Axes& axes) {
  const Expr is_zero = logical_not(abs(x) > 0);
  const Expr is_infinite = logical_not(isfinite(x));
  const Expr safe = where(is_zero, 1, where(is_infinite, sign(x), x));
  const Expr total = prod(safe, axes, true);
  // The full product may be out of range when the product of the others is not. Its square root is
  // then still in range.
  const Expr root = prod(sqrt(abs(safe)), axes, true);
  const Expr rest =
      where(is_normal(total), total / safe, (root / safe) * (root * prod(sign(safe), axes, true)));
  const auto among_others = [&axes](const Expr& is) { return sum(is, axes, true) > is; };
  const Expr unbounded = among_others(is_infinite);
  return where(
      among_others(is_zero), where(unbounded, std::numeric_limits<double>::quiet_NaN(), 0.0),
      where(unbounded, where(rest < 0, -1.0, 1.0) * std::numeric_limits<double>::infinity(), rest));
}

// Multiplies pairs up a binary tree, and multiplies in each node's sibling on the way down. With no
// division it is a polynomial that `grad` differentiates exactly, but a partial product may
// overflow.
Expr others_along_rows(Expr level) {
  const std::int64_t rows = level.shape()[0];
  std::vector<Expr> levels;
  std::vector<std::int64_t> lengths;
  while (level.shape()[1] > 1) {
    lengths.push_back(level.shape()[1]);
    if (lengths.back() % 2 != 0) level = concat({level, ones({rows, 1}, level.dtype())}, 1);
    const Expr& pairs = levels.emplace_back(reshape(level, {rows, -1, 2}));
    level = reshape(slice(pairs, 2, 0, 1) * slice(pairs, 2, 1, 2), {rows, -1});
  }
  Expr others = ones({rows, 1}, level.dtype());
  for (std::size_t i = levels.size(); i-- > 0;) {
    const Expr both = expand_dims(others, 2) * flip(levels[i], 2);
    others = slice(reshape(both, {rows, -1}), 1, 0, lengths[i]);
  }
  return others;
}

Expr others_by_tree(const Expr& x, const Axes& axes) {
  Axes order;
  std::int64_t length = 1;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  for (const std::int64_t axis : axes) {
    order.push_back(axis);
    length *= x.shape()[static_cast<int>(axis)];
  }
  Axes back = order;
  for (int axis = 0; axis < order.rank(); ++axis) back[static_cast<int>(order[axis])] = axis;
  const Expr moved = transpose(x, order);
  return transpose(reshape(others_along_rows(reshape(moved, {-1, length})), moved.shape()), back);
}

}  // namespace

Expr product_of_others(const Expr& x, const Axes& axes) {
  return refined(others_by_tree(x, axes), others_by_division(x, axes));
}

}  // namespace muricea
