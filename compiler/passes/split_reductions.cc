#include "muricea/compiler/passes/split_reductions.h"

#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Runs of more elements than this are read well enough wherever they lie.
constexpr std::int64_t kLongestScatteredRun = 32;
// The first reduction has to shrink the data this much, to pay for storing its result.
constexpr std::int64_t kLeastShrinking = 8;
// A smaller operand stays in cache, and is not worth another launch.
constexpr std::int64_t kFewestSplitElements = 1 << 16;

Expr reduced(const Expr& x, Reducer reducer, AxisSet axes) {
  Shape shape = x.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis]) shape[axis] = 1;
  }
  return Node{op::Reduce{reducer, axes}, x.dtype(), shape, {x}}.into_expr();
}

Expr in_two_steps(const Expr& x) {
  const Node& node = Node::of(x);
  const auto* reduce = node.as<op::Reduce>();
  // A position would be lost between the steps, and a partial product might overflow.
  if (reduce == nullptr || gives_index(reduce->reducer) || reduce->reducer == Reducer::prod)
    return x;
  const Shape& shape = node.operand(0).shape;
  AxisSet last;
  std::int64_t run = 1;
  for (int axis = shape.rank() - 1; axis >= 0 && node.shape[axis] == 1; --axis) {
    last[axis] = reduce->axes[axis];
    run *= shape[axis];
  }
  if (shape.count() < kFewestSplitElements || run == 1 || run > kLongestScatteredRun ||
      shape.count() / node.shape.count() / run < kLeastShrinking) {
    return x;
  }

  // A 16-bit sum is still rounded only once.
  const bool widens = is_half(node.dtype) && reduce->reducer == Reducer::sum;
  Expr result = node.operands[0];
  if (widens) result = Node{op::Cast{}, f32, shape, {result}}.into_expr();
  result = reduced(reduced(result, reduce->reducer, reduce->axes & ~last), reduce->reducer, last);
  if (widens) result = Node{op::Cast{}, node.dtype, node.shape, {result}}.into_expr();
  return node.name.empty() ? result : named(result, node.name);
}

}  // namespace

std::vector<Expr> split_reductions(std::span<const Expr> roots) {
  return rewrite(roots, [](const Expr& x, const Node&) { return in_two_steps(x); });
}

}  // namespace muricea
