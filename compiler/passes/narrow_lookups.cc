#include "muricea/compiler/passes/narrow_lookups.h"

#include <optional>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"

namespace muricea {
namespace {

Expr view_as(Op view, const Expr& x, const Shape& shape) {
  return x.shape() == shape ? x : Node{std::move(view), x.dtype(), shape, {x}}.into_expr();
}

// A gather of whole rows, from [1, rows, width] by indices [1, count, 1], as `take` makes it. The
// values that the table is computed from may have other shapes. Each holds the same rows in the
// same order if its first axis is a multiple of their number.
class RowLookup {
 public:
  static std::optional<RowLookup> of(const Node& node) {
    // Short rows would cost a cache line for each operand.
    constexpr std::int64_t kLeastWidth = 32;
    constexpr std::int64_t kLeastSaving = 4;
    const auto* gather = node.as<op::Gather>();
    if (gather == nullptr || gather->axis != 1 || node.shape.rank() != 3 || node.shape[0] != 1 ||
        node.shape.count() == 0 || !node.operand(1).is<op::Broadcast>()) {
      return std::nullopt;
    }
    const Shape& table = node.operand(0).shape;
    const Shape& indices = node.operand(1).operand(0).shape;
    const bool takes_few_rows = indices == Shape{1, node.shape[1], 1} && table[2] >= kLeastWidth &&
                                table[1] >= kLeastSaving * node.shape[1];
    return takes_few_rows ? std::optional(RowLookup(node)) : std::nullopt;
  }

  /// Returns nothing unless the table is a short formula of values that are given.
  std::optional<Expr> narrowed() const {
    constexpr int kMostNodes = 64;
    int visited = 0;
    const auto is_leaf = [&](const Node& node) {
      return ++visited > kMostNodes || !passes_rows_on(node);
    };
    NodeMap<Expr> narrow;
    bool computes = false;
    bool checks_indices = false;
    const std::vector<Expr> nodes = topological_order({gather_->operands.data(), 1}, is_leaf);
    if (visited > kMostNodes) return std::nullopt;
    for (const Expr& x : nodes) {
      const Node& node = Node::of(x);
      Expr rows;
      if (passes_rows_on(node)) {
        Exprs operands;
        operands.reserve(node.operands.size());
        for (const Expr& operand : node.operands) operands.push_back(narrow[Node::of(operand)]);
        rows = Node{node.op, node.dtype, narrow_shape(node), std::move(operands)}.into_expr();
        computes = computes || is_pointwise(node);
      } else if (node.is<op::Broadcast>()) {
        rows = view_as(op::Broadcast{}, node.operands[0], narrow_shape(node));
      } else if (through_reshapes(node).is_given()) {
        rows = taken_from(x);
        checks_indices = true;
      } else {
        return std::nullopt;
      }
      narrow[node] = rows;
    }
    if (!computes || !checks_indices) return std::nullopt;
    return narrow[gather_->operand(0)];
  }

 private:
  explicit RowLookup(const Node& gather)
      : gather_(&gather), rows_(gather.operand(0).shape[1]), count_(gather.shape[1]) {}

  bool is_table(const Node& node) const { return &node == &gather_->operand(0); }

  // Whether each row of the node comes from the same row of its operands.
  bool passes_rows_on(const Node& node) const {
    if (is_pointwise(node)) return !is_table(node);
    if (node.is<op::Broadcast>()) return !is_table(node) && node.operand(0).shape[0] > 1;
    if (!node.is<op::Reshape>()) return false;
    const Shape& before = node.operand(0).shape;
    return !before.empty() && before[0] % rows_ == 0;
  }

  Shape narrow_shape(const Node& node) const {
    if (is_table(node)) return gather_->shape;
    Shape shape = node.shape;
    shape[0] = shape[0] / rows_ * count_;
    return shape;
  }

  Expr taken_from(const Expr& x) const {
    const std::int64_t width = x.shape().count() / rows_;
    const Shape shape = {1, count_, width};
    Node taken{gather_->op,
               x.dtype(),
               shape,
               {view_as(op::Reshape{}, x, {1, rows_, width}),
                view_as(op::Broadcast{}, gather_->operand(1).operands[0], shape)}};
    return view_as(op::Reshape{}, std::move(taken).into_expr(), narrow_shape(Node::of(x)));
  }

  const Node* gather_;
  std::int64_t rows_;
  std::int64_t count_;
};

}  // namespace

std::vector<Expr> narrow_lookups(std::span<const Expr> roots) {
  const auto replace = [](const Expr& x, const Node& /*original*/) {
    const std::optional<RowLookup> lookup = RowLookup::of(Node::of(x));
    return lookup ? lookup->narrowed().value_or(x) : x;
  };
  return rewrite(roots, replace, has_none_of<op::Gather>);
}

}  // namespace muricea
