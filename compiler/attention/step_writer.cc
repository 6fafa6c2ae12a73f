#include "muricea/compiler/attention/step_writer.h"

#include "muricea/compiler/fusion/fusable.h"

namespace muricea {

void StepWriter::set_result(const Node& node) {
  const Access whole = {&node, IndexMap::dense(fused_.space)};
  known_.emplace_back(whole, fused_.add({step::Result{}, node.dtype}));
}

int StepWriter::write(const Node& value) {
  std::vector<Visit> path = {enter(value, IndexMap::dense(fused_.space))};
  for (;;) {
    const Visit& visit = path.back();
    const Node& node = *visit.access.node;
    if (visit.is_computed && visit.arguments.size() < node.operands.size()) {
      path.push_back(enter(node.operand(visit.arguments.size()), visit.access.map));
      continue;
    }
    const int step = leave(visit);
    path.pop_back();
    if (path.empty()) return step;
    path.back().arguments.push_back(step);
  }
}

Fused StepWriter::finish(const InputNumber& input_number) && {
  for (Step& step : fused_.steps) {
    if (int* input = step.input()) *input = input_number(*loaded_[*input]);
  }
  return std::move(fused_);
}

std::optional<int> StepWriter::find(const Access& access) const {
  for (const auto& [known, step] : known_) {
    if (known.node == access.node && known.map == access.map) return step;
  }
  return std::nullopt;
}

StepWriter::Visit StepWriter::enter(const Node& node, const IndexMap& map) const {
  Access access = through_views(fused_.space, {&node, map});
  if (const Node* const* actual = replacements_.find(*access.node))
    access = through_views(fused_.space, {*actual, access.map});
  return {access, is_pointwise(*access.node) && !find(access) && takes_in_(access)};
}

int StepWriter::leave(const Visit& visit) {
  if (const std::optional<int> step = find(visit.access)) return *step;
  known_.emplace_back(visit.access, fused_.add(step_for(visit)));
  return known_.back().second;
}

Step StepWriter::step_for(const Visit& visit) {
  const auto& [node, map] = visit.access;
  if (const auto* number = node->as<op::Literal>())
    return {step::Constant{number->value}, node->dtype};
  if (node->is<op::Range>()) return {step::Index{}, node->dtype, {}, map};
  if (!visit.is_computed) {
    loaded_.push_back(node);
    return {step::Load{static_cast<int>(loaded_.size()) - 1}, node->dtype, {}, map};
  }
  if (const auto* function = node->as<op::Elementwise>())
    return {step::Apply{function->opcode}, node->dtype, visit.arguments};
  return {step::Cast{}, node->dtype, visit.arguments};
}

}  // namespace muricea
