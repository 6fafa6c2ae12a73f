#include "muricea/nn/rope.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea::nn {
namespace {

void require_rotatable(const Call& call, const Expr& x, const Expr& positions) {
  call.require_arithmetic(Domain::real);
  if (x.shape().empty() || x.shape()[-1] % 2 != 0)
    call.refuse<ShapeError>("the last axis has to have an even width");
  const Shape rows = sub_shape(x.shape(), 0, x.shape().rank() - 1);
  const Shape& given = positions.shape();
  bool fits = given.rank() <= rows.rank();
  for (int axis = -1; fits && axis >= -given.rank(); --axis)
    fits = given[axis] == 1 || given[axis] == rows[axis];
  if (!fits) {
    call.refuse<ShapeError>(
        "the positions do not broadcast to {}, for x as [..., positions, width]", rows);
  }
  call.require_rank(x.shape().rank() + 1);
}

}  // namespace

Expr rope(const Expr& x, const Expr& positions, double base) {
  const std::array operands = {x, positions};
  const Call call("rope", operands);
  if (!std::isfinite(base) || base <= 0) call.refuse<Error>("the base {} is not positive", base);
  require_rotatable(call, x, positions);
  const std::int64_t half = x.shape()[-1] / 2;
  return rope(x, positions, pow(base, arange(half, f64) / -std::max<std::int64_t>(half, 1)));
}

Expr rope(const Expr& x, const Expr& positions, const Expr& frequencies) {
  const std::array operands = {x, positions, frequencies};
  const Call call("rope", operands);
  require_rotatable(call, x, positions);
  const Expr wide = widened(call, x);
  Shape halves = sub_shape(x.shape(), 0, x.shape().rank() - 1);
  const std::int64_t half = x.shape()[-1] / 2;
  if (frequencies.shape() != Shape{half})
    call.refuse<ShapeError>("there has to be a frequency for each of the {} pairs", half);
  halves.push_back(2);
  halves.push_back(half);

  // In f32 the angle at position 100,000 would have only two digits after the point.
  const Expr angles = expand_dims(cast(positions, f64), {-2, -1}) * cast(frequencies, f64);
  const Expr signs = reshape(arange(-1, 2, 2, f64), {2, 1});
  const Expr cosines = convert(cos(angles), wide.dtype());
  const Expr sines = convert(sin(angles) * signs, wide.dtype());

  // Exchanging the halves is a view, so the rotation fuses like any elementwise op.
  const Expr pairs = reshape(wide, halves);
  const Expr rotated = pairs * cosines + flip(pairs, -2) * sines;
  return reshape(is_narrow(x.dtype()) ? cast(rotated, x.dtype()) : rotated, x.shape());
}

}  // namespace muricea::nn
