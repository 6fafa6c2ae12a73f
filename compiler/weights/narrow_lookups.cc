#include "muricea/compiler/weights/narrow_lookups.h"

#include <optional>

#include "muricea/compiler/weights/row_formula.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

// Whether it gathers a few whole rows, from [1, rows, width] by indices [1, count, 1], as `take`
// makes it.
bool takes_few_rows(const Node& node) {
  // Short rows would cost a cache line for each operand.
  constexpr std::int64_t kLeastWidth = 32;
  constexpr std::int64_t kLeastSaving = 4;
  const auto* gather = node.as<op::Gather>();
  if (gather == nullptr || gather->axis != 1 || node.shape.rank() != 3 || node.shape[0] != 1 ||
      node.shape.count() == 0 || !node.operand(0).is<op::Reshape>() ||
      !node.operand(1).is<op::Broadcast>()) {
    return false;
  }
  const Shape& table = node.operand(0).shape;
  return node.operand(1).operand(0).shape == Shape{1, node.shape[1], 1} &&
         table[2] >= kLeastWidth && table[1] >= kLeastSaving * node.shape[1];
}

std::optional<Expr> narrowed_lookup(const Node& gather) {
  const std::int64_t rows = gather.operand(0).shape[1];
  const auto pick = [&](const Expr& array) {
    const Shape shape = {1, gather.shape[1], array.shape().count() / rows};
    return Node{gather.op,
                array.dtype(),
                shape,
                {view_as(op::Reshape{}, array, {1, rows, shape[2]}),
                 view_as(op::Broadcast{}, gather.operand(1).operands[0], shape)}}
        .into_expr();
  };
  const auto found = formula_of_rows(gather.operand(0).operands[0], {rows, gather.shape[1], pick});
  return found ? std::optional(view_as(op::Reshape{}, *found, gather.shape)) : std::nullopt;
}

}  // namespace

std::vector<Expr> narrow_lookups(std::span<const Expr> roots) {
  const auto replace = [](const Expr& x, const Node& /*original*/) {
    return takes_few_rows(Node::of(x)) ? narrowed_lookup(Node::of(x)).value_or(x) : x;
  };
  return rewrite(roots, replace, has_none_of<op::Gather>);
}

}  // namespace muricea
