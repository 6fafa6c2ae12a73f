#include "muricea/nn/spatial/convolution.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "muricea/nn/support.h"
#include "muricea/ops/convolution/record.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/promotion.h"

namespace muricea::nn {
namespace {

enum class Direction : std::uint8_t { forward, transposed };

void check_operands(const Call& call, int spatial, Direction direction, const Shape& x,
                    const Shape& weight, std::int64_t groups) {
  constexpr std::array kExtents = {"length", "height, width", "depth, height, width"};
  const bool is_forward = direction == Direction::forward;
  if (x.rank() != 2 + spatial)
    call.refuse<ShapeError>("the input is not [batch, channels, {}]", kExtents[spatial - 1]);
  if (weight.rank() != 2 + spatial) {
    call.refuse<ShapeError>("the weight is not [{}, {}]",
                            is_forward ? "outputs, inputs" : "inputs, outputs",
                            kExtents[spatial - 1]);
  }
  if (groups < 1 || weight[0] % groups != 0 || weight[1] > kMaxElements / groups) {
    call.refuse<ShapeError>("the weight's {} {} do not divide into {} groups", weight[0],
                            is_forward ? "outputs" : "inputs", groups);
  }
  if (const std::int64_t taken = is_forward ? weight[1] * groups : weight[0]; x[1] != taken) {
    call.refuse<ShapeError>("the input has {} channels, and the weight takes {}{}", x[1], taken,
                            groups > 1 ? format(" in {} groups", groups) : "");
  }
}

WindowSettings settings_for(const Call& call, const Shape& x, const Shape& kernel,
                            const ConvOptions& options) {
  const Padding& padding = options.padding;
  WindowSettings settings = {options.stride, options.dilation, {}, {}};
  const int spatial = kernel.rank();
  // One pair could also be read as a height and a width.
  if (!padding.after.empty() && padding.after.rank() != spatial)
    call.refuse<ShapeError>("the padding needs a pair for each of the {} axes", spatial);
  for (int i = 0; i < spatial; ++i) {
    const auto setting = [&](std::string_view name, const AxisList& list, std::int64_t least) {
      return window_setting(call, name, list, i, spatial, least);
    };
    if (!padding.is_same) {
      settings.before.push_back(setting("padding", padding, 0));
      settings.after.push_back(padding.after.empty() ? settings.before[i]
                                                     : setting("padding", padding.after, 0));
      continue;
    }
    const std::int64_t stride = setting("stride", options.stride, 1);
    const std::int64_t reach =
        (setting("size", kernel, 1) - 1) * setting("dilation", options.dilation, 1);
    const std::int64_t last_start = (ceil_divide(x[2 + i], stride) - 1) * stride;
    const std::int64_t total = std::max<std::int64_t>(last_start + reach + 1 - x[2 + i], 0);
    settings.before.push_back(total / 2);
    settings.after.push_back(total - total / 2);
  }
  return settings;
}

Expr forward_sums(const Call& call, Expr x, const Expr& weight, const ConvOptions& options) {
  if (std::ranges::count(options.output_padding, 0) != options.output_padding.rank())
    call.refuse<Error>("output_padding is only for a transposed convolution");
  const Shape kernel = sub_shape(weight.shape(), 2, weight.shape().rank());
  WindowSettings settings = settings_for(call, x.shape(), kernel, options);
  if (options.padding_mode) {
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
    for (int i = 0; i < kernel.rank(); ++i) widths[2 + i] = {settings.before[i], settings.after[i]};
    x = pad(x, widths, *options.padding_mode);
    settings.before = settings.after = 0;
  }
  return convolve(ConvolutionTensor::output, {.x = x, .w = weight},
                  window_axes(call, x.shape(), kernel, settings), options.groups);
}

Expr transposed_sums(const Call& call, const Expr& x, const Expr& weight,
                     const ConvOptions& options) {
  if (options.padding.is_same || options.padding_mode)
    call.refuse<Error>("it takes neither the padding \"same\" nor a padding_mode");
  const Shape kernel = sub_shape(weight.shape(), 2, weight.shape().rank());
  const WindowSettings settings = settings_for(call, x.shape(), kernel, options);
  const int spatial = kernel.rank();
  std::vector<WindowAxis> axes;
  axes.reserve(kernel.size());
  for (int i = 0; i < spatial; ++i) {
    WindowAxis axis = {
        .length = 0,
        .count = x.shape()[2 + i],
        .size = window_setting(call, "size", kernel, i, spatial, 1),
        .stride = window_setting(call, "stride", options.stride, i, spatial, 1),
        .dilation = window_setting(call, "dilation", options.dilation, i, spatial, 1),
        .before = settings.before[i]};
    const std::int64_t extra =
        window_setting(call, "output_padding", options.output_padding, i, spatial, 0);
    if (extra >= std::max(axis.stride, axis.dilation)) {
      call.refuse<ShapeError>("the output_padding {} is below neither the stride nor the dilation",
                              options.output_padding);
    }
    if (axis.count == 0 || axis.count > kMaxElements / axis.stride)
      call.refuse<ShapeError>("axis {} is empty, or grows beyond any memory", 2 + i);
    axis.length =
        (axis.count - 1) * axis.stride + axis.span() + extra - axis.before - settings.after[i];
    if (axis.length < 1) call.refuse<ShapeError>("the padding leaves nothing of axis {}", 2 + i);
    axes.push_back(axis);
  }
  return convolve(ConvolutionTensor::input, {.w = weight, .y = x}, axes, options.groups);
}

// The sums of a 16-bit convolution are f32, so it is rounded once, with its bias.
Expr convolution(int spatial, Direction direction, const Expr& x, const Expr& weight,
                 const std::optional<Expr>& bias, const ConvOptions& options) {
  const bool is_forward = direction == Direction::forward;
  const std::string name = format("conv{}{}d", is_forward ? "" : "_transpose", spatial);
  Exprs given = {x, weight};
  if (bias) given.push_back(*bias);
  const Call call(name, given);
  check_operands(call, spatial, direction, x.shape(), weight.shape(), options.groups);
  require_bias(call, bias, is_forward ? weight.shape()[0] : weight.shape()[1] * options.groups);
  call.require_arithmetic(Domain::complex);

  const Exprs operands = as_they_meet(call, given);
  const DType factors = common_dtype(std::span(operands).first(2));
  const Expr left = promote_to(call, operands[0], factors);
  const Expr right = promote_to(call, operands[1], factors);
  const Expr sums = is_forward ? forward_sums(call, left, right, options)
                               : transposed_sums(call, left, right, options);
  return convert(bias ? sums + along_channels(operands[2], 2 + spatial) : sums,
                 common_dtype(operands));
}

ConvParameters conv_parameters(int spatial, Direction direction, const Module& module,
                               std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
                               const ConvOptions& options) {
  const bool is_forward = direction == Direction::forward;
  const std::string layer = format("Conv{}{}d", is_forward ? "" : "Transpose", spatial);
  const std::int64_t groups = positive_size(layer, "groups", options.groups);
  if (positive_size(layer, "outputs", outputs) % groups != 0 ||
      positive_size(layer, "inputs", inputs) % groups != 0) {
    fail<ShapeError>("{}: {} inputs and {} outputs do not divide into {} groups", layer, inputs,
                     outputs, groups);
  }
  Shape shape = is_forward ? Shape{outputs, inputs / groups} : Shape{inputs, outputs / groups};
  for (const std::int64_t size : window_size(layer, kernel, spatial)) shape.push_back(size);
  check_shape(layer, shape);
  const std::int64_t fan_in = shape.count() / shape[0];
  return {default_parameter(module, "weight", shape, fan_in),
          default_bias(module, options.bias, outputs, fan_in), options};
}

}  // namespace

Padding::Padding(std::initializer_list<std::pair<std::int64_t, std::int64_t>> ends) {
  for (const auto& [first, last] : ends) {
    push_back(first);
    after.push_back(last);
  }
}

Padding::Padding(const char* name) : AxisList(0) {
  const std::string_view text = name != nullptr ? name : "";
  is_same = text == "same";
  if (!is_same && text != "valid")
    fail<Error>("Padding: \"{}\" is neither \"same\" nor \"valid\"", printable(text));
}

Expr conv1d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
            const ConvOptions& options) {
  return convolution(1, Direction::forward, x, weight, bias, options);
}

