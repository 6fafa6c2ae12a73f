#include "muricea/ops/formulas/statistics.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/gradients.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

double row_length(const Expr& x, const Axes& axes) {
  double length = 1;
  for (const std::int64_t axis : axes)
    length *= static_cast<double>(x.shape()[static_cast<int>(axis)]);
  return length;
}

// The naive mean. It is used for gradients, and for values that are known not to overflow.
Expr plain_mean(const Expr& x, const Axes& axes) {
  return sum(x, axes, true) / row_length(x, axes);
}

// A sum of f32 values in f64 cannot overflow and has spare precision, so multiplying by 1 / n is as
// accurate as dividing.
Expr mean_in_double(const Expr& x, const Axes& axes) {
  const Expr total = sum(cast(x, promote(x.dtype(), f64)), axes, true);
  return cast(total * (1 / row_length(x, axes)), x.dtype());
}

// There is no wider type than f64. If the sum overflows, a second sum of values scaled down by a
// power of two is used. Clamping to the row's minimum and maximum makes a constant row exact.
Expr mean_of_doubles(const Expr& x, const Axes& axes) {
  const auto room =
      static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(row_length(x, axes))));
  const Expr plain = plain_mean(x, axes);
  const Expr mean = where(isfinite(plain), plain, plain_mean(x * (1 / room), axes) * room);
  return x.dtype() == f64 ? clip(mean, min(x, axes, true), max(x, axes, true)) : mean;
}

// Chooses a power of two that scales a row so that its sum of squares stays in range. It is 1 for
// ordinary rows. A tiny row is not scaled up if its squares will be added to a larger `eps`.
struct Scaling {
  double large;
  double down;
  double small;
  double up;

  Expr of(const Expr& size, bool may_grow) const {
    const Expr one = cast(1.0, f64);
    return where(size > large, down,
                 may_grow ? where(logical_and(size > 0, size < small), up, one) : one);
  }
};

Expr scale_for_floats(const Expr& variance, double eps) {
  return Scaling{0x1p80, 0x1p-84, 0x1p-100, 0x1p96}.of(variance, eps < 0x1p-100);
}

Expr scale_for_doubles(const Expr& extent, double eps) {
  return Scaling{0x1p300, 0x1p-724, 0x1p-400, 0x1p700}.of(extent, eps < 0x1p-800);
}

// The f64 sum of the squares of scale · x.
struct Squares {
  Squares(const Expr& x, const Axes& axes) {
    std::vector<Expr> parts = {x};
    if (kind_of(x.dtype()) == Kind::complex) parts = {real(x), imag(x)};
    const bool is_scaled = real_dtype(x.dtype()) == f64 && row_length(x, axes) > 0;
    if (is_scaled) {
      const Expr size = parts.size() == 1 ? abs(x) : maximum(abs(parts[0]), abs(parts[1]));
      scale = scale_for_doubles(max(size, axes, true), 0);
    }
    for (Expr& part : parts) part = square(is_scaled ? part * scale : cast(part, f64));
    total = sum(parts.size() == 1 ? parts[0] : parts[0] + parts[1], axes, true);
  }

  Expr total;
  Expr scale = 1.0;
};

// A row's deviations from its mean. `centred` and `spread` are the deviations and the variance of
// scale · x, and so stay in range.
struct Deviations {
  Expr mean;
  Expr variance;
  Expr scale;
  Expr centred;
  Expr spread;
};

// An f32 row's mean rounded to f32, with the error of that rounding and the variance in f64.
struct WideMoments {
  Expr centre;
  Expr miss;
  Expr variance;
};

// Deviations are halved, so that they cannot overflow.
Expr half_distance(const Expr& x, const Expr& centre) { return 0.5 * x - 0.5 * centre; }

WideMoments in_two_passes(const Expr& x, const Axes& axes) {
  // Dividing by n, unlike multiplying by 1 / n, is exact on a constant row.
  const Expr mean = plain_mean(cast(x, f64), axes);
  const Expr centre = cast(mean, f32);
  const Expr miss = mean - centre;
  const Expr squares = sum(square(cast(half_distance(x, centre), f64)), axes, true);
  return {centre, miss, relu(squares * (4 / row_length(x, axes)) - square(miss))};
}

// The deviations are taken in f64, from the row's first value. That lies within √n standard
// deviations of the mean, so the subtraction at the end cancels at most log₂ n bits.
WideMoments in_one_pass(const Expr& x, const Axes& axes) {
  Expr first = x;
  for (const std::int64_t axis : axes) first = slice(first, static_cast<int>(axis), 0, 1);
  const Expr pivot = cast(where(isfinite(first), first, 0), f64);
  const Expr distance = cast(x, f64) - pivot;
  const Expr offset = plain_mean(distance, axes);
  const Expr centre = cast(pivot + offset, f32);
  return {centre, pivot - centre + offset,
          relu(plain_mean(square(distance), axes) - square(offset))};
}

// A short contiguous row stays in registers or in cache, where a second pass costs less than
// subtracting in f64 does.
bool takes_one_pass(const Expr& x, const Axes& axes) {
  constexpr double kLongestCachedRow = 0x1p14;
  // f64 has 29 bits more than f32, of which this leaves three for the rounding of the sums.
  constexpr double kLongestRow = 0x1p26;
  const int first_axis =
      (static_cast<int>(std::ranges::min(axes)) + x.shape().rank()) % x.shape().rank();
  const double length = row_length(x, axes);
  const bool is_contiguous =
      static_cast<double>(sub_shape(x.shape(), first_axis, x.shape().rank()).count()) == length;
  return length <= kLongestRow && (!is_contiguous || length > kLongestCachedRow);
}

