// A convolution ties three tensors together: an input x [batch, channels, lengths…], a weight w
// [outputs, channels / groups, kernel…] and an output y [batch, outputs, places…]. Each group of
// channels has a group of outputs to itself. All of the following are derivatives of the sum
//
//     Σ y[n, o, p] · w[o, c, k] · x[n, c, p · stride + k · dilation - before]
//
// in which x is 0 past its edges. Its derivative by y is the convolution, by x the input's gradient
// or the transposed convolution, and by w the weight's gradient. So one record gives any of the
// three from the other two, and its own derivatives are that record again.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/ops/formulas/window_axes.h"

namespace muricea {

enum class ConvolutionTensor : std::uint8_t { input, weight, output };
std::string_view name_of(ConvolutionTensor tensor);

/// One T for each of the three tensors.
template <class T>
struct ConvolutionTensors {
  T x = {};
  T w = {};
  T y = {};

  T& operator[](ConvolutionTensor tensor) {
    return tensor == ConvolutionTensor::input ? x : tensor == ConvolutionTensor::weight ? w : y;
  }
};

namespace op {

/// What a convolution's record has, in any layout.
struct ConvolutionFields {
  ConvolutionTensor gives = ConvolutionTensor::output;
  /// The sizes of the result's spatial axes. The other lists have a number for each of those too.
  AxisList extent = {};
  AxisList stride = {};
  AxisList dilation = {};
  AxisList before = {};
  std::int64_t groups = 1;
  /// Only for the weight: where y is 0 in all outputs of a group, that group's window of x adds
  /// nothing, even if it is not finite. If depthwise, that holds for each output by itself.
  bool is_guarded = false;

  static constexpr std::tuple kFields = {
      Choice{"gives", &ConvolutionFields::gives, ConvolutionTensor::output},
      Field{"extent", &ConvolutionFields::extent},
      Field{"stride", &ConvolutionFields::stride},
      Field{"dilation", &ConvolutionFields::dilation},
      Field{"before", &ConvolutionFields::before},
      Field{"groups", &ConvolutionFields::groups},
      Field{"is_guarded", &ConvolutionFields::is_guarded}};

  std::string label() const;
  /// Which tensor each operand is.
  std::array<ConvolutionTensor, 2> takes() const;
  /// The operands by name. The tensor that it gives is absent.
  ConvolutionTensors<Expr> named(std::span<const Expr> operands) const;
};

/// The operands are the two tensors that it does not give, in the order x, w, y. They have one
/// dtype, and so has the result, except that sums of 16-bit floats are f32.
struct Convolution : ConvolutionFields {
  static constexpr std::string_view kName = "convolution";
  static constexpr Traits kTraits = {.form = Form::composite};

  TensorType types(const Signature& in) const;
  Exprs expand(const Exprs& operands) const;
  Exprs vjp(const Pullback& pullback) const;
  Exprs jvp(const Pushforward& pushforward) const;
  Exprs vmap(const Batching& batching) const;
  bool masks(const Node& node) const;

  ConvolutionTensors<Shape> shapes(std::span<const Expr> operands) const;
  std::vector<WindowAxis> axes(const ConvolutionTensors<Shape>& shapes) const;
};

}  // namespace op

/// The node that gives one of the tensors from the other two, which slide along these axes.
Expr convolve(ConvolutionTensor gives, ConvolutionTensors<Expr> tensors,
              const std::vector<WindowAxis>& axes, std::int64_t groups, bool is_guarded = false);

}  // namespace muricea
