#include "muricea/compiler/attention/change_writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/compiler/passes/common_subexpressions.h"
#include "muricea/compiler/passes/simplify.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/graph/unwrap.h"
#include "muricea/ops/attention/score_change.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/elementwise.h"
#include "muricea/ops/gradients.h"

namespace muricea {
namespace {

// The slope of a node, from those of its operands that depend on the scores. It is empty for an op
// whose slope may be infinite.
std::optional<Expr> finite_slope(const Expr& y, const NodeMap<Expr>& slopes) {
  const Node& node = Node::of(y);
  const Exprs& x = node.operands;
  const auto varies = [&](int i) { return slopes.find(Node::of(x[i])) != nullptr; };
  const auto slope = [&](int i) {
    return varies(i) ? *slopes.find(Node::of(x[i])) : zeros(y.shape(), y.dtype());
  };
  // The compiler would rewrite 1 - y² into a costly form that is accurate even where it is tiny.
  if (node.is(Opcode::tanh)) return (square(y) - 1) * -slope(0);
  if (node.is(Opcode::neg)) return -slope(0);
  if (node.is(Opcode::where) && !varies(0)) return where(x[0], slope(1), slope(2));
  if (x.size() != 2 || (varies(0) && varies(1))) return std::nullopt;
  const int own = varies(0) ? 0 : 1;
  if (node.is(Opcode::add)) return slope(own);
  if (node.is(Opcode::subtract)) return own == 0 ? slope(0) : -slope(1);
  if (node.is(Opcode::multiply)) return slope(own) * x[1 - own];
  if (node.is(Opcode::divide) && own == 0) return slope(0) / x[1];
  return std::nullopt;
}

// `jvp` guards each product against 0 · ∞, which takes more instructions than all the rest. Caps,
// scales, biases and masks need no guards, and their plain slopes are accurate enough for 16 bits.
Expr slope_of(const Expr& changed, const Expr& scores, bool has_16_bits) {
  const Expr unit = ones(scores.shape(), scores.dtype());
  NodeMap<Expr> slopes;
  slopes[Node::of(scores)] = unit;
  const auto varies = [&](const Expr& x) { return slopes.find(Node::of(x)) != nullptr; };
  bool is_plain = has_16_bits;
  for_each_node({&changed, 1}, {}, [&](const Expr& y) {
    if (!is_plain || std::ranges::none_of(Node::of(y).operands, varies)) return;
    const std::optional<Expr> slope = finite_slope(y, slopes);
    is_plain = slope.has_value();
    if (slope) slopes[Node::of(y)] = *slope;
  });
  return is_plain && varies(changed) ? slopes[Node::of(changed)]
                                     : jvp({changed}, {scores}, {unit})[0];
}

}  // namespace

// The change is built on parameters, so that the passes here see nothing of the rest of the graph.
Attention::Change write_change(const op::AttentionFields& fields, const AttentionOperands& operands,
                               bool needs_slope, const InputNumber& input_number) {
  const ScoreChange change(fields.change);
  const TensorType type = operands.scores_type();
  Exprs stand_ins;
  stand_ins.reserve(operands.of_change.size());
  for (const Expr& x : operands.of_change) stand_ins.push_back(parameter("", Node::of(x).type()));
  const Expr scores = parameter("", type);
  Exprs values = {change.applied_to(scores, stand_ins)};
  if (needs_slope && !change.has_unit_slope(operands.of_change))
    values.push_back(slope_of(values[0], scores, is_half(operands.q.dtype())));
  values = simplify(eliminate_common_subexpressions(without_derivatives(values)));

  // The most nodes outside the change that its kernel computes again for each score.
  constexpr int kMostTakenIn = 24;
  int taken_in = 0;
  // A float that is the same along the queries or the keys is small, and is better computed once.
  StepWriter writer(type.shape, [&](const Access& access) {
    if (access.node->serial > Node::of(scores).serial) return true;
    const bool is_large = access.map.strides[Attention::position_axis] != 0 &&
                          access.map.strides[Attention::last_axis] != 0;
    return (is_large || is_exact(access.node->operand(0).dtype)) && taken_in++ < kMostTakenIn;
  });
  writer.set_result(Node::of(scores));
  for (std::size_t i = 0; i < stand_ins.size(); ++i)
    writer.replace(Node::of(stand_ins[i]), Node::of(operands.of_change[i]));
  const int changed = writer.write(Node::of(values[0]));
  const auto slope =
      values.size() > 1 ? std::optional(writer.write(Node::of(values[1]))) : std::nullopt;
  return {std::move(writer).finish(input_number), changed, slope};
}

}  // namespace muricea
