#include "muricea/ops/formulas/scatter.h"

#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/sorted.h"
#include "muricea/ops/indexing.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/promotion.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

// Up to this many indices per line, comparing each with every position fuses and beats sorting.
constexpr std::int64_t kMostComparedIndices = 4;

// The indices as [outer or 1, n, inner or 1].
Expr as_lines(const Expr& indices, const Shape& full, int axis) {
  const Shape given = around(indices.shape(), axis);
  Shape shape = full;
  for (int i = 0; i < shape.rank(); ++i) {
    if ((i < axis && given[0] == 1) || (i > axis && given[2] == 1)) shape[i] = 1;
  }
  return reshape(broadcast_to(indices, shape), around(shape, axis));
}

// Gathering from `arange(size)` checks each index's bounds and resolves negative indices.
Expr as_positions(op::Gather lookup, const Expr& indices, std::int64_t size) {
  lookup.axis = 1;
  return Node{
      std::move(lookup), i64, indices.shape(), {reshape(arange(size), {1, size, 1}), indices}}
      .into_expr();
}

// The operands are values [outer, n, inner], their keys [outer or 1, inner or 1, n], which are
// valid i64 positions, and the positions that sort the keys. Element [o, k, i] is the sum of the
// values [o, j, i] whose key is k.
struct SumByKeyOp {
  static constexpr std::string_view kName = "sum_by_key";
  static constexpr Traits kTraits = {.form = Form::kernel, .selects = false};
  static std::string_view label() { return "scatter_add"; }

  static TensorType types(const Signature& in) {
    in.require_operands(2, 3);
    in.require_arithmetic(Domain::complex);
    Shape shape = in[0].shape();
    const Shape& keys = in[1].shape();
    if (shape.rank() != 3 || keys.rank() != 3 || in[1].dtype() != i64 ||
        in.declared().shape[1] == 0) {
      in.refuse<ShapeError>("it takes values and i64 keys of rank 3, and at least one key");
    }
    if (keys[2] != shape[1] || in.broadcast({keys[0], keys[2], keys[1]}, shape) != shape)
      in.refuse<ShapeError>("the keys do not fit the values");
    shape[1] = in.declared().shape[1];
    return {in[0].dtype(), shape};
  }

  // The kernels trust the keys and their order, so a loaded node checks and sorts them again.
  static Expr rebuild(const Signature& in) {
    const std::int64_t size = in.declared().shape[1];
    return scatter({1, false, "sum_by_key", format("{} keys", size)}, transpose(in[1], {0, 2, 1}),
                   in[0], size);
  }

  static Exprs vjp(const Pullback& pullback) {
    const Expr keys = transpose(pullback.operand(1), {0, 2, 1});
    return {take_along_axis(pullback.gradient(), keys, 1), {}, {}};
  }
};

}  // namespace

Expr scatter(const op::Gather& gather, const Expr& indices, const Expr& values, std::int64_t size) {
  Shape shape = values.shape();
  shape[gather.axis] = size;
  if (values.shape().count() == 0) return zeros(shape, values.dtype());

  const Expr keys = as_positions(gather, as_lines(indices, values.shape(), gather.axis), size);
  const Expr wide =
      reshape(convert(values, compute_dtype(values.dtype())), around(values.shape(), gather.axis));
  const std::int64_t count = keys.shape()[1];
  Expr sums;
  if (count <= kMostComparedIndices) {
    const Expr leads_here = equal(expand_dims(keys, 2), reshape(arange(size), {size, 1}));
    sums = sum(where(leads_here, expand_dims(wide, 2), 0), 1);
  } else {
    const Expr lines = transpose(keys, {0, 2, 1});
    sums = apply_op(SumByKeyOp{}, {wide, lines, sorted_positions(lines, count, false)},
                    TensorType{wide.dtype(), around(shape, gather.axis)});
  }
  return reshape(convert(sums, values.dtype()), shape);
}

}  // namespace muricea
