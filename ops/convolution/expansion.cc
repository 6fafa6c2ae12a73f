#include "muricea/ops/convolution/expansion.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/product_gradients.h"
#include "muricea/ops/formulas/shifts.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/products.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pushforward.h"

namespace muricea {
namespace {

// Lists of sizes or of axes, one after another.
template <class List>
List chained(std::initializer_list<List> parts) {
  List all;
  for (const List& part : parts) {
    for (const std::int64_t item : part) all.push_back(item);
  }
  return all;
}

class ConvolutionExpansion {
 public:
  ConvolutionExpansion(const op::Convolution& record, const Exprs& operands)
      : record_(record),
        given_(record.named(operands)),
        shapes_(record.shapes(operands)),
        axes_(record.axes(shapes_)),
        spatial_(record.extent.rank()),
        places_(sub_shape(shapes_.y, 2, 2 + spatial_)),
        kernel_(sub_shape(shapes_.w, 2, 2 + spatial_)),
        dtype_(operands[0].dtype()),
        sums_dtype_(is_half(dtype_) ? f32 : dtype_) {}

  Expr result() const {
    const Shape shape = ConvolutionTensors(shapes_)[record_.gives];
    if (std::min({shapes_.x.count(), shapes_.w.count(), shapes_.y.count()}) == 0)
      return zeros(shape, sums_dtype_);
    // Sums of integers are i64, and have to wrap again.
    return reshape(convert(sums(), sums_dtype_), shape);
  }

 private:
  Expr sums() const {
    const bool is_depthwise = shapes_.w[1] == 1 && (groups() > 1 || outputs() == 1);
    if (record_.gives == ConvolutionTensor::output)
      return is_depthwise ? depthwise_output() : matmul_output();
    if (record_.gives == ConvolutionTensor::weight)
      return is_depthwise ? depthwise_weight() : matmul_weight();
    if (!is_depthwise) return folded_input();
    const Expr each = is_stencil() ? stencil_input() : depthwise_input();
    return sum(reshape(each, {batch(), groups(), outputs() / groups(), -1}), 2);
  }

  std::int64_t batch() const { return shapes_.x[0]; }
  std::int64_t channels() const { return shapes_.x[1]; }
  std::int64_t outputs() const { return shapes_.w[0]; }
  std::int64_t groups() const { return record_.groups; }
  /// The number of products in each element of the output.
  std::int64_t terms() const { return shapes_.w[1] * kernel_.count(); }
  Scalar zero() const { return Scalar(0).cast(dtype_); }
  /// The compiler folds this cast into a matmul, so it comes after all that would copy x.
  Expr wide(const Expr& x) const { return convert(x, sums_dtype_); }
  /// The `spatial_` axes from `first` on.
  Axes spatial_axes(int first) const { return axis_range(first, first + spatial_); }

  // A matmul for each image needs no transposes, but makes a weight gradient for each image too.
  // When the filters are larger than one image's patches, all images are the rows of one matrix.
  bool has_patches_in_rows() const {
    return places_.count() < outputs() && groups() == 1 && spatial_ < kMostWindowAxes;
  }

  // [batch · places, terms] in rows, and otherwise [batch, groups, terms, places].
  Expr patches() const {
    if (has_patches_in_rows()) {
      const auto order = chained<Axes>({{0}, spatial_axes(2), {1}, spatial_axes(2 + spatial_)});
      return reshape(transpose(unfold(given_.x, axes_, zero()), order), {-1, terms()});
    }
    // Joining two axes leaves room for one that cuts a volume's patches into tiles.
    const Expr planes =
        reshape(given_.x, chained<Shape>({{-1}, sub_shape(shapes_.x, 2, 2 + spatial_)}));
    const auto order = chained<Axes>({{0}, spatial_axes(1 + spatial_), spatial_axes(1)});
    return reshape(transpose(unfold(planes, axes_, zero()), order),
                   {batch(), groups(), terms(), places_.count()});
  }

  // [outputs, terms] in rows, and otherwise [groups, outputs of each, terms].
  Expr filters() const {
    return reshape(
        given_.w, has_patches_in_rows() ? Shape{outputs(), terms()} : Shape{groups(), -1, terms()});
  }

  // [batch · places, outputs] in rows, and otherwise [batch, groups, outputs of each, places].
  Expr output_matrices() const {
    if (!has_patches_in_rows()) return reshape(given_.y, {batch(), groups(), -1, places_.count()});
    return reshape(swapaxes(reshape(given_.y, {batch(), outputs(), -1}), 1, 2), {-1, outputs()});
  }

