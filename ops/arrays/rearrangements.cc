// Ops that reorder, repeat or cut up the elements along given axes.
#include <algorithm>
#include <utility>
#include <vector>

#include "muricea/ops/formulas/shifts.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/checks.h"

namespace muricea {
namespace {

Shape with_leading_ones(const Shape& shape, int rank) {
  Shape longer;
  for (int axis = -rank; axis < 0; ++axis) longer.push_back(axis < -shape.rank() ? 1 : shape[axis]);
  return longer;
}

// Tiles the axes from `first` up to `last` by broadcasting along a new axis before each. The other
// axes are flattened, so the view has 2 · (last - first) + 2 axes.
Expr tiled_along(const Expr& x, const Shape& repeats, int first, int last) {
  Shape result = x.shape();
  Shape once = {sub_shape(result, 0, first).count()};
  Shape repeated = once;
  for (int axis = first; axis < last; ++axis) {
    once.push_back(1);
    repeated.push_back(repeats[axis]);
    for (Shape* each : {&once, &repeated}) each->push_back(result[axis]);
    result[axis] *= repeats[axis];
  }
  for (Shape* each : {&once, &repeated})
    each->push_back(sub_shape(result, last, result.rank()).count());
  return reshape(broadcast_to(reshape(x, once), repeated), result);
}

}  // namespace

Expr swapaxes(const Expr& x, int first, int second) {
  const Call call("swapaxes", x);
  const int rank = x.shape().rank();
  Axes order = axis_range(0, rank);
  std::swap(order[call.axis(first, rank)], order[call.axis(second, rank)]);
  return transpose(x, order);
}

Expr moveaxis(const Expr& x, const Axes& from, const Axes& to) {
  const Call call("moveaxis", x);
  const int rank = x.shape().rank();
  if (from.rank() != to.rank())
    call.refuse<ShapeError>("the axes {} and {} do not pair up", from, to);
  const AxisSet moved = call.axes(from, rank);
  const AxisSet taken = call.axes(to, rank);
  Axes order = axis_range(0, rank);
  for (int i = 0; i < from.rank(); ++i) order[call.axis(to[i], rank)] = from[i];
  for (int place = 0, axis = 0; place < rank; ++place) {
    if (taken[place]) continue;
    while (moved[axis]) ++axis;
    order[place] = axis++;
  }
  return transpose(x, order);
}

Expr flip(const Expr& x) { return flip(x, axis_range(0, x.shape().rank())); }

Expr flip(const Expr& x, const Axes& axes) {
  const AxisSet reversed = Call("flip", x).axes(axes, x.shape().rank());
  Expr result = reversed.none() ? alias(x) : x;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (reversed[axis]) result = slice(result, axis, -1, INT64_MIN, -1);
  }
  return result;
}

Expr roll(const Expr& x, std::int64_t shift, int axis) {
  axis = Call("roll", x).axis(axis, x.shape().rank());
  const std::int64_t places = shift % std::max<std::int64_t>(x.shape()[axis], 1);
  return shifted(x, {axis, -places, Edge::wrap, Scalar(0).cast(x.dtype())});
}

Expr roll(const Expr& x, std::int64_t shift) {
  return reshape(roll(reshape(x, {x.shape().count()}), shift, 0), x.shape());
}

Expr tile(const Expr& x, const Shape& repeats) {
  const Call call("tile", x);
  const int rank = std::max(x.shape().rank(), repeats.rank());
  const Shape counts = with_leading_ones(repeats, rank);
  Expr result = reshape(x, with_leading_ones(x.shape(), rank));
  Shape shape = result.shape();
  for (int axis = 0; axis < rank; ++axis) {
    if (counts[axis] < 0 || counts[axis] > kMaxElements / std::max<std::int64_t>(shape[axis], 1))
      call.refuse<ShapeError>("the count {} is negative or beyond any memory", counts[axis]);
    shape[axis] *= counts[axis];
  }
  call.require_shape(shape);

  constexpr int kAxesAtOnce = (kMaxRank - 2) / 2;
  for (int axis = 0; axis < rank; ++axis) {
    if (result.shape()[axis] != shape[axis])
      result = tiled_along(result, counts, axis, std::min(axis + kAxesAtOnce, rank));
  }
  return result;
}

std::vector<Expr> split(const Expr& x, std::int64_t parts, int axis) {
  const Call call("split", x);
  axis = call.axis(axis, x.shape().rank());
  const std::int64_t size = x.shape()[axis];
  if (parts < 1 || size % parts != 0) {
    call.refuse<ShapeError>("axis {} has size {}, which does not divide into {} equal parts", axis,
                            size, parts);
  }
  const std::int64_t length = size / parts;
  std::vector<Expr> pieces;
  pieces.reserve(parts);
  for (std::int64_t i = 0; i < parts; ++i)
    pieces.push_back(slice(x, axis, i * length, (i + 1) * length));
  return pieces;
}

}  // namespace muricea
