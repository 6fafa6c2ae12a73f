#include "muricea/nn/support.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "muricea/core/base/float_mode.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"

namespace muricea::nn {

std::int64_t positive_size(std::string_view layer, std::string_view what, std::int64_t size) {
  if (size < 1) fail<ShapeError>("{}: {} is {}, and has to be at least 1", layer, what, size);
  return size;
}

double not_negative(std::string_view caller, std::string_view setting, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail<Error>("{}: {} is {}, and has to be finite and 0 or more", caller, setting, value);
  }
  return value;
}

Shape window_size(std::string_view layer, const Shape& given, int axes) {
  if (given.rank() != 1 && given.rank() != axes) {
    fail<ShapeError>("{}: the size {} is not one number, nor one for each spatial axis", layer,
                     given);
  }
  Shape size;
  for (int axis = 0; axis < axes; ++axis) {
    size.push_back(positive_size(layer, "a size", given[given.rank() == 1 ? 0 : axis]));
  }
  return size;
}

int spatial_axes(const Call& call, const Expr& x) {
  if (x.shape().rank() < 3) call.refuse<ShapeError>("it is not [batch, channels, spatial axes]");
  return x.shape().rank() - 2;
}

void require_floats(const Call& call, const Expr& x) {
  if (kind_of(x.dtype()) != Kind::floating) {
    call.refuse<TypeError>("it takes floats, not {}", x.dtype());
  }
}

void require_bias(const Call& call, const std::optional<Expr>& bias, std::int64_t outputs) {
  if (bias && bias->shape() != Shape{outputs}) {
    call.refuse<ShapeError>("the bias {} is not one value for each output", bias->shape());
  }
}

Expr widened(const Call& call, const Expr& x) {
  require_floats(call, x);
  return is_narrow(x.dtype()) ? cast(x, f32) : x;
}

std::optional<DType> half_layer_dtype(const Expr& x, const Expr& weight,
                                      const std::optional<Expr>& bias) {
  if (!bias) return std::nullopt;
  const std::array all = {x, weight, *bias};
  const DType dtype = common_dtype(all);
  return is_half(dtype) ? std::optional(dtype) : std::nullopt;
}

Expr reduced(const Expr& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? sum(losses) : mean(losses);
}

Expr along_channels(const Expr& values, int rank) {
  return expand_dims(reshape(values, {values.shape().count()}), axis_range(1, rank - 1));
}

Variable default_parameter(const Module& module, const std::string& name, const Shape& shape,
                           std::int64_t fan_in) {
  const DefaultFloatMode mode;
  const Expr unit = uniform(module.rng(), shape, compute_dtype(module.dtype()));
  return module.parameter(name, cast((2 * unit - 1) / std::sqrt(fan_in), module.dtype()));
}

std::optional<Variable> default_bias(const Module& module, bool wanted, std::int64_t size,
                                     std::int64_t fan_in) {
  if (!wanted) return std::nullopt;
  return default_parameter(module, "bias", {size}, fan_in);
}

}  // namespace muricea::nn
