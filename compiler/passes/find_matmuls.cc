#include "muricea/compiler/passes/find_matmuls.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"

namespace muricea {
namespace {

// If a side is shorter, too few loads are saved to make up for the fusion that is lost.
constexpr std::int64_t kShortestSide = 8;
constexpr std::int64_t kFewestTerms = 1 << 18;

// The axes of the product, by their part in the matmul.
struct MatmulAxes {
  Axes batch;
  Axes rows;
  Axes summed;
  Axes columns;
};

const Expr& before_broadcast(const Expr& x) {
  const Expr* base = &x;
  while (Node::of(*base).is<op::Broadcast>() || is_alias(Node::of(*base)))
    base = Node::of(*base).operands.data();
  return *base;
}

std::optional<MatmulAxes> matmul_axes(const Node& sum, const Shape& a, const Shape& b) {
  MatmulAxes axes;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (std::max(a[axis], b[axis]) != sum.operand(0).shape[axis]) return std::nullopt;
    if (sum.as<op::Reduce>()->axes[axis]) {
      if (a[axis] != b[axis]) return std::nullopt;
      axes.summed.push_back(axis);
    } else {
      (a[axis] == b[axis] ? axes.batch : a[axis] > 1 ? axes.rows : axes.columns).push_back(axis);
    }
  }
  return axes;
}

std::int64_t count_along(const Shape& shape, const Axes& axes) {
  std::int64_t count = 1;
  for (const std::int64_t axis : axes) count *= shape[static_cast<int>(axis)];
  return count;
}

Axes joined(std::initializer_list<Axes> lists) {
  Axes all;
  for (const Axes& list : lists) {
    for (const std::int64_t axis : list) all.push_back(axis);
  }
  return all;
}

// Arranges x as [batch, rows, columns]. It has size 1 along the `unused` axes.
Expr as_matrices(const Expr& x, const Axes& batch, const Axes& rows, const Axes& columns,
                 const Axes& unused) {
  const Shape& shape = x.shape();
  return reshape(
      transpose(x, joined({batch, rows, columns, unused})),
      {count_along(shape, batch), count_along(shape, rows), count_along(shape, columns)});
}

// The inverse of `as_matrices`, for a result of this shape whose axes now lie in `order`.
Expr in_original_order(const Expr& matrices, const Shape& shape, const Axes& order) {
  Shape moved;
  Axes back = order;
  for (int i = 0; i < order.rank(); ++i) {
    moved.push_back(shape[static_cast<int>(order[i])]);
    back[static_cast<int>(order[i])] = i;
  }
  return transpose(reshape(matrices, moved), back);
}

std::optional<Expr> as_matmul(const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || reduce->reducer != Reducer::sum || is_exact(node.dtype))
    return std::nullopt;
  const Node& product = through_aliases(node.operand(0));
  if (!product.is(Opcode::multiply) || product.shape.count() < kFewestTerms) return std::nullopt;
  const Expr& a = before_broadcast(product.operands[0]);
  const Expr& b = before_broadcast(product.operands[1]);
  const std::optional<MatmulAxes> axes = matmul_axes(node, a.shape(), b.shape());
  if (!axes) return std::nullopt;
  const auto& [batch, rows, summed, columns] = *axes;
  const Shape shape = {count_along(product.shape, batch), count_along(product.shape, rows),
                       count_along(product.shape, columns)};
  if (std::min({shape[1], shape[2], count_along(product.shape, summed)}) < kShortestSide)
    return std::nullopt;
  const Exprs operands = {as_matrices(a, batch, rows, summed, columns),
                          as_matrices(b, batch, summed, columns, rows)};
  return in_original_order(Node{op::Matmul{}, node.dtype, shape, operands}.into_expr(), node.shape,
                           joined({batch, rows, columns, summed}));
}

}  // namespace

std::vector<Expr> find_matmuls(std::span<const Expr> roots) {
  return rewrite(roots, [](const Expr& x, const Node& /*original*/) {
    const Node& node = Node::of(x);
    const std::optional<Expr> matmul = as_matmul(node);
    if (!matmul) return x;
    return node.name.empty() ? *matmul : named(*matmul, node.name);
  });
}

}  // namespace muricea
