// Diagonals and triangles of the last two axes.
#include <algorithm>
#include <utility>
#include <vector>

#include "muricea/graph/precise.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/formulas/annotations.h"
#include "muricea/ops/formulas/window_adjoints.h"
#include "muricea/ops/reductions.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/checks.h"

namespace muricea {
namespace {

void require_matrices(const Call& call, const Expr& x) {
  if (x.shape().rank() < 2) call.refuse<ShapeError>("it needs at least two axes");
}

// The number of the diagonal that each element of the shape's matrices lies on.
Expr diagonal_numbers(const Shape& shape) {
  const DType dtype = std::max(shape[-2], shape[-1]) <= INT32_MAX ? i32 : i64;
  return arange(shape[-1], dtype) - expand_dims(arange(shape[-2], dtype), 1);
}

// The zero is `false`, since the number 0 would make booleans i64.
Expr kept_where(const Expr& mask, const Expr& x) { return where(mask, x, false); }

// A diagonal's first element, and its length.
struct Diagonal {
  Diagonal(const Shape& shape, std::int64_t k)
      : row(-std::clamp<std::int64_t>(k, -shape[-2], 0)),
        column(std::clamp<std::int64_t>(k, 0, shape[-1])),
        length(std::min(shape[-2] - row, shape[-1] - column)) {}

  std::int64_t row;
  std::int64_t column;
  std::int64_t length;
};

// Reads a diagonal as a view, which needs x to have no particular layout.
Expr diagonal_view(const Expr& x, const Diagonal& along) {
  const int last = x.shape().rank() - 2;
  std::vector<IndexMap> coordinates(x.shape().size());
  for (int axis = 0; axis < x.shape().rank(); ++axis)
    coordinates[axis].strides[std::min(axis, last)] = 1;
  coordinates[last].offset = along.row;
  coordinates[last + 1].offset = along.column;
  Shape shape = batch_of(x);
  shape.push_back(along.length);
  return window_at(x, std::move(coordinates), Scalar(0).cast(x.dtype()), shape);
}

// The gradient of a view like that would be a scatter. So it is taken from the sums of the masked
// columns, whose gradient is elementwise and fuses.
Expr diagonal_of(const Call& call, const Expr& x, std::int64_t k) {
  require_matrices(call, x);
  const Diagonal along(x.shape(), k);
  return in_both_precisions(x, [&](const Expr& each) {
    Expr view = diagonal_view(each, along);
    if (is_exact(each.dtype())) return view;
    const Expr sums = sum(kept_where(equal(diagonal_numbers(x.shape()), k), each), -2);
    return refined(slice(sums, -1, along.column, along.column + along.length), view);
  });
}

}  // namespace

Expr tril(const Expr& x, std::int64_t k) {
  require_matrices(Call("tril", x), x);
  return kept_where(diagonal_numbers(x.shape()) <= k, x);
}

Expr triu(const Expr& x, std::int64_t k) {
  require_matrices(Call("triu", x), x);
  return kept_where(diagonal_numbers(x.shape()) >= k, x);
}

Expr diagonal(const Expr& x, std::int64_t k) { return diagonal_of(Call("diagonal", x), x, k); }

Expr trace(const Expr& x, std::int64_t k) { return sum(diagonal_of(Call("trace", x), x, k), -1); }

Expr diag(const Expr& x, std::int64_t k) {
  const Call call("diag", x);
  if (x.shape().rank() == 2) return diagonal_of(call, x, k);
  if (x.shape().rank() != 1) call.refuse<ShapeError>("it takes a vector or a matrix");
  if (k < -kMaxElements || k > kMaxElements)
    call.refuse<ShapeError>("diagonal {} is beyond any memory", k);
  const std::int64_t size = x.shape()[0] + std::abs(k);
  const Shape shape = {size, size};
  call.require_shape(shape);
  const Diagonal along(shape, k);
  return in_both_precisions(x, [&](const Expr& each) {
    Expr matrix =
        kept_where(equal(diagonal_numbers(shape), k), unslice(each, 0, along.column, 1, size));
    if (is_exact(each.dtype()) || along.length == 0) return matrix;
    // The gradient of this form reads only the diagonal, as a strided slice.
    const Expr spaced = unslice(each, 0, along.row * size + along.column, size + 1, size * size);
    return refined(reshape(spaced, shape), matrix);
  });
}

}  // namespace muricea
