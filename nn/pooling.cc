#include "muricea/nn/pooling.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "muricea/nn/support.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

bool is_padded(const PoolOptions& options) {
  return std::ranges::any_of(options.padding, [](auto width) { return width > 0; });
}

Expr pool_windows(const Call& call, int spatial, const Expr& x, const Shape& given,
                  const PoolOptions& options, double fill) {
  const Shape size = window_size(call.name(), given, spatial);
  const Expr all = windows(call, x, size,
                           {.stride = options.stride.empty() ? size : options.stride,
                            .padding = options.padding,
                            .fill = is_padded(options) ? fill : 0});
  for (int axis = 0; axis < spatial; ++axis) {
    if (2 * options.padding[options.padding.rank() == 1 ? 0 : axis] > size[axis]) {
      call.refuse<ShapeError>("the padding {} is over half the window {}", options.padding, size);
    }
  }
  return all;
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
  constexpr double kLowest = -std::numeric_limits<double>::infinity();
  // The cast saturates, so -∞ becomes an integer dtype's lowest value.
  const double fill = x.dtype() == boolean ? 0 : Scalar(kLowest).cast(x.dtype()).as<double>();
  const Expr all = pool_windows(call, spatial, x, size, options, fill);
  if (!is_padded(options)) return first_max(all, spatial);
  // If a window holds only -∞, the gradient must go to a real element and not to the padding.
  const int rank = x.shape().rank();
  const Expr is_real = pool_windows(
      call, spatial, ones(sub_shape(x.shape(), rank - spatial, rank), boolean), size, options, 0);
  return first_max(all, spatial, argmax(is_real, axis_range(spatial, 2 * spatial), true));
}

int spatial_axes(const Call& call, const Expr& x) {
  if (x.shape().rank() < 3) call.refuse<ShapeError>("it is not [batch, channels, spatial axes]");
  return x.shape().rank() - 2;
}

// `between(lines, factor)` interpolates [outer, length, 1, inner] to [outer, length, factor,
// inner].
template <class Between>
Expr upsample(const Call& call, Expr x, const Shape& given, const Between& between) {
  const Shape factors = window_size(call.name(), given, spatial_axes(call, x));
  Shape shape = x.shape();
  for (int axis = 2; axis < shape.rank(); ++axis) {
    const Expr lines = reshape(x, {sub_shape(shape, 0, axis).count(), shape[axis], 1,
                                   sub_shape(shape, axis + 1, shape.rank()).count()});
    call.require_shape({shape.count(), factors[axis - 2]});
    const Expr finer = between(lines, factors[axis - 2]);
    shape[axis] *= factors[axis - 2];
    x = reshape(finer, shape);
  }
  return x;
}

}  // namespace

Expr max_pool1d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return max_pool(Call("max_pool1d", x), 1, x, size, options);
}

Expr max_pool2d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return max_pool(Call("max_pool2d", x), 2, x, size, options);
}

Expr avg_pool1d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return mean(pool_windows(Call("avg_pool1d", x), 1, x, size, options, 0), -1);
}

Expr avg_pool2d(const Expr& x, const Shape& size, const PoolOptions& options) {
  return mean(pool_windows(Call("avg_pool2d", x), 2, x, size, options, 0), {-2, -1});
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

Expr upsample_nearest(const Expr& x, const Shape& factor) {
  return upsample(Call("upsample_nearest", x), x, factor, [](const Expr& lines, std::int64_t n) {
    Shape shape = lines.shape();
    shape[2] = n;
    return broadcast_to(lines, shape);
  });
}

Expr upsample_linear(const Expr& x, const Shape& factor) {
  const Call call("upsample_linear", x);
  const auto blend = [](const Expr& lines, std::int64_t n) {
    const std::int64_t length = lines.shape()[1];
    const Expr before = concat({slice(lines, 1, 0, 1), slice(lines, 1, 0, -1)}, 1);
    const Expr after = concat({slice(lines, 1, 1, length), slice(lines, 1, -1, length)}, 1);
    // How far each new centre is from the old one.
    const Expr offset = reshape((arange(n) + 0.5) / n - 0.5, {n, 1});
    return (1 - abs(offset)) * lines + abs(offset) * by_cases(offset < 0, before, after);
  };
  return convert(upsample(call, widened(call, x), factor, blend), x.dtype());
}

}  // namespace muricea::nn
