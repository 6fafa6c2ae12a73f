#include "muricea/nn/spatial/pooling.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "muricea/graph/precise.h"
#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

std::vector<WindowAxis> pool_axes(const Call& call, int spatial, const Expr& x, const Shape& given,
                                  const PoolOptions& options) {
  const Shape size = window_size(call.name(), given, spatial);
  std::vector<WindowAxis> axes =
      window_axes(call, x.shape(), size,
                  {options.stride.empty() ? size : options.stride, options.dilation,
                   options.padding, options.padding, options.ceil_mode});
  call.require_rank(x.shape().rank() + spatial);
  for (const WindowAxis& axis : axes) {
    if (2 * axis.before > axis.size)
      call.refuse<ShapeError>("the padding {} is over half the window {}", options.padding, size);
  }
  return axes;
}

Expr pool_windows(const Expr& x, const std::vector<WindowAxis>& axes, double fill) {
  return in_both_precisions(
      x, [&](const Expr& each) { return unfold(each, axes, Scalar(fill).cast(each.dtype())); });
}

// The derivatives of max pooling. Its operands are the maxima, the windows (along the last axes),
// and a mask that marks the element of each window that receives the gradient.
struct MaxPoolVjp {
  static constexpr std::string_view kName = "max_pool_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static std::string_view label() { return "max_pool"; }

  static TensorType types(const Signature& in) {
    in.require_operands(3);
    const Shape& kept = in[0].shape();
    const Shape& all = in[1].shape();
    if (kept.rank() > all.rank() || sub_shape(all, 0, kept.rank()) != kept ||
        in.type(2) != TensorType{boolean, all}) {
      in.refuse<ShapeError>("it takes windows along the last axes, and a mask of their shape");
    }
    return in.type(0);
  }

  static Exprs vjp(const Pullback& pullback) {
    const Expr& g = pullback.gradient();
    const Axes pooled = axis_range(g.shape().rank(), pullback.operand().shape().rank());
    return {where(pullback.operand(1), expand_dims(g, pooled), 0), {}};
  }

  static Exprs jvp(const Pushforward& pushforward) {
    const Expr t = pushforward.tangent();
    return {sum(where(pushforward.operand(1), t, 0),
                axis_range(pushforward.result.shape().rank(), t.shape().rank()))};
  }
};

// The maxima over the last `count` axes. The gradient goes to the first largest element from
// `earliest` on.
Expr first_max(const Expr& x, int count, const std::optional<Expr>& earliest = {}) {
  const int rank = x.shape().rank();
  const Axes axes = axis_range(rank - count, rank);
  const Shape window = sub_shape(x.shape(), rank - count, rank);
  const Expr winner = earliest ? maximum(argmax(x, axes, true), *earliest) : argmax(x, axes, true);
  // The argmax indices are stored until the backward pass, so they use u8 where that is enough.
  const DType place = window.count() <= 256 ? u8 : i64;
  const Expr is_winner = equal(cast(winner, place), reshape(arange(window.count(), place), window));
  return apply_op(MaxPoolVjp{}, {max(x, axes), x, is_winner});
}

Expr max_pool(const Call& call, int spatial, const Expr& x, const Shape& size,
              const PoolOptions& options) {
  call.require_arithmetic(Domain::real);
  const std::vector<WindowAxis> axes = pool_axes(call, spatial, x, size, options);
  // The cast saturates, so -∞ becomes an integer dtype's lowest value.
  const double fill = x.dtype() == boolean ? 0 : -std::numeric_limits<double>::infinity();
  const Expr all = pool_windows(x, axes, fill);
  if (std::ranges::max(axes, {}, &WindowAxis::before).before == 0) return first_max(all, spatial);
  // If a window holds only -∞, the gradient must go to a real element and not to the padding.
  const int rank = x.shape().rank();
  const Expr is_real =
      pool_windows(ones(sub_shape(x.shape(), rank - spatial, rank), boolean), axes, 0);
  return first_max(all, spatial, argmax(is_real, axis_range(spatial, 2 * spatial), true));
}

// The sums along these axes over `counts`, with the dtype of a mean. It rounds once.
Expr sum_over_counts(const Expr& x, const Axes& axes, const Expr& counts) {
  if (!is_half(x.dtype())) return sum(x, axes) / counts;
  return cast(sum(cast(x, f32), axes) / counts, x.dtype());
}

Expr avg_pool(const Call& call, int spatial, const Expr& x, const Shape& size,
              const PoolOptions& options) {
  if (std::ranges::count(options.dilation, 1) != options.dilation.rank())
    call.refuse<Error>("a mean takes no dilation");
  const std::vector<WindowAxis> axes = pool_axes(call, spatial, x, size, options);
  const Expr all = pool_windows(x, axes, 0);
  bool are_whole = true;
  Expr counts = 1;
  for (const WindowAxis& axis : axes) {
    const std::int64_t margin = options.count_include_pad ? axis.before : 0;
    const std::int64_t end = axis.length + margin;
    are_whole = are_whole && margin == axis.before &&
                (axis.count - 1) * axis.stride - axis.before + axis.size <= end;
    const Expr starts = arange(axis.count) * axis.stride - axis.before;
    counts =
        expand_dims(counts, -1) * (minimum(starts + axis.size, end) - maximum(starts, -margin));
  }
  const Axes pooled = axis_range(-spatial, 0);
  return are_whole ? mean(all, pooled) : sum_over_counts(all, pooled, counts);
}

