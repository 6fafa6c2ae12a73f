#include "muricea/compiler/weights/row_formula.h"

#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

bool holds_rows(const Shape& shape, std::int64_t rows) {
  return !shape.empty() && shape[0] % rows == 0;
}

// Whether each row of the node comes from the same row of its operands.
bool passes_rows_on(const Node& node, std::int64_t rows) {
  if (node.is<op::Broadcast>()) return node.operand(0).shape[0] > 1;
  return is_pointwise(node) || (node.is<op::Reshape>() && holds_rows(node.operand(0).shape, rows));
}

}  // namespace

Expr view_as(Op view, const Expr& x, const Shape& shape) {
  return x.shape() == shape ? x : Node{std::move(view), x.dtype(), shape, {x}}.into_expr();
}

std::optional<Expr> formula_of_rows(const Expr& formula, const RowChoice& choice) {
  constexpr int kMostNodes = 64;
  if (!holds_rows(formula.shape(), choice.rows)) return std::nullopt;
  int visited = 0;
  const auto is_leaf = [&](const Node& node) {
    return ++visited > kMostNodes || !passes_rows_on(node, choice.rows);
  };
  const std::vector<Expr> nodes = topological_order({&formula, 1}, is_leaf);
  if (visited > kMostNodes) return std::nullopt;

  NodeMap<Expr> narrow;
  bool computes = false;
  bool picks = false;
  for (const Expr& x : nodes) {
    const Node& node = Node::of(x);
    Shape shape = node.shape;
    shape[0] = shape[0] / choice.rows * choice.chosen;
    Expr rows;
    if (passes_rows_on(node, choice.rows)) {
      Exprs operands;
      operands.reserve(node.operands.size());
      for (const Expr& operand : node.operands) operands.push_back(narrow[Node::of(operand)]);
      rows = Node{node.op, node.dtype, shape, std::move(operands)}.into_expr();
      computes = computes || is_pointwise(node);
    } else if (node.is<op::Broadcast>()) {
      rows = view_as(op::Broadcast{}, node.operands[0], shape);
    } else if (through_reshapes(node).is_given()) {
      rows = view_as(op::Reshape{}, choice.pick(x), shape);
      picks = true;
    } else {
      return std::nullopt;
    }
    narrow[node] = rows;
  }
  return computes && picks ? std::optional(narrow[Node::of(formula)]) : std::nullopt;
}

}  // namespace muricea
