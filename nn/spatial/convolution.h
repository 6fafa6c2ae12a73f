// Convolutions, which are cross-correlations as in PyTorch. They map [batch, inputs, spatial…] to
// [batch, outputs, spatial…], with a weight [outputs, inputs / groups, kernel…]. A transposed one
// has a weight [inputs, outputs / groups, kernel…].
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

#include "muricea/core/base/by_name.h"
#include "muricea/nn/module.h"
#include "muricea/ops/neighbours.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// How many elements a convolution adds at the ends of each spatial axis, or of all. As a list it
/// holds the numbers before the axes.
struct Padding : AxisList {
  Padding() = default;
  /// The same number at both ends: `1` or `{0, 2}`.
  using AxisList::AxisList;
  Padding(const AxisList& both_ends) : AxisList(both_ends) {}
  /// The numbers before and after, for each axis: `{{1, 2}, {0, 1}}`.
  Padding(std::initializer_list<std::pair<std::int64_t, std::int64_t>> ends);
  /// "valid" is none. "same" is just enough for ⌈length / stride⌉ results, with any odd element
  /// after the axis.
  Padding(const char* name);

  using AxisList::operator==;
  /// It is a template so that a plain list is compared as a list.
  bool operator==(const std::same_as<Padding> auto& other) const {
    return AxisList::operator==(other) && after == other.after && is_same == other.is_same;
  }

  AxisList after = {};   ///< empty if it is the same as before
  bool is_same = false;  ///< whether the numbers are left to follow from the shapes
};

/// Options of a convolution. Each list has a number for each spatial axis, or one for all. New
/// fields are only ever added at the end.
struct ConvOptions {
  detail::NameTheFields _ = {};
  /// The step between adjacent windows.
  AxisList stride = 1;
  /// What is added round the input. A transposed convolution cuts that much off its result.
  Padding padding = 0;
  /// The distance between adjacent taps of the kernel.
  AxisList dilation = 1;
  /// Whether a layer creates a bias. The functions ignore this and use their argument.
  bool bias = true;
  /// The inputs and the outputs are cut into this many groups, which do not mix. With one input in
  /// each, the convolution is depthwise.
  std::int64_t groups = 1;
  /// How much longer a transposed convolution's result is than the shortest that fits. It has to be
  /// below the stride or the dilation.
  AxisList output_padding = 0;
  /// What the padding holds, if not zeros. A transposed convolution takes none.
  std::optional<Border> padding_mode = {};
};

/// Convolves x of shape [batch, inputs, length].
Expr conv1d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias = std::nullopt,
            const ConvOptions& options = {});
/// Convolves x of shape [batch, inputs, height, width].
Expr conv2d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias = std::nullopt,
            const ConvOptions& options = {});
/// Convolves x of shape [batch, inputs, depth, height, width].
Expr conv3d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias = std::nullopt,
            const ConvOptions& options = {});

/// The adjoint of `conv1d`, which is the gradient of its input. Each element of x adds a copy of
/// the kernel to the result, `stride` further on than the last.
Expr conv_transpose1d(const Expr& x, const Expr& weight,
                      const std::optional<Expr>& bias = std::nullopt,
                      const ConvOptions& options = {});
/// The adjoint of `conv2d`.
Expr conv_transpose2d(const Expr& x, const Expr& weight,
                      const std::optional<Expr>& bias = std::nullopt,
                      const ConvOptions& options = {});
/// The adjoint of `conv3d`.
Expr conv_transpose3d(const Expr& x, const Expr& weight,
                      const std::optional<Expr>& bias = std::nullopt,
                      const ConvOptions& options = {});

/// The fields of every convolution layer.
struct ConvParameters {
  Variable weight;               ///< as the layer's function takes it
  std::optional<Variable> bias;  ///< [outputs]
  ConvOptions options;           ///< as given to the constructor
};

/// `conv1d` with a weight and a bias of its own.
struct Conv1d : ConvParameters {
  /// Creates the weight and the bias in `module`, for a kernel of this length.
  Conv1d(const Module& module, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
         const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv1d(x, weight, bias, options); }
};

/// `conv2d` with a weight and a bias of its own.
struct Conv2d : ConvParameters {
  /// `kernel` has a size for each spatial axis, or one for all.
  Conv2d(const Module& module, std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
         const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv2d(x, weight, bias, options); }
};

/// `conv3d` with a weight and a bias of its own.
struct Conv3d : ConvParameters {
  /// `kernel` has a size for each spatial axis, or one for all.
  Conv3d(const Module& module, std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
         const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv3d(x, weight, bias, options); }
};

/// `conv_transpose1d` with a weight and a bias of its own.
struct ConvTranspose1d : ConvParameters {
  /// Creates the weight and the bias in `module`, for a kernel of this length.
  ConvTranspose1d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                  std::int64_t kernel, const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv_transpose1d(x, weight, bias, options); }
};

/// `conv_transpose2d` with a weight and a bias of its own.
struct ConvTranspose2d : ConvParameters {
  /// `kernel` has a size for each spatial axis, or one for all.
  ConvTranspose2d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                  const Shape& kernel, const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv_transpose2d(x, weight, bias, options); }
};

/// `conv_transpose3d` with a weight and a bias of its own.
struct ConvTranspose3d : ConvParameters {
  /// `kernel` has a size for each spatial axis, or one for all.
  ConvTranspose3d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                  const Shape& kernel, const ConvOptions& options = {});

  /// Applies the layer to x.
  Expr operator()(const Expr& x) const { return conv_transpose3d(x, weight, bias, options); }
};

}  // namespace muricea::nn
#pragma GCC visibility pop
