// What the layers share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "muricea/nn/losses.h"
#include "muricea/nn/module.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/checks.h"

namespace muricea::nn {

/// Throws a ShapeError unless the size is at least 1.
std::int64_t positive_size(std::string_view layer, std::string_view what, std::int64_t size);

/// Throws an Error unless the setting is finite and not negative.
double not_negative(std::string_view caller, std::string_view setting, double value);

/// A window's size along each of `axes` axes, from that many numbers or from one for all.
Shape window_size(std::string_view layer, const Shape& given, int axes);

/// The number of spatial axes of [batch, channels, spatial…], of which it needs at least one.
int spatial_axes(const Call& call, const Expr& x);

void require_floats(const Call& call, const Expr& x);

void require_bias(const Call& call, const std::optional<Expr>& bias, std::int64_t outputs);

/// Casts f16 and bf16 to f32, and leaves other floats as they are.
Expr widened(const Call& call, const Expr& x);

/// Returns the result dtype of `x · weight + bias` if there is a bias and that dtype has 16 bits.
/// Such a layer is built in f32 and rounded once. Its matmul still reads 16-bit operands.
std::optional<DType> half_layer_dtype(const Expr& x, const Expr& weight,
                                      const std::optional<Expr>& bias);

Expr reduced(const Expr& losses, Reduction reduction);

/// Shapes a value for each channel so that it lines up with axis 1 of a tensor of `rank`.
Expr along_channels(const Expr& values, int rank);

/// PyTorch's default for most parameters: uniform within ±1 / √fan_in.
Variable default_parameter(const Module& module, const std::string& name, const Shape& shape,
                           std::int64_t fan_in);
std::optional<Variable> default_bias(const Module& module, bool wanted, std::int64_t size,
                                     std::int64_t fan_in);

}  // namespace muricea::nn
