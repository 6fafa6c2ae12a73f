#include "muricea/compiler/weights/separate_weights.h"

#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "muricea/compiler/fusion/thin_weights.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/weights/row_formula.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/vm/ir/thin_matmul.h"
#include "muricea/vm/ir/unpacked_weights.h"

namespace muricea {
namespace {

// The way from a matmul down to the formula of its weights.
struct WeightsPath {
  /// The weights' position among the operands.
  int operand;
  /// Casts, reshapes and transposes, the outermost first.
  std::vector<const Node*> above;
  /// The node beneath those: the formula, or a contiguous slice of it that begins at `offset`.
  const Node* part;
  Expr formula;
  std::int64_t offset;
};

std::optional<WeightsPath> path_to_weights(const Node& matmul) {
  if (!matmul.is<op::Matmul>()) return std::nullopt;
  const Matmul lowered = matmul_of(matmul, Precision::full);
  const std::optional<ThinView> view = as_thin(lowered);
  if (!view && !may_unpack_weights(lowered)) return std::nullopt;
  const int operand = view ? view->weights : 1;
  std::vector<const Node*> above;
  Expr x = matmul.operands[operand];
  for (const Node* node = &Node::of(x);
       node->is<op::Cast>() || node->is<op::Reshape>() || node->is<op::Transpose>();
       node = &Node::of(x)) {
    above.push_back(node);
    x = node->operands[0];
  }
  const Node& part = Node::of(x);
  const auto [formula, map] = through_views(part.shape, {&part, IndexMap::dense(part.shape)});
  if (part.shape.count() < kFewestThinWeights || !map.is_contiguous(part.shape) ||
      !unpacks_integers(*formula))
    return std::nullopt;
  // With more rows a GPU stores the weights, so copies of a whole formula would only add work.
  if (!view && part.shape.count() == formula->shape.count()) return std::nullopt;
  while (&Node::of(x) != formula) x = Node::of(x).operands[0];
  return WeightsPath{operand, std::move(above), &part, x, map.offset};
}

std::optional<Expr> own_weights(const WeightsPath& path) {
  const std::int64_t all = path.formula.shape().count();
  const std::int64_t count = path.part->shape.count();
  const std::int64_t width = std::gcd(std::gcd(all, count), path.offset);
  const auto pick = [&](const Expr& array) {
    if (count == all) return array;
    return slice(reshape(array, {all / width, -1}), 0, path.offset / width,
                 (path.offset + count) / width);
  };
  const auto rows = formula_of_rows(path.formula, {all / width, count / width, pick});
  if (!rows) return std::nullopt;
  Expr x = view_as(op::Reshape{}, *rows, path.part->shape);
  for (const Node* node : std::views::reverse(path.above)) {
    if (node->is<op::Cast>()) x = Node{node->op, node->dtype, x.shape(), {x}}.into_expr();
  }
  for (const Node* node : std::views::reverse(path.above)) {
    if (!node->is<op::Cast>()) x = Node{node->op, x.dtype(), node->shape, {x}}.into_expr();
  }
  return x;
}

}  // namespace

std::vector<Expr> separate_weights(std::span<const Expr> roots) {
  // If a backend cannot take the formula into its matmuls, each copy is computed and stored.
  constexpr int kMostCopies = 16;
  NodeMap<int> copies;
  for_each_node(roots, has_none_of<op::Matmul>, [&copies](const Expr& x) {
    if (const auto path = path_to_weights(Node::of(x))) ++copies[Node::of(path->formula)];
  });
  const auto replace = [&copies](const Expr& x, const Node& original) {
    // The copies were counted before any formula was rewritten.
    const std::optional<WeightsPath> counted = path_to_weights(original);
    if (!counted || copies[Node::of(counted->formula)] > kMostCopies) return x;
    const std::optional<WeightsPath> path = path_to_weights(Node::of(x));
    if (!path) return x;
    const std::optional<Expr> weights = own_weights(*path);
    if (!weights) return x;
    Exprs operands = Node::of(x).operands;
    operands[path->operand] = *weights;
    return with_operands(Node::of(x), std::move(operands));
  };
  return rewrite(roots, replace, has_none_of<op::Matmul>);
}

}  // namespace muricea
