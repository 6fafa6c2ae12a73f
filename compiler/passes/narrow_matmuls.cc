#include "muricea/compiler/passes/narrow_matmuls.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// The chain of views from a node down to its base, the first node that is not a view. A named view
// also ends the chain, so that it is preserved.
struct ViewChain {
  explicit ViewChain(const Node& top) : base(&top) {
    for (; base->is_view() && base->name.empty(); base = &base->operand(0)) views.push_back(base);
  }

  /// Applies the same views to x, which must have the base's shape.
  Expr over(Expr x) const {
    for (const Node* view : std::views::reverse(views)) {
      x = Node{view->op->for_dtype(x.dtype()), x.dtype(), view->shape, {x}}.into_expr();
    }
    return x;
  }

  const Node* base;
  std::vector<const Node*> views;
};

// Whether the node widens a dtype that tensor cores multiply, to the dtype of their sums.
bool widens_an_operand(const Node& node) {
  if (!node.is<op::Cast>()) return false;
  const DType from = node.operand(0).dtype;
  return widens_half(node) || (node.dtype == i32 && (from == i8 || from == u8));
}

std::optional<Expr> with_narrow_operands(const Node& node) {
  if (!node.is<op::Matmul>()) return std::nullopt;
  const ViewChain a(node.operand(0));
  const ViewChain b(node.operand(1));
  if (!widens_an_operand(*a.base) || !widens_an_operand(*b.base) ||
      a.base->operand(0).dtype != b.base->operand(0).dtype) {
    return std::nullopt;
  }
  Node narrow = node;
  narrow.operands = {a.over(a.base->operands[0]), b.over(b.base->operands[0])};
  return std::move(narrow).into_expr();
}

bool rounds_a_wide_matmul(const Node& node, const ViewChain& chain) {
  const Node& matmul = *chain.base;
  return matmul.is<op::Matmul>() && matmul.name.empty() && matmul.dtype == f32 &&
         matmul.operand(0).dtype == node.dtype;
}

// Folds casts to 16 bits into the matmuls that feed them. A matmul whose f32 result has another
// user is left alone, since it would have to be computed twice.
std::vector<Expr> with_narrow_results(std::span<const Expr> roots) {
  NodeMap<int> users;
  for (const Expr& root : roots) ++users[Node::of(root)];
  for_each_node(roots, {}, [&users](const Expr& x) {
    for (const Expr& operand : Node::of(x).operands) ++users[Node::of(operand)];
  });
  return rewrite(roots, [&users](const Expr& x, const Node& original) {
    if (!original.is<op::Cast>() || !is_half(original.dtype) || !original.name.empty()) return x;
    const ViewChain old(original.operand(0));
    const auto is_shared = [&users](const Node* node) { return users[*node] > 1; };
    if (!rounds_a_wide_matmul(original, old) || is_shared(old.base) ||
        std::ranges::any_of(old.views, is_shared)) {
      return x;
    }
    const ViewChain chain(Node::of(x).operand(0));
    Node matmul = *chain.base;
    matmul.dtype = original.dtype;
    return chain.over(std::move(matmul).into_expr());
  });
}

}  // namespace

std::vector<Expr> narrow_matmuls(std::span<const Expr> roots, Precision precision) {
  bool found = false;
  const std::vector<Expr> narrowed = rewrite(
      roots,
      [&found, precision](const Expr& x, const Node&) {
        if (precision == Precision::ieee && x.dtype() == f32) return x;
        const std::optional<Expr> narrow = with_narrow_operands(Node::of(x));
        found = found || narrow;
        return narrow.value_or(x);
      },
      has_none_of<op::Matmul>);
  return found ? with_narrow_results(narrowed) : narrowed;
}

}  // namespace muricea