Deviations deviations_of_floats(const Expr& x, const Axes& axes, double eps) {
  const auto [centre, miss, variance] =
      !axes.empty() && takes_one_pass(x, axes) ? in_one_pass(x, axes) : in_two_passes(x, axes);
  const Expr scale = scale_for_floats(variance, eps);
  return {.mean = centre,
          .variance = cast(variance, f32),
          .scale = cast(scale, f32),
          .centred = (half_distance(x, centre) - cast(0.5 * miss, f32)) * cast(2 * scale, f32),
          .spread = cast(variance * square(scale), f32)};
}

// There is no wider type than f64, so the first pass also finds the row's range to choose a scale.
// The centre is only approximate, and `miss` is the mean's scaled offset from it.
Deviations deviations_of_doubles(const Expr& x, const Axes& axes, double eps) {
  const Expr low = min(x, axes, true);
  const Expr high = max(x, axes, true);
  const Expr rough = plain_mean(x, axes);
  const Expr centre = where(isfinite(rough), clip(rough, low, high), 0.5 * low + 0.5 * high);
  const Expr scale = scale_for_doubles(high - low, eps);
  const Expr distance = x * scale - centre * scale;
  const Expr miss = plain_mean(distance, axes);
  const Expr spread = relu(plain_mean(square(distance), axes) - square(miss));
  return {centre + miss / scale, spread / scale / scale, scale, distance - miss, spread};
}

// The derivatives of the Euclidean norm of each row.
struct NormVjp {
  static constexpr std::string_view kName = "norm_vjp";
  static constexpr Traits kTraits = {.form = Form::annotation, .takes_leading_axes = true};
  static std::string_view label() { return "norm"; }

  static TensorType types(const Signature& in) {
    in.require_operands(2);
    const Shape& shape = in[1].shape();
    if (in[0].shape().rank() != shape.rank() || in.broadcast(in[0].shape(), shape) != shape)
      in.refuse<ShapeError>("the value is not a number for each row");
    return in.type(0);
  }

  // The slope at the origin is 0, where differentiating the square root would give NaN.
  static Expr slopes(const Expr& x, const Expr& length) {
    return x / where(equal(length, 0), 1, length);
  }

  static Exprs vjp(const Pullback& pullback) {
    const Expr& g = pullback.gradient();
    return {unless_zero(g, g * slopes(pullback.operand(), pullback.result),
                        pullback.gradients[0].masked)};
  }

  static Exprs jvp(const Pushforward& pushforward) {
    const Expr& x = pushforward.operand();
    const Expr unit = slopes(x, pushforward.result);
    const Expr t = pushforward.tangent();
    Expr terms = unless_zero(t, adjoint(unit) * t);
    if (kind_of(x.dtype()) == Kind::complex) terms = real(terms);
    return {
        sum_to(pushforward.steep ? unless_zero(unit, terms) : terms, pushforward.result.shape())};
  }
};

}  // namespace

Expr row_mean(const Expr& x, const Axes& axes) {
  Expr plain = plain_mean(x, axes);
  if (row_length(x, axes) < 2) return plain;
  return refined(plain,
                 real_dtype(x.dtype()) == f64 ? mean_of_doubles(x, axes) : mean_in_double(x, axes));
}

Expr row_norm(const Expr& x, const Axes& axes) {
  const Squares squares(x, axes);
  return apply_op(NormVjp{}, {cast(sqrt(squares.total) / squares.scale, real_dtype(x.dtype())), x});
}

Expr row_mean_square(const Expr& x, const Axes& axes) {
  const auto [total, scale] = Squares(x, axes);
  return refined(plain_mean(square(x), axes),
                 cast(total / row_length(x, axes) / scale / scale, x.dtype()));
}

Expr rms_normalised(const Expr& x, const Axes& axes, double eps) {
  if (row_length(x, axes) == 0) return x;
  const bool is_double = x.dtype() == f64;
  const auto mean_square = [&](const Expr& wide) { return plain_mean(square(wide), axes); };
  const Expr wide_scale = is_double ? scale_for_doubles(max(abs(x), axes, true), eps)
                                    : scale_for_floats(mean_square(cast(x, f64)), eps);
  const Expr scale = stop_gradient(cast(wide_scale, x.dtype()));
  const Expr scaled = x * scale;
  Expr spread = mean_square(scaled);
  // For f32 the pass that chose the scale has the sum already.
  if (!is_double)
    spread = refined(spread, cast(mean_square(cast(x, f64)) * square(wide_scale), f32));
  return scaled * rsqrt(spread + eps * scale * scale);
}

Moments::Moments(const Expr& x, const Axes& axes, double eps) {
  if (row_length(x, axes) == 0) {
    mean_ = variance_ = deviation_ = plain_mean(x, axes);
    standardised_ = x;
    return;
  }
  const Deviations found =
      x.dtype() == f64 ? deviations_of_doubles(x, axes, eps) : deviations_of_floats(x, axes, eps);
  const Expr scale = stop_gradient(found.scale);
  const Expr scaled = x * scale;
  const Expr centred = refined(scaled - plain_mean(scaled, axes), found.centred);
  const Expr spread = refined(plain_mean(square(centred), axes), found.spread);
  deviation_ = sqrt(spread) / scale;
  inverse_ = rsqrt(spread + eps * scale * scale);
  scale_ = scale;
  standardised_ = centred * inverse_;

  mean_ = refined(plain_mean(x, axes), found.mean);
  variance_ =
      refined(plain_mean(square(refined(x - mean_, centred / scale)), axes), found.variance);
}

Expr Moments::over_deviation(const Expr& y) const { return y * inverse_ * scale_; }

}  // namespace muricea
