#include "muricea/ops/formulas/shifts.h"

#include <cstdlib>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"

namespace muricea {
namespace {

// Returns the equivalent offset with the smallest magnitude.
std::int64_t least_offset(const op::Shift& shift, std::int64_t size) {
  if (shift.edge == Edge::constant) return std::clamp(shift.offset, -size, size);
  if (shift.edge == Edge::clamp || size == 1) return std::clamp(shift.offset, 1 - size, size - 1);
  const std::int64_t period = shift.edge == Edge::wrap ? size : 2 * size - 2;
  const std::int64_t rest = shift.offset % period;
  return rest > period / 2 ? rest - period : rest < -period / 2 ? rest + period : rest;
}

}  // namespace

Expr shifted(const Expr& x, op::Shift shift) {
  if (x.shape().count() == 0) return alias(x);
  const std::int64_t size = x.shape()[shift.axis];
  shift.offset = least_offset(shift, size);
  if (shift.offset == 0) return alias(x);
  if (std::abs(shift.offset) == size) return broadcast_to(literal(shift.fill), x.shape());
  return Node{shift, x.dtype(), x.shape(), {x}}.into_expr();
}

Expr shift_gradient(const op::Shift& shift, const Expr& g) {
  const auto& [axis, offset, edge, fill] = shift;
  Expr back = shifted(
      g, {axis, -offset, edge == Edge::wrap ? edge : Edge::constant, Scalar(0).cast(g.dtype())});
  if (edge == Edge::wrap || edge == Edge::constant) return back;

  // These outputs were read from beyond an edge, so their gradient goes to elements at or near it.
  const std::int64_t size = g.shape()[axis];
  const std::int64_t count = std::abs(offset);
  const Expr past = offset > 0 ? slice(g, axis, size - count, size) : slice(g, axis, 0, count);
  if (edge == Edge::clamp) {
    return back + unslice(sum(past, axis, true), axis, offset > 0 ? size - 1 : 0, 1, size);
  }
  return back + unslice(flip(past, axis), axis, offset > 0 ? size - 1 - count : 1, 1, size);
}

}  // namespace muricea
