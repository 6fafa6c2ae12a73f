#include "muricea/compiler/attention/change_writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/compiler/fusion/fusable.h"
#include "muricea/compiler/fusion/views.h"
#include "muricea/compiler/passes/common_subexpressions.h"
#include "muricea/compiler/passes/simplify.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/node_map.h"
#include "muricea/graph/unwrap.h"
#include "muricea/ops/attention/score_change.h"
#include "muricea/ops/creation.h"
#include "muricea/ops/gradients.h"

namespace muricea {
namespace {

// The most nodes outside the change that its kernel computes again for each score.
constexpr int kMostTakenIn = 24;

class ChangeWriter {
 public:
  /// The change is built on `scores` and `stand_ins`, which are parameters for the `operands`.
  ChangeWriter(const Expr& scores, const Exprs& stand_ins, const Exprs& operands,
               const InputNumber& input_number)
      : scores_(Node::of(scores)),
        input_number_(input_number),
        fused_{scores.shape(), scores.shape().rank()} {
    for (std::size_t i = 0; i < operands.size(); ++i)
      operands_[Node::of(stand_ins[i])] = &Node::of(operands[i]);
    const Access whole = {&scores_, IndexMap::dense(fused_.space)};
    known_.emplace_back(whole, fused_.add({step::Result{}, scores.dtype()}));
  }

  /// Adds the steps for a value of the scores' shape, depth first, and returns the last.
  int write(const Expr& x) {
    std::vector<Visit> path = {enter(source_of(Node::of(x), IndexMap::dense(fused_.space)))};
    for (;;) {
      Visit& visit = path.back();
      const Node& node = *visit.access.node;
      if (visit.is_computed && visit.arguments.size() < node.operands.size()) {
        path.push_back(enter(source_of(node.operand(visit.arguments.size()), visit.access.map)));
        continue;
      }
      const int step = leave(visit);
      path.pop_back();
      if (path.empty()) return step;
      path.back().arguments.push_back(step);
    }
  }

  Fused finish() && { return std::move(fused_); }

 private:
  struct Visit {
    Access access;
    bool is_computed;
    std::vector<int> arguments = {};
  };

  Access source_of(const Node& node, const IndexMap& map) const {
    const Access access = through_views(fused_.space, {&node, map});
    const Node* const* operand = operands_.find(*access.node);
    return operand != nullptr ? through_views(fused_.space, {*operand, access.map}) : access;
  }

  std::optional<int> find(const Access& access) const {
    for (const auto& [known, step] : known_) {
      if (known.node == access.node && known.map == access.map) return step;
    }
    return std::nullopt;
  }

  // A float that is the same along the queries or the keys is small, and is better computed once.
  Visit enter(const Access& access) {
    const Node& node = *access.node;
    if (!is_pointwise(node) || find(access)) return {access, false};
    if (node.serial > scores_.serial) return {access, true};
    const bool is_large = access.map.strides[Attention::position_axis] != 0 &&
                          access.map.strides[Attention::last_axis] != 0;
    return {access, (is_large || is_exact(node.operand(0).dtype)) && taken_in_++ < kMostTakenIn};
  }

  int leave(const Visit& visit) {
    if (const std::optional<int> step = find(visit.access)) return *step;
    known_.emplace_back(visit.access, fused_.add(step_for(visit)));
    return known_.back().second;
  }

  Step step_for(const Visit& visit) const {
    const auto& [node, map] = visit.access;
    if (const auto* number = node->as<op::Literal>())
      return {step::Constant{number->value}, node->dtype};
    if (node->is<op::Range>()) return {step::Index{}, node->dtype, {}, map};
    if (!visit.is_computed) return {step::Load{input_number_(*node)}, node->dtype, {}, map};
    if (const auto* function = node->as<op::Elementwise>())
      return {step::Apply{function->opcode}, node->dtype, visit.arguments};
    return {step::Cast{}, node->dtype, visit.arguments};
  }

  const Node& scores_;
  const InputNumber& input_number_;
  NodeMap<const Node*> operands_;
  Fused fused_;
  std::vector<std::pair<Access, int>> known_;
  int taken_in_ = 0;
};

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
    values.push_back(jvp(values, {scores}, {ones(type.shape, type.dtype)})[0]);
  values = simplify(eliminate_common_subexpressions(without_derivatives(values)));

  ChangeWriter writer(scores, stand_ins, operands.of_change, input_number);
  const int changed = writer.write(values[0]);
  const auto slope = values.size() > 1 ? std::optional(writer.write(values[1])) : std::nullopt;
  return {std::move(writer).finish(), changed, slope};
}

}  // namespace muricea
