#include "muricea/ops/scans.h"

#include <utility>

#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Running sums along an axis.
struct CumulativeSum {
  int axis;

  static constexpr std::string_view kName = "cumsum";
  static constexpr Traits kTraits = {.form = Form::kernel, .selects = false};
  static constexpr std::tuple kFields = {Field{"axis", &CumulativeSum::axis}};

  TensorType types(const Signature& in) const {
    in.require_operands(1);
    in.require_axis(axis);
    const DType dtype = in[0].dtype();
    if (dtype != (is_exact(dtype) ? i64 : compute_dtype(dtype)))
      in.refuse<TypeError>("it does not sum in {}", dtype);
    return in.type(0);
  }

  Exprs vjp(const Pullback& pullback) const {
    return {flipped(cumsum(flipped(pullback.gradient(), axis), axis), axis)};
  }

  int line_axis(const Node& /*node*/) const { return axis; }
};

}  // namespace

Expr cumsum(const Expr& x, int axis) {
  const Call call("cumsum", x);
  call.require_arithmetic(Domain::complex);
  axis = call.axis(axis, x.shape().rank());
  const DType dtype = is_exact(x.dtype()) && x.dtype() != u64 ? i64 : x.dtype();
  const Expr wide = convert(x, compute_dtype(dtype));
  return convert(apply_op(CumulativeSum{axis}, {wide}), dtype);
}

Expr cumsum(const Expr& x) { return cumsum(reshape(x, {x.shape().count()}), 0); }

}  // namespace muricea
