#include "muricea/ops/neighbours.h"

#include <utility>

#include "muricea/graph/precise.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/shifts.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/windows.h"

namespace muricea {

using detail::BorderRules;
struct detail::BorderRules {
  static int count(const Border& border) { return border.count_; }

  /// Returns a Shift with offset 0 and this border for each of the last `count` axes of x.
  static std::vector<op::Shift> of(const Border& border, const Call& call, const Expr& x,
                                   DType dtype, std::string_view what, int count) {
    const int rank = x.shape().rank();
    if (count > rank) {
      call.refuse<ShapeError>("the {} are for {} axes, and x has {}", what, count, rank);
    }
    if (border.count_ != 1 && border.count_ != count) {
      call.refuse<ShapeError>("there are {} borders; give one, or one for each of the {} axes",
                              border.count_, count);
    }
    std::vector<op::Shift> shifts;
    for (int i = 0; i < count; ++i) {
      const auto& [edge, value] = border.rules_[border.count_ == 1 ? 0 : i];
      shifts.push_back({rank - count + i, 0, edge, fill_value(call, value, dtype)});
    }
    return shifts;
  }
};

constinit const Border Border::constant(Edge::constant);
constinit const Border Border::clamp(Edge::clamp);
constinit const Border Border::mirror(Edge::mirror);
constinit const Border Border::wrap(Edge::wrap);

Border::Border(std::initializer_list<Border> axes) : Border(std::vector(axes)) {}

Border::Border(const std::vector<Border>& axes) {
  for (const Border& each : axes) {
    for (int i = 0; i < each.count_; ++i) {
      if (count_ == kMaxRank) fail<ShapeError>("Border: there are more than {} axes", kMaxRank);
      rules_[count_++] = each.rules_[i];
    }
  }
  if (count_ == 0) throw ShapeError("Border: the list is empty");
}

Border Border::operator()(Number value) const {
  if (count_ != 1 || rules_[0].edge != Edge::constant) {
    throw Error("Border: only Border::constant takes a value");
  }
  Border result = *this;
  result.rules_[0].value = value;
  return result;
}

namespace {

Expr shifted_along_each(const Call& call, const Expr& x, const AxisList& offsets,
                        const Border& border) {
  std::vector<op::Shift> shifts =
      BorderRules::of(border, call, x, x.dtype(), "offsets", offsets.rank());
  Expr result = x;
  for (int i = 0; i < offsets.rank(); ++i) {
    shifts[i].offset = offsets[i];
    if (offsets[i] != 0) result = shifted(result, shifts[i]);
  }
  return &Node::of(result) == &Node::of(x) ? alias(x) : result;
}

Expr weighted_neighbours(const Call& call, const Expr& x, const Expr& weights, DType dtype,
                         const Border& border) {
  const Shape& taps = weights.shape();
  // Integers are not widened, since wrapping arithmetic gives the same result at any width.
  const DType wide = kind_of(dtype) == Kind::integer ? dtype : compute_dtype(dtype);
  const std::vector<op::Shift> shifts =
      BorderRules::of(border, call, x, dtype, "weights", taps.rank());

  // Shift one axis at a time, so that the taps of a row share that row's shift.
  std::vector<Expr> terms = {cast(promote_to(call, x, is_half(dtype) ? f32 : dtype), wide)};
  for (int axis = 0; axis < taps.rank(); ++axis) {
    op::Shift along = shifts[axis];
    along.fill = along.fill.cast(wide);
    for (const Expr& row : std::exchange(terms, {})) {
      for (std::int64_t k = 0; k < taps[axis]; ++k) {
        along.offset = k - taps[axis] / 2;
        terms.push_back(shifted(row, along));
      }
    }
  }
  const Expr flat =
      reshape(cast(promote_to(call, weights, is_half(dtype) ? f32 : dtype), wide), {-1});
  for (std::int64_t k = 0; k < taps.count(); ++k) {
    terms[k] = terms[k] * reshape(slice(flat, 0, k, k + 1), {});
  }
  // Sum pairwise for accuracy, as all other float sums do.
  for (std::size_t gap = 1; gap < terms.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < terms.size(); i += 2 * gap) {
      terms[i] = terms[i] + terms[i + gap];
    }
  }
  return cast(terms[0], dtype);
}

// The `count` elements from `start` on, of an axis that is wrapped or mirrored without end.
Expr periodic_slice(const Expr& x, int axis, Edge edge, std::int64_t start, std::int64_t count) {
  const std::int64_t size = x.shape()[axis];
  const std::int64_t period = edge == Edge::wrap ? size : 2 * size - 2;
  start = wrapped(start, period);
  if (start + count <= size) return slice(x, axis, start, start + count);
  if (start >= size - 1 && start + count <= period + 1 && edge == Edge::mirror)
    return flip(slice(x, axis, period - start - count + 1, period - start + 1), axis);
  const Expr phases = mod(arange(start, start + count), period);
  return take(x, where(phases < size, phases, period - phases), axis);
}

// The `count` elements from `start` on, which all lie past one end of the axis.
Expr beyond_an_edge(const Expr& x, int axis, Edge edge, std::int64_t start, std::int64_t count) {
  Shape shape = x.shape();
  const std::int64_t size = std::exchange(shape[axis], count);
  if (edge != Edge::clamp && size > 1) return periodic_slice(x, axis, edge, start, count);
  const std::int64_t nearest = start < 0 ? 0 : size - 1;
  return broadcast_to(slice(x, axis, nearest, nearest + 1), shape);
}

Expr padded_along_each(const Call& call, Expr x,
                       const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                       const Border& border) {
  const auto widths_of = [&](int axis) { return widths[widths.size() == 1 ? 0 : axis]; };
  // Leading axes that are not padded need no border.
  int count = x.shape().rank();
  while (count > BorderRules::count(border) &&
         widths_of(x.shape().rank() - count) == std::pair<std::int64_t, std::int64_t>())
    --count;
  for (const auto& [axis, offset, edge, fill] :
       BorderRules::of(border, call, x, x.dtype(), "widths", count)) {
    const auto [before, after] = widths_of(axis);
    const std::int64_t size = x.shape()[axis];
    if (before + after == 0) continue;
    if (edge == Edge::constant) {
      Shape shape = x.shape();
      AxisList corner = std::vector<int>(shape.size());
      shape[axis] += before + after;
      corner[axis] = before;
      x = embed(x, shape, corner, fill);
      continue;
    }
    if (size == 0) call.refuse<ShapeError>("axis {} is empty, so it has no edge to extend", axis);
    x = concat({beyond_an_edge(x, axis, edge, -before, before), x,
                beyond_an_edge(x, axis, edge, size, after)},
               axis);
  }
  return x;
}

}  // namespace

