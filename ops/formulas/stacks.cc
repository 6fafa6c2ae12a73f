#include "muricea/ops/formulas/stacks.h"

#include "muricea/graph/loop.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/windows.h"

namespace muricea {

Expr to_stack(const Expr& rows) {
  const Shape row = sub_shape(rows.shape(), 1, rows.shape().rank());
  return with_row_length(reshape(rows, {rows.shape()[0], row.count()}),
                         stack_type({rows.dtype(), row}, 1).shape[1]);
}

Expr from_stack(const Expr& stack, const Shape& row) {
  Shape shape = {stack.shape()[0]};
  for (const std::int64_t size : row) shape.push_back(size);
  return reshape(with_row_length(stack, row.count()), shape);
}

Expr with_row_length(const Expr& stack, std::int64_t length) {
  const std::int64_t missing = length - stack.shape()[1];
  if (missing == 0) return stack;
  return missing > 0 ? pad(stack, {{0, 0}, {0, missing}}) : slice(stack, 1, 0, length);
}

}  // namespace muricea