Expr conv2d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
            const ConvOptions& options) {
  return convolution(2, Direction::forward, x, weight, bias, options);
}

Expr conv3d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
            const ConvOptions& options) {
  return convolution(3, Direction::forward, x, weight, bias, options);
}

Expr conv_transpose1d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
                      const ConvOptions& options) {
  return convolution(1, Direction::transposed, x, weight, bias, options);
}

Expr conv_transpose2d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
                      const ConvOptions& options) {
  return convolution(2, Direction::transposed, x, weight, bias, options);
}

Expr conv_transpose3d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
                      const ConvOptions& options) {
  return convolution(3, Direction::transposed, x, weight, bias, options);
}

Conv1d::Conv1d(const Module& module, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
               const ConvOptions& options)
    : ConvParameters(
          conv_parameters(1, Direction::forward, module, inputs, outputs, kernel, options)) {}

Conv2d::Conv2d(const Module& module, std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
               const ConvOptions& options)
    : ConvParameters(
          conv_parameters(2, Direction::forward, module, inputs, outputs, kernel, options)) {}

Conv3d::Conv3d(const Module& module, std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
               const ConvOptions& options)
    : ConvParameters(
          conv_parameters(3, Direction::forward, module, inputs, outputs, kernel, options)) {}

ConvTranspose1d::ConvTranspose1d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                                 std::int64_t kernel, const ConvOptions& options)
    : ConvParameters(
          conv_parameters(1, Direction::transposed, module, inputs, outputs, kernel, options)) {}

ConvTranspose2d::ConvTranspose2d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                                 const Shape& kernel, const ConvOptions& options)
    : ConvParameters(
          conv_parameters(2, Direction::transposed, module, inputs, outputs, kernel, options)) {}

ConvTranspose3d::ConvTranspose3d(const Module& module, std::int64_t inputs, std::int64_t outputs,
                                 const Shape& kernel, const ConvOptions& options)
    : ConvParameters(
          conv_parameters(3, Direction::transposed, module, inputs, outputs, kernel, options)) {}

}  // namespace muricea::nn
