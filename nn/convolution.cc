#include "muricea/nn/convolution.h"

#include "muricea/nn/support.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/products.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/named_by_caller.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"

namespace muricea::nn {
namespace {

void check_convolution(const Call& call, int spatial, const Shape& x, const Shape& weight,
                       const std::optional<Expr>& bias) {
  const char* extent = spatial == 1 ? "length" : "height, width";
  if (x.rank() != 2 + spatial) {
    call.refuse<ShapeError>("the input is not [batch, channels, {}]", extent);
  }
  if (weight.rank() != 2 + spatial) {
    call.refuse<ShapeError>("the weight is not [outputs, inputs, {}]", extent);
  }
  if (x[1] != weight[1]) {
    call.refuse<ShapeError>("the input has {} channels, and the weight takes {}", x[1], weight[1]);
  }
  require_bias(call, bias, weight[0]);
}

// The matmul of an im2col convolution. It maps patches [batch, channels, places…, kernel…] and
// filters [outputs, terms] to [batch, outputs, places].
Expr apply_filters(const Expr& patches, const Expr& filters, int spatial) {
  const std::int64_t batch = patches.shape()[0];
  const std::int64_t places = sub_shape(patches.shape(), 2, 2 + spatial).count();
  const std::int64_t terms = filters.shape()[1];
  // One matmul per image needs no transpose of the result, but its VJP makes a filter gradient per
  // image. That costs too much when the filters are larger than one image's patches.
  if (places >= filters.shape()[0]) {
    const Axes order = spatial == 1 ? Axes{0, 1, 3, 2} : Axes{0, 1, 4, 5, 2, 3};
    return matmul(filters, reshape(transpose(patches, order), {batch, terms, places}));
  }
  const Axes order = spatial == 1 ? Axes{0, 2, 1, 3} : Axes{0, 2, 3, 1, 4, 5};
  const Expr rows = reshape(transpose(patches, order), {batch, places, terms});
  return transpose(matmul(rows, transpose(filters)), {0, 2, 1});
}

std::int64_t filter_terms(const Shape& weight) {
  return sub_shape(weight, 1, weight.rank()).count();
}

// The operands are x, the weight and perhaps a bias.
struct Convolution {
  int spatial;
  AxisList stride;
  AxisList padding;
  AxisList dilation;

  static constexpr std::string_view kName = "convolution";
  static constexpr Traits kTraits = {.form = Form::composite};
  static constexpr std::tuple kFields = {
      Field{"spatial", &Convolution::spatial}, Field{"stride", &Convolution::stride},
      Field{"padding", &Convolution::padding}, Field{"dilation", &Convolution::dilation}};
  std::string label() const { return format("conv{}d", spatial); }

  static std::optional<Expr> bias_among(std::span<const Expr> operands) {
    return operands.size() == 3 ? std::optional(operands[2]) : std::nullopt;
  }
  static Shape kernel_of(const Expr& weight) {
    return sub_shape(weight.shape(), 2, weight.shape().rank());
  }
  Sliding sliding() const { return {.stride = stride, .padding = padding, .dilation = dilation}; }

  Shape result_shape(const Shape& patches, const Expr& weight) const {
    Shape shape = sub_shape(patches, 0, 2 + spatial);
    shape[1] = weight.shape()[0];
    return shape;
  }

  TensorType types(const Signature& in) const {
    in.require_operands(2, 3);
    if (spatial != 1 && spatial != 2) in.refuse<ShapeError>("it has one or two spatial axes");
    const std::optional<Expr> bias = bias_among(in.operands());
    check_convolution(in, spatial, in[0].shape(), in[1].shape(), bias);
    const Shape patches = windows_shape(in, in[0].shape(), kernel_of(in[1]), sliding());
    in.require_arithmetic(Domain::complex);
    return {common_dtype(in.operands()), result_shape(patches, in[1])};
  }

  Exprs expand(const Exprs& operands) const {
    const Expr& weight = operands[1];
    const std::optional<Expr> bias = bias_among(operands);
    const Expr patches = windows(operands[0], kernel_of(weight), sliding());
    const Expr filters = reshape(weight, {weight.shape()[0], filter_terms(weight.shape())});
    const Shape shape = result_shape(patches.shape(), weight);
    if (const auto half = half_layer_dtype(operands[0], weight, bias)) {
      const Expr sums =
          reshape(apply_filters(cast(patches, f32), cast(filters, f32), spatial), shape);
      return {cast(sums + along_channels(bias.value(), shape.rank()), *half)};
    }
    const Expr y = reshape(apply_filters(patches, filters, spatial), shape);
    return {bias ? y + along_channels(*bias, shape.rank()) : y};
  }

  Exprs vmap(const Batching& batching) const { return batching.through_joined_rows(*this); }
};

Expr convolve(int spatial, const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
              const ConvOptions& options) {
  const Convolution op{spatial, options.stride, options.padding, options.dilation};
  Exprs operands = {x, weight};
  if (bias) operands.push_back(*bias);
  return apply_op(op, as_they_meet(Call(op.label(), operands), operands));
}

Variable make_filters(std::string_view layer, const Module& module, std::int64_t inputs,
                      std::int64_t outputs, const Shape& kernel) {
  Shape shape = {positive_size(layer, "outputs", outputs), positive_size(layer, "inputs", inputs)};
  for (const std::int64_t size : kernel) shape.push_back(size);
  check_shape(layer, shape);
  return default_parameter(module, "weight", shape, filter_terms(shape));
}

}  // namespace

Expr conv1d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
            const ConvOptions& options) {
  return convolve(1, x, weight, bias, options);
}

Expr conv2d(const Expr& x, const Expr& weight, const std::optional<Expr>& bias,
            const ConvOptions& options) {
  return convolve(2, x, weight, bias, options);
}

Conv1d::Conv1d(const Module& module, std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
               const ConvOptions& options)
    : weight(make_filters("Conv1d", module, inputs, outputs, window_size("Conv1d", kernel, 1))),
      bias(default_bias(module, options.bias, outputs, filter_terms(weight.shape()))),
      options(options) {}

Conv2d::Conv2d(const Module& module, std::int64_t inputs, std::int64_t outputs, const Shape& kernel,
               const ConvOptions& options)
    : weight(make_filters("Conv2d", module, inputs, outputs, window_size("Conv2d", kernel, 2))),
      bias(default_bias(module, options.bias, outputs, filter_terms(weight.shape()))),
      options(options) {}

}  // namespace muricea::nn
