// Normalisation layers. Each brings values to a standard size, and then applies a weight and
// perhaps a bias. f16 and bf16 are computed in f32.
#pragma once

#include <cstdint>
#include <optional>

#include "muricea/nn/context.h"
#include "muricea/nn/module.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Options of the normalisation layers. New fields are only ever added at the end.
struct NormOptions {
  /// Added to the variance.
  double eps = 1e-5;
  /// The weight of each new batch in BatchNorm's running statistics.
  double momentum = 0.1;
};

/// Normalises each channel of [batch, channels, …]. Training uses the batch's statistics, and any
/// Graph that uses the result updates the running statistics. Evaluation uses the running ones.
struct BatchNorm {
  /// Creates the parameters and the running statistics in `module`.
  BatchNorm(const Module& module, std::int64_t channels, const NormOptions& options = {});

  /// Applies the layer. In training it also adds the running statistics' updates to `context`.
  Expr operator()(const Expr& x, Context& context) const;

  Variable weight;               ///< the scale, which starts as ones
  Variable bias;                 ///< the offset, which starts as zeros
  Variable running_mean;         ///< [channels]
  Variable running_var;          ///< [channels], unbiased
  Variable num_batches_tracked;  ///< an i64 scalar
  NormOptions options;           ///< as given to the constructor
};

/// Normalises over the last axes, which have the given shape.
struct LayerNorm {
  /// Creates a weight and a bias of this shape in `module`.
  LayerNorm(const Module& module, const Shape& shape, const NormOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const;

  Variable weight;      ///< the scale, which starts as ones
  Variable bias;        ///< the offset, which starts as zeros
  NormOptions options;  ///< as given to the constructor
};

/// Options of `RMSNorm`. New fields are only ever added at the end.
struct RMSNormOptions {
  /// Added to the mean square. The default is the machine epsilon of f32, or for f64 its own.
  std::optional<double> eps = std::nullopt;
};

/// Divides by the root mean square over the last axes, which have the given shape. Unlike
/// `LayerNorm` it subtracts no mean and adds no bias.
struct RMSNorm {
  /// Creates a weight of this shape in `module`.
  RMSNorm(const Module& module, const Shape& shape, const RMSNormOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const;

  Variable weight;         ///< the scale, which starts as ones
  RMSNormOptions options;  ///< as given to the constructor
};

/// Normalises over each group of channels, separately for each item of [batch, channels, …].
struct GroupNorm {
  /// Creates a weight and a bias for each channel in `module`. `groups` must divide `channels`.
  GroupNorm(const Module& module, std::int64_t groups, std::int64_t channels,
            const NormOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const;

  std::int64_t groups;  ///< the number of groups
  Variable weight;      ///< the scale, which starts as ones
  Variable bias;        ///< the offset, which starts as zeros
  NormOptions options;  ///< as given to the constructor
};

}  // namespace muricea::nn
#pragma GCC visibility pop