Expr pad(const Expr& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
         const Border& border) {
  const Call call("pad", x);
  // This checks the widths, and is the result if they are all 0.
  Expr with_zeros = pad(x, widths);
  const Expr padded = in_both_precisions(
      x, [&](const Expr& each) { return padded_along_each(call, each, widths, border); });
  return padded.shape() == x.shape() ? with_zeros : padded;
}

Expr shift(const Expr& x, const AxisList& offsets, const Border& border) {
  const Call call("shift", x);
  return in_both_precisions(
      x, [&](const Expr& each) { return shifted_along_each(call, each, offsets, border); });
}

Expr diff(const Expr& x, int axis) {
  axis = Call("diff", x).axis(axis, x.shape().rank());
  const Expr later = slice(x, axis, 1, INT64_MAX);
  const Expr earlier = slice(x, axis, 0, -1);
  return x.dtype() == boolean ? later ^ earlier : later - earlier;
}

Expr stencil(const Expr& x, const Expr& weights, const Border& border) {
  const std::array operands = {x, weights};
  const Call call("stencil", operands);
  call.require_arithmetic(Domain::complex);
  if (weights.shape().count() == 0) call.refuse<ShapeError>("the weights are empty");
  const DType dtype = common_dtype(operands);
  Expr sums = weighted_neighbours(call, x, weights, dtype, border);
  if (real_dtype(dtype) != f32 || !call.names_no_float()) return sums;
  return with_precise_form(sums,
                           weighted_neighbours(call, x, weights, precise_dtype(dtype), border));
}

}  // namespace muricea