  Expr matmul_output() const {
    if (!has_patches_in_rows()) return matmul(wide(filters()), wide(patches()));
    const Expr rows = matmul(wide(patches()), transpose(wide(filters())));
    return swapaxes(reshape(rows, {batch(), -1, outputs()}), 1, 2);
  }

  Expr matmul_weight() const {
    const Expr y = output_matrices();
    Expr x = patches();
    if (record_.is_guarded) x = finite_where_unused(x, any(y, has_patches_in_rows() ? 1 : 2, true));
    if (has_patches_in_rows()) return matmul(transpose(wide(y)), wide(x));
    return sum(matmul(wide(y), swapaxes(wide(x), 2, 3)), 0);
  }

  // The gradient of the patches, summed over the windows that hold each element. A convolution of y
  // with the flipped filters would also multiply zeros around y, by weights that may be infinite.
  Expr folded_input() const {
    const Expr y = wide(output_matrices());
    if (has_patches_in_rows()) {
      const Expr rows = reshape(matmul(y, wide(filters())),
                                chained<Shape>({{batch()}, places_, {channels()}, kernel_}));
      return fold(moveaxis(rows, 1 + spatial_, 1), axes_);
    }
    const Expr columns = reshape(matmul(swapaxes(wide(filters()), 1, 2), y),
                                 chained<Shape>({{-1}, kernel_, places_}));
    return fold(moveaxis(columns, spatial_axes(1), spatial_axes(1 + spatial_)), axes_);
  }

  // The input, with each channel repeated for each of its outputs.
  Expr channel_for_each_output() const {
    const Expr planes = reshape(given_.x, {batch(), channels(), 1, -1});
    Shape shape = shapes_.x;
    shape[1] = outputs();
    return reshape(tile(planes, {outputs() / groups(), 1}), shape);
  }

  bool is_stencil() const {
    // Larger ones would take several kernels, or a halo that is too wide for one.
    constexpr std::int64_t kMostTaps = 49;
    constexpr std::int64_t kWidestSpan = 9;
    return kernel_.count() <= kMostTaps && std::ranges::all_of(axes_, [](const WindowAxis& axis) {
             return axis.stride == 1 && axis.count == axis.length && axis.span() <= kWidestSpan;
           });
  }

  // A volume's windows have too many axes to be cut into tiles, so each plane of its kernel is
  // taken by itself.
  std::int64_t kernel_parts() const { return spatial_ == kMostWindowAxes ? kernel_[0] : 1; }

  // Where the axes of some windows lie. The last two are the first of `spatial_` axes each.
  struct WindowOrder {
    int item;
    int output;
    int places;
    int taps;
  };

  // The windows of each plane along these axes, for that part of the kernel.
  Expr windows_of(const Expr& planes, const std::vector<WindowAxis>& axes, std::int64_t part,
                  WindowOrder order) const {
    std::vector<IndexMap> coordinates(shapes_.x.size());
    auto shape = chained<Shape>({shapes_.y, kernel_});
    coordinates[0].strides[order.item] = coordinates[1].strides[order.output] = 1;
    shape[order.item] = planes.shape()[0];
    shape[order.output] = planes.shape()[1];
    for (int i = 0; i < spatial_; ++i) {
      coordinates[2 + i].offset = (i == 0 ? part * axes[i].dilation : 0) - axes[i].before;
      coordinates[2 + i].strides[order.places + i] = axes[i].stride;
      coordinates[2 + i].strides[order.taps + i] = axes[i].dilation;
      shape[order.places + i] = axes[i].count;
      shape[order.taps + i] = kernel_[i];
    }
    shape[order.taps] /= kernel_parts();
    return window_at(planes, std::move(coordinates), Scalar(0).cast(planes.dtype()), shape);
  }

  // Sums each output's windows times its taps. If `marks` is given, only the terms count at which
  // its own windows are true.
  Expr weighted_windows(const Expr& planes, const std::vector<WindowAxis>& axes,
                        const std::optional<Expr>& marks) const {
    const WindowOrder order = {0, 1, 2, 2 + spatial_};
    const Exprs taps = split(squeeze(wide(given_.w), 1), kernel_parts(), 1);
    Expr total;
    for (std::int64_t part = 0; part < kernel_parts(); ++part) {
      Expr products =
          wide(windows_of(planes, axes, part, order)) * expand_dims(taps[part], spatial_axes(1));
      if (marks) products = where(windows_of(*marks, axes, part, order), products, 0);
      total = sum_of_terms(total, sum(products, spatial_axes(2 + spatial_)));
    }
    return total;
  }

