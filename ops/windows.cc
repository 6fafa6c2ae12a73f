#include "muricea/ops/windows.h"

#include "muricea/graph/precise.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/support/promotion.h"

namespace muricea {

Expr pad(const Expr& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
         Number value) {
  const Call call("pad", x);
  Shape shape = x.shape();
  if (widths.size() != 1 && widths.size() != shape.size()) {
    call.refuse<ShapeError>("there are {} widths; give one, or one for each axis", widths.size());
  }
  AxisList corner;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (std::min(before, after) < 0 || std::max(before, after) > kMaxElements) {
      call.refuse<ShapeError>("the width ({}, {}) is negative or beyond any memory", before, after);
    }
    corner.push_back(before);
    shape[axis] += before + after;
  }
  call.require_shape(shape);
  return in_both_precisions(x, [&](const Expr& each) {
    return embed(each, shape, corner, fill_value(call, value, each.dtype()));
  });
}

Expr windows(const Expr& x, const Shape& size, const Sliding& sliding) {
  const Call call("windows", x);
  const std::vector<WindowAxis> axes = window_axes(
      call, x.shape(), size, {sliding.stride, sliding.dilation, sliding.padding, sliding.padding});
  call.require_rank(x.shape().rank() + size.rank());
  return in_both_precisions(x, [&](const Expr& each) {
    return unfold(each, axes, fill_value(call, sliding.fill, each.dtype()));
  });
}

}  // namespace muricea
