#include "muricea/ops/support/batching.h"

#include <utility>

#include "muricea/ops/elementwise.h"
#include "muricea/ops/support/axes.h"
#include "muricea/ops/support/signature.h"

namespace muricea {

void Batch::replace(const Expr& item, const Expr& replacement) {
  items.push_back(item);
  replacements.push_back(replacement);
}

Shape Batch::shape_for(const Shape& item) const {
  if (item.rank() == kMaxRank) return {size, item.count()};
  Shape shape = {size};
  for (const std::int64_t length : item) shape.push_back(length);
  return shape;
}

Expr Batch::mapped(const Expr& x, const Shape& item) const {
  if (x.shape() != item) return x;
  return broadcast_to(item.rank() == kMaxRank ? reshape(x, {item.count()}) : x, shape_for(item));
}

Expr Batch::while_running(const Expr& running, const Expr& stopped) const {
  if (Node::is_absent(is_running)) return running;
  return where(expand_dims(is_running, axis_range(1, running.shape().rank())), running, stopped);
}

bool Batching::maps_only_the_first() const {
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (is_mapped(i)) return false;
  }
  return true;
}

Expr Batching::indices(std::size_t i) const {
  const Node& given = Node::of(operands[i]);
  const Expr& compact = given.is<op::Broadcast>() ? given.operands[0] : operands[i];
  return is_mapped(i) ? batch.while_running(compact, false) : compact;
}

Exprs Batching::through(Op op) const {
  Exprs all;
  all.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) all.push_back(mapped(i));
  return results_of(apply_op(std::move(op), all, TensorType{result.dtype(), shape()}));
}

Exprs Batching::through_joined_rows(Op op) const {
  if (!maps_only_the_first()) return {};
  Exprs all = operands;
  all[0] = joined_items(all[0], 0);
  return {parted_items(apply_op(std::move(op), all), 0, batch.size)};
}

Expr joined_items(const Expr& x, int axis) {
  Shape shape = sub_shape(x.shape(), 1, x.shape().rank());
  shape[axis] *= x.shape()[0];
  return reshape(with_axis_moved(x, 0, axis), shape);
}

Expr parted_items(const Expr& x, int axis, std::int64_t count) {
  Shape shape;
  for (int i = 0; i < x.shape().rank(); ++i) {
    if (i == axis) shape.push_back(count);
    shape.push_back(i == axis ? x.shape()[i] / count : x.shape()[i]);
  }
  return with_axis_moved(reshape(x, shape), axis, 0);
}

}  // namespace muricea
