#include "muricea/ops/convolution/record.h"

#include <algorithm>
#include <optional>

#include "muricea/ops/convolution/expansion.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/product_gradients.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/batching.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Whether `other` has to be kept from spoiling the gradient of `own` where the result's gradient is
// 0. The rule is that of a matmul.
bool needs_guard(const Pullback& pullback, const Expr& other, const Expr& own) {
  const Gradient& received = pullback.gradients[0];
  return received.hides && may_be_data(other, own, pullback) &&
         (received.masked != Masked::nothing || may_be_infinite(other, own, pullback));
}

// For each channel of x or y, whether it has any element but 0.
Expr is_live_channel(const Expr& g) {
  Axes others = axis_range(1, g.shape().rank());
  others[0] = 0;
  return any(g, others);
}

// Zeroes what is not finite in the filters that meet only zeros of the gradient. That is y's if
// `is_of_output`, and otherwise x's.
Expr with_idle_filters_cleared(const Expr& w, const Expr& g, bool is_of_output,
                               std::int64_t groups) {
  const Shape live = is_of_output ? Shape{groups, -1, 1, 1} : Shape{groups, 1, -1, 1};
  const Expr by_group = reshape(w, {groups, w.shape()[0] / groups, w.shape()[1], -1});
  return reshape(finite_where_unused(by_group, reshape(is_live_channel(g), live)), w.shape());
}

// Zeroes what is not finite in y, where its window of x's gradient g holds only zeros.
Expr with_idle_places_cleared(const Expr& y, const Expr& g, const std::vector<WindowAxis>& axes,
                              std::int64_t groups) {
  const auto by_group = [groups](const Expr& each) {
    Shape shape = each.shape();
    shape[0] *= groups;
    shape[1] /= groups;
    return reshape(each, shape);
  };
  const Expr windows = unfold(any(by_group(g), 1), axes, Scalar(0).cast(boolean));
  const Expr is_used = any(windows, axis_range(-static_cast<int>(axes.size()), 0));
  return reshape(finite_where_unused(by_group(y), expand_dims(is_used, 1)), y.shape());
}

// The axis along which each tensor takes in the items of a batch. If one tensor is shared, the
// items join the axis that only the other two have. Otherwise they become further groups.
ConvolutionTensors<int> axes_for_items(std::optional<ConvolutionTensor> shared) {
  if (shared == ConvolutionTensor::weight) return {.x = 0, .y = 0};
  if (shared == ConvolutionTensor::output) return {.x = 1, .w = 1};
  return {.x = 1, .w = 0, .y = 1};
}

}  // namespace

std::string_view name_of(ConvolutionTensor tensor) {
  return ConvolutionTensors<std::string_view>{"input", "weight", "output"}[tensor];
}

std::string op::ConvolutionFields::label() const {
  if (gives == ConvolutionTensor::input) return format("conv_transpose{}d", extent.rank());
  return format("conv{}d{}", extent.rank(),
                gives == ConvolutionTensor::weight ? " weight gradient" : "");
}

std::array<ConvolutionTensor, 2> op::ConvolutionFields::takes() const {
  using enum ConvolutionTensor;
  return {gives == input ? weight : input, gives == output ? weight : output};
}

ConvolutionTensors<Expr> op::ConvolutionFields::named(std::span<const Expr> operands) const {
  ConvolutionTensors<Expr> tensors;
  for (const std::size_t i : {0, 1}) tensors[takes()[i]] = operands[i];
  return tensors;
}

ConvolutionTensors<Shape> op::Convolution::shapes(std::span<const Expr> operands) const {
  ConvolutionTensors<Shape> all;
  for (const std::size_t i : {0, 1}) all[takes()[i]] = operands[i].shape();
  switch (gives) {
    case ConvolutionTensor::input: all.x = {all.y[0], all.w[1] * groups}; break;
    case ConvolutionTensor::weight: all.w = {all.y[1], all.x[1] / groups}; break;
    case ConvolutionTensor::output: all.y = {all.x[0], all.w[0]}; break;
  }
  for (const std::int64_t size : extent) all[gives].push_back(size);
  return all;
}

std::vector<WindowAxis> op::Convolution::axes(const ConvolutionTensors<Shape>& shapes) const {
  std::vector<WindowAxis> all;
  all.reserve(extent.size());
  for (int i = 0; i < extent.rank(); ++i) {
    all.push_back(
        {shapes.x[2 + i], shapes.y[2 + i], shapes.w[2 + i], stride[i], dilation[i], before[i]});
  }
  return all;
}