  Expr depthwise_output() const {
    return is_stencil() ? stencil_output()
                        : weighted_windows(channel_for_each_output(), axes_, std::nullopt);
  }

  // Each output's share of the input's gradient. The windows run backwards over y, which has zeros
  // in a stride's gaps. Those zeros and the padding are no terms.
  Expr depthwise_input() const {
    Expr y = given_.y;
    Expr marks = ones(chained<Shape>({{1, 1}, places_}), boolean);
    std::vector<WindowAxis> backwards;
    backwards.reserve(axes_.size());
    for (int i = 0; i < spatial_; ++i) {
      const WindowAxis& axis = axes_[i];
      const std::int64_t spread = (axis.count - 1) * axis.stride + 1;
      if (spread > axis.count) {
        for (Expr* each : {&y, &marks}) *each = unslice(*each, 2 + i, 0, axis.stride, spread);
      }
      backwards.push_back({spread, axis.length, axis.size, 1, -axis.dilation, -axis.before});
    }
    return weighted_windows(y, backwards, marks);
  }

  // One tap of each output, in a shape that broadcasts against y.
  Expr tap(const Expr& taps, std::int64_t k) const {
    return expand_dims(slice(taps, 1, k, k + 1), axis_range(2, 1 + spatial_));
  }
  Expr shifted_by(const Expr& x, int axis, std::int64_t offset) const {
    return shifted(x, {2 + axis, offset, Edge::constant, zero().cast(sums_dtype_)});
  }

  // The same as a stencil, which multiplies before it shifts, and so shifts in no terms but zeros.
  Expr stencil_input() const {
    const Expr taps = reshape(wide(given_.w), {outputs(), -1});
    const Expr y = wide(given_.y);
    Exprs terms;
    terms.reserve(kernel_.count());
    for (std::int64_t k = 0; k < kernel_.count(); ++k) terms.push_back(y * tap(taps, k));
    for (int i = spatial_ - 1; i >= 0; --i) {
      const WindowAxis& axis = axes_[i];
      Exprs rows(terms.size() / axis.size);
      for (std::int64_t k = 0; k < std::ssize(terms); ++k) {
        Expr& row = rows[k / axis.size];
        row =
            sum_of_terms(row, shifted_by(terms[k], i, axis.before - k % axis.size * axis.dilation));
      }
      terms = std::move(rows);
    }
    return terms[0];
  }

  Expr stencil_output() const {
    // Shifting one axis at a time lets the taps of a row share that row's shift.
    Exprs neighbours = {wide(channel_for_each_output())};
    for (int i = 0; i < spatial_; ++i) {
      for (const Expr& row : std::exchange(neighbours, {})) {
        for (std::int64_t k = 0; k < axes_[i].size; ++k)
          neighbours.push_back(shifted_by(row, i, k * axes_[i].dilation - axes_[i].before));
      }
    }
    const Expr taps = reshape(wide(given_.w), {outputs(), -1});
    Expr total;
    for (std::int64_t k = 0; k < kernel_.count(); ++k)
      total = sum_of_terms(total, neighbours[k] * tap(taps, k));
    return total;
  }

  // The terms are [outputs, kernel…, batch, places…], so that each weight is the sum of a row.
  // Unlike a transpose, a window in that order is no node that the output could share, and store.
  Expr depthwise_weight() const {
    const int items = 1 + spatial_;
    Exprs parts;
    parts.reserve(kernel_parts());
    for (std::int64_t part = 0; part < kernel_parts(); ++part) {
      const Expr x =
          wide(windows_of(channel_for_each_output(), axes_, part, {items, 0, items + 1, 1}));
      const Expr y =
          broadcast_to(expand_dims(swapaxes(wide(given_.y), 0, 1), spatial_axes(1)), x.shape());
      const Expr products = record_.is_guarded ? where(equal(y, 0), 0, x * y) : x * y;
      parts.push_back(sum(products, axis_range(items, items + 1 + spatial_)));
    }
    return concat(parts, 1);
  }

  const op::Convolution& record_;
  ConvolutionTensors<Expr> given_;
  ConvolutionTensors<Shape> shapes_;
  std::vector<WindowAxis> axes_;
  int spatial_;
  Shape places_;
  Shape kernel_;
  DType dtype_;
  DType sums_dtype_;
};

}  // namespace

Expr expand_convolution(const op::Convolution& record, const Exprs& operands) {
  return ConvolutionExpansion(record, operands).result();
}

}  // namespace muricea
