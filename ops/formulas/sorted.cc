#include "muricea/ops/formulas/sorted.h"

#include <cmath>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// The positions that sort each line of the last axis, truncated to the node's shape.
struct ArgSort {
  bool descending;

  static constexpr std::string_view kName = "sort";
  static constexpr Traits kTraits = {.form = Form::kernel, .is_differentiable = false};
  static constexpr std::tuple kFields = {Field{"descending", &ArgSort::descending}};

  static TensorType types(const Signature& in) {
    in.require_operands(1);
    in.require_arithmetic(Domain::real);
    Shape shape = in[0].shape();
    const std::int64_t wanted = in.declared().shape[-1];
    if (shape.empty() || wanted > shape[-1])
      in.refuse<ShapeError>("its last axis has fewer than {} elements", wanted);
    if (in[0].dtype() != compute_dtype(in[0].dtype())) in.refuse<TypeError>("it is too narrow");
    shape[-1] = wanted;
    return {i64, shape};
  }

  static int line_axis(const Node& node) { return node.shape.rank() - 1; }
  static double cost(const Node& node) {
    constexpr double kOpsPerComparison = 16;
    return kOpsPerComparison * std::log2(node.shape[-1] + 1);
  }
};

}  // namespace

Expr sorted_positions(const Expr& x, std::int64_t count, bool descending) {
  Shape shape = x.shape();
  shape[-1] = count;
  const Expr keys = cast(in_signed_order(x), compute_dtype(x.dtype()));
  return apply_op(ArgSort{descending}, {keys}, TensorType{i64, shape});
}

Expr sorted_values(const Expr& x) {
  return take_along_axis(x, sorted_positions(x, x.shape()[-1], false), -1);
}

}  // namespace muricea
