#include "muricea/ops/histograms.h"

#include <cmath>
#include <utility>

#include "muricea/graph/precise.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/bins.h"
#include "muricea/ops/formulas/scatter.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/checks.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

constexpr std::int64_t kMostBins = std::int64_t{1} << 30;

// One call's checked arguments.
class Counter {
 public:
  Counter(std::string_view name, const Expr& x, const Counting& counting)
      : operands_(counting.weights ? std::vector{x, *counting.weights} : std::vector{x}),
        call_(name, operands_) {
    call_.require_arithmetic(Domain::real);
    const Shape& shape = x.shape();
    if (call_.broadcast(shape, operands_.back().shape()) != shape) {
      call_.refuse<ShapeError>("the weights do not broadcast to the values' shape");
    }
    const AxisSet counted = counting.axes == Axes(Counting::kEveryAxis)
                                ? ~AxisSet()
                                : call_.axes(counting.axes, shape.rank());
    for (const bool is_counted : {false, true}) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (counted[axis] != is_counted) continue;
        order_.push_back(axis);
        if (!is_counted) rows_.push_back(shape[axis]);
      }
    }
    call_.require_rank(rows_.rank() + 1);
  }

  const Call& call() const { return call_; }

  void require_bins(std::int64_t bins) const {
    if (bins < 1 || bins > kMostBins) {
      call_.refuse<ShapeError>("the number of bins, {}, is not from 1 to {}", bins, kMostBins);
    }
  }

  Expr count(const Expr& indices, std::int64_t bins, bool checked) const {
    Shape shape = rows_;
    shape.push_back(bins);
    call_.require_shape(shape);
    const bool weighted = operands_.size() > 1;
    const DType dtype = !weighted || is_exact(operands_[1].dtype()) ? i64
                        : Node::of(operands_[1]).weak               ? f32
                                                                    : operands_[1].dtype();
    if (indices.shape().count() == 0) return zeros(shape, dtype);

    const op::Scatter op = {
        rows_.rank(),           Reducer::sum, checked, false, std::string(call_.name()),
        format("{} bins", bins)};
    const Expr in_order = transpose(indices, order_);
    if (!weighted) return apply_op(op, {in_order}, TensorType{i64, shape});

    const Expr& weights = operands_[1];
    const bool is_unnamed = dtype == f32 && (Node::of(weights).weak || has_precise_form(weights));
    const Expr wide = cast(weights, is_unnamed ? f64 : compute_dtype(dtype));
    const Expr sums = combined_by_index(
        op, in_order, transpose(broadcast_to(wide, indices.shape()), order_), shape);
    return reshape(is_unnamed ? unnamed_float(sums) : cast(sums, dtype), shape);
  }

 private:
  std::vector<Expr> operands_;
  Call call_;
  /// The axes that stay, and then those that are counted.
  Axes order_;
  Shape rows_;
};

// Computes equally spaced edges as NumPy's linspace does, rounded to `dtype`.
std::vector<double> even_edges(std::int64_t bins, double low, double high, DType dtype) {
  const double step = (high - low) / static_cast<double>(bins);
  std::vector<double> edges(bins + 1, high);
  for (std::int64_t i = 0; i < bins; ++i) edges[i] = static_cast<double>(i) * step + low;
  std::vector<std::byte> rounded(byte_size(dtype, bins + 1));
  cast_elements(f64, edges.data(), 1, dtype, rounded.data(), bins + 1);
  cast_elements(dtype, rounded.data(), 1, f64, edges.data(), bins + 1);
  return edges;
}

}  // namespace

Expr histogram(const Expr& x, std::int64_t bins, double low, double high,
               const Counting& counting) {
  const Counter counter("histogram", x, counting);
  const Call& call = counter.call();
  counter.require_bins(bins);
  if (!std::isfinite(high - low)) {
    call.refuse<Error>("the range [{}, {}] has no finite width", low, high);
  }
  if (low >= high) call.refuse<Error>("the range [{}, {}] is empty", low, high);

  const DType dtype = is_exact(x.dtype()) ? f64 : x.dtype() == bf16 ? f32 : x.dtype();
  const std::vector<double> edges = even_edges(bins, low, high, dtype);
  if (std::isinf(edges.front()) || std::isinf(edges.back())) {
    call.refuse<Error>("the range [{}, {}] is not finite in {}", low, high, dtype);
  }
  if (std::ranges::adjacent_find(edges, std::greater_equal()) != edges.end()) {
    call.refuse<Error>("{} cannot tell {} bins on [{}, {}] apart", dtype, bins, low, high);
  }
  return counter.count(bin_numbers(x, edges), bins, false);
}

Expr histogram(const Expr& x, const std::vector<double>& edges, const Counting& counting) {
  const Counter counter("histogram", x, counting);
  const Call& call = counter.call();
  if (edges.size() < 2) {
    call.refuse<ShapeError>("a bin needs two edges, and there are {}", edges.size());
  }
  counter.require_bins(std::ssize(edges) - 1);
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (std::isnan(edges[i])) call.refuse<Error>("edge {} is NaN", i);
    if (i > 0 && edges[i] < edges[i - 1]) {
      call.refuse<Error>("the edges are not sorted: edge {} is {}, after {}", i, edges[i],
                         edges[i - 1]);
    }
  }
  if (edges.front() == edges.back()) {
    call.refuse<Error>("the range [{}, {}] is empty", edges.front(), edges.back());
  }
  return counter.count(bin_numbers(x, edges), std::ssize(edges) - 1, false);
}

Expr bincount(const Expr& x, std::int64_t bins, const Counting& counting) {
  const Counter counter("bincount", x, counting);
  if (!is_exact(x.dtype())) {
    counter.call().refuse<TypeError>("it counts integers; for floats, use histogram");
  }
  counter.require_bins(bins);
  return counter.count(as_indices(x), bins, true);
}

}  // namespace muricea