TensorType op::Convolution::types(const Signature& in) const {
  in.require_operands(2);
  in.require_arithmetic(Domain::complex);
  const DType dtype = in[0].dtype();
  if (in[1].dtype() != dtype) in.refuse<TypeError>("it takes one dtype");
  const int spatial = extent.rank();
  const std::initializer_list<int> ranks = {stride.rank(), dilation.rank(), before.rank(),
                                            in[0].shape().rank() - 2, in[1].shape().rank() - 2};
  if (spatial < 1 || spatial > kMostWindowAxes || std::ranges::count(ranks, spatial) != 5)
    in.refuse<ShapeError>("it takes one to three spatial axes, and a setting for each");
  if (groups < 1 || (gives == ConvolutionTensor::input && in[0].shape()[1] > kMaxElements / groups))
    in.refuse<ShapeError>("there cannot be {} groups", groups);
  if (is_guarded && (gives != ConvolutionTensor::weight || is_exact(dtype)))
    in.refuse<Error>("only the gradient of a weight has a guard");

  ConvolutionTensors<Shape> all = shapes(in.operands());
  in.require_shape(all[gives]);
  if (all.x[0] != all.y[0] || all.w[0] != all.y[1] || all.w[0] % groups != 0 ||
      all.x[1] % groups != 0 || all.x[1] / groups != all.w[1]) {
    in.refuse<ShapeError>("the items or the channels do not fit each other in {} groups", groups);
  }
  Shape windows = {all.x[0], std::max(all.x[1], all.y[1])};
  for (const WindowAxis& axis : axes(all)) {
    if (!axis.is_valid() || axis.span() > kLargestWindowSetting)
      in.refuse<ShapeError>("the settings do not give these windows");
    windows.push_back(axis.count);
    windows.push_back(axis.size);
  }
  in.require_shape(windows);
  return {is_half(dtype) ? f32 : dtype, all[gives]};
}

Exprs op::Convolution::expand(const Exprs& operands) const {
  return {expand_convolution(*this, operands)};
}

Exprs op::Convolution::vjp(const Pullback& pullback) const {
  const Exprs& operands = pullback.node().operands;
  const DType dtype = operands[0].dtype();
  const Expr g = convert(pullback.gradient(), gradient_dtype(dtype));
  const std::optional<Expr> scale =
      dtype == f16 ? std::optional(f16_gradient_scale(g)) : std::nullopt;

  const std::vector<WindowAxis> along = axes(shapes(operands));
  Exprs passed;
  passed.reserve(operands.size());
  for (const std::size_t i : {0, 1}) {
    const ConvolutionTensor own = takes()[i];
    const ConvolutionTensor other = takes()[1 - i];
    ConvolutionTensors<Expr> tensors;
    tensors[gives] = scale ? cast(g * *scale, f16) : g;
    tensors[other] = adjoint(operands[1 - i]);
    const bool guards = gives != ConvolutionTensor::weight && operands[1 - i].shape().count() > 0 &&
                        needs_guard(pullback, operands[1 - i], operands[i]);
    if (guards && other == ConvolutionTensor::weight)
      tensors.w = with_idle_filters_cleared(tensors.w, g, own == ConvolutionTensor::input, groups);
    if (guards && other == ConvolutionTensor::output)
      tensors.y = with_idle_places_cleared(tensors.y, g, along, groups);
    const Expr sums =
        convolve(own, tensors, along, groups, guards && other == ConvolutionTensor::input);
    passed.push_back(scale ? sums * reciprocal(*scale) : convert(sums, dtype));
  }
  return passed;
}

Exprs op::Convolution::jvp(const Pushforward& pushforward) const {
  const DType dtype = gradient_dtype(pushforward.operand().dtype());
  Expr total;
  for (const std::size_t i : {0, 1}) {
    if (!pushforward.has_tangent(i)) continue;
    Exprs operands = pushforward.node().operands;
    operands[i] = pushforward.tangent(i);
    for (Expr& x : operands) x = convert(x, dtype);
    total = sum_of_terms(total, apply_op(*this, operands));
  }
  return {total};
}

Exprs op::Convolution::vmap(const Batching& batching) const {
  // Only the matmuls of the expansion can make zeros cancel NaNs.
  if (batching.batch.guarded_matmuls != nullptr) return {};
  std::optional<ConvolutionTensor> shared;
  for (const std::size_t i : {0, 1}) {
    // Items that joined the channels would mix with the groups, and would weaken a guard.
    const bool may_join = takes()[i] == ConvolutionTensor::weight || (groups == 1 && !is_guarded);
    if (!batching.is_mapped(i) && may_join) shared = takes()[i];
  }
  ConvolutionTensors<int> along = axes_for_items(shared);
  Exprs operands = batching.operands;
  for (const std::size_t i : {0, 1}) {
    if (takes()[i] != shared) operands[i] = joined_items(batching.mapped(i), along[takes()[i]]);
  }
  Convolution joined = *this;
  if (!shared) joined.groups *= batching.batch.size;
  return {parted_items(apply_op(joined, operands), along[gives], batching.batch.size)};
}

bool op::Convolution::masks(const Node& node) const {
  return !std::ranges::all_of(axes(shapes(node.operands)), &WindowAxis::reads_every_element);
}

Expr convolve(ConvolutionTensor gives, ConvolutionTensors<Expr> tensors,
              const std::vector<WindowAxis>& axes, std::int64_t groups, bool is_guarded) {
  op::Convolution record = {{.gives = gives, .groups = groups, .is_guarded = is_guarded}};
  for (const WindowAxis& given : axes) {
    const WindowAxis axis = given.simplified();
    record.extent.push_back(
        ConvolutionTensors<std::int64_t>{axis.length, axis.size, axis.count}[gives]);
    record.stride.push_back(axis.stride);
    record.dilation.push_back(axis.dilation);
    record.before.push_back(axis.before);
  }
  return apply_op(record, {tensors[record.takes()[0]], tensors[record.takes()[1]]});
}

}  // namespace muricea