// The windows of an adaptive pool along one axis. Their lengths differ by up to one.
struct AdaptiveWindows {
  AdaptiveWindows(std::int64_t length, std::int64_t count)
      : starts(floor_divide(arange(count) * length, count)),
        ends(floor_divide((arange(count) + 1) * length + (count - 1), count)),
        positions(expand_dims(starts, 1) + arange(ceil_divide(length, count) + 1)) {}

  /// Replaces the axis by the windows, and adds a last axis for their elements. Each window's last
  /// element is repeated to fill that axis.
  Expr of(const Expr& x, int axis) const {
    return moveaxis(take(x, minimum(positions, expand_dims(ends, 1) - 1), axis), axis + 1, -1);
  }

  Expr starts;
  Expr ends;
  Expr positions;
};

// The size of the windows, if they are all alike. It checks the arguments.
std::optional<Shape> even_windows(const Call& call, const Expr& x, const Shape& counts) {
  if (x.shape().rank() < counts.rank()) call.refuse<ShapeError>("it has too few axes");
  call.require_rank(x.shape().rank() + counts.rank());
  Shape size;
  for (int i = 0; i < counts.rank(); ++i) {
    const std::int64_t length = x.shape()[i - counts.rank()];
    if (length == 0) call.refuse<ShapeError>("a spatial axis is empty");
    call.require_shape({length, counts[i]});
    if (length % counts[i] == 0) size.push_back(length / counts[i]);
  }
  return size.rank() == counts.rank() ? std::optional(size) : std::nullopt;
}

// Going from the last axis to the first gives a tie to the first element in row-major order.
Expr adaptive_max_pool(const Call& call, int spatial, const Expr& x, const Shape& size) {
  const Shape counts = window_size(call.name(), size, spatial);
  if (const auto even = even_windows(call, x, counts)) return max_pool(call, spatial, x, *even, {});
  call.require_arithmetic(Domain::real);
  Expr y = x;
  for (int i = -1; i >= -spatial; --i)
    y = first_max(AdaptiveWindows(x.shape()[i], counts[i]).of(y, x.shape().rank() + i), 1);
  return y;
}

Expr adaptive_avg_pool(const Call& call, int spatial, const Expr& x, const Shape& size) {
  const Shape counts = window_size(call.name(), size, spatial);
  if (const auto even = even_windows(call, x, counts)) return avg_pool(call, spatial, x, *even, {});
  Expr sums = is_half(x.dtype()) ? cast(x, f32) : x;
  Expr terms = 1;
  for (int i = -1; i >= -spatial; --i) {
    const AdaptiveWindows windows(x.shape()[i], counts[i]);
    const Axes later = axis_range(1, -i);
    const Expr is_inside = expand_dims(windows.positions < expand_dims(windows.ends, 1), later);
    sums = sum(by_cases(is_inside, windows.of(sums, x.shape().rank() + i), 0), -1);
    terms = terms * expand_dims(windows.ends - windows.starts, later);
  }
  return is_half(x.dtype()) ? cast(sums / terms, x.dtype()) : sums / terms;
}

}  // namespace

Expr max_pool1d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return max_pool(Call("max_pool1d", x), 1, x, size, options);
}

Expr max_pool2d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return max_pool(Call("max_pool2d", x), 2, x, size, options);
}

Expr max_pool3d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return max_pool(Call("max_pool3d", x), 3, x, size, options);
}

Expr avg_pool1d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return avg_pool(Call("avg_pool1d", x), 1, x, size, options);
}

Expr avg_pool2d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return avg_pool(Call("avg_pool2d", x), 2, x, size, options);
}

Expr avg_pool3d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return avg_pool(Call("avg_pool3d", x), 3, x, size, options);
}

Expr adaptive_max_pool1d(const Expr& x, const Shape& size) {
  return adaptive_max_pool(Call("adaptive_max_pool1d", x), 1, x, size);
}

Expr adaptive_max_pool2d(const Expr& x, const Shape& size) {
  return adaptive_max_pool(Call("adaptive_max_pool2d", x), 2, x, size);
}

Expr adaptive_max_pool3d(const Expr& x, const Shape& size) {
  return adaptive_max_pool(Call("adaptive_max_pool3d", x), 3, x, size);
}

Expr adaptive_avg_pool1d(const Expr& x, const Shape& size) {
  return adaptive_avg_pool(Call("adaptive_avg_pool1d", x), 1, x, size);
}

Expr adaptive_avg_pool2d(const Expr& x, const Shape& size) {
  return adaptive_avg_pool(Call("adaptive_avg_pool2d", x), 2, x, size);
}

Expr adaptive_avg_pool3d(const Expr& x, const Shape& size) {
  return adaptive_avg_pool(Call("adaptive_avg_pool3d", x), 3, x, size);
}

Expr global_max_pool(const Expr& x) {
  const Call call("global_max_pool", x);
  const int spatial = spatial_axes(call, x);
  if (sub_shape(x.shape(), 2, 2 + spatial).count() == 0)
    call.refuse<ShapeError>("a spatial axis is empty");
  return first_max(x, spatial);
}

Expr global_avg_pool(const Expr& x) {
  return mean(x, axis_range(2, 2 + spatial_axes(Call("global_avg_pool", x), x)));
}

}  // namespace muricea::nn
