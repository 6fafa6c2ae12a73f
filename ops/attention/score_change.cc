#include "muricea/ops/attention/score_change.h"

#include <algorithm>
#include <limits>
#include <sstream>
#include <utility>

#include "muricea/graph/node_map.h"
#include "muricea/graph/traversal.h"
#include "muricea/ops/shapes.h"
#include "muricea/ops/support/pullback.h"
#include "muricea/ops/support/signature.h"

namespace muricea {
namespace {

ScoreChange::Step step_named(const std::string& name) {
  for (std::size_t i = 0; i < kOpcodes.size(); ++i) {
    if (kOpcodes[i].name == name && static_cast<Opcode>(i) != Opcode::lgamma)
      return {static_cast<Opcode>(i)};
  }
  for (int i = 0; i <= static_cast<int>(c128); ++i) {
    if (to_string(static_cast<DType>(i)) == name) return {std::nullopt, static_cast<DType>(i)};
  }
  fail<Error>("attention: its change of the scores has the unknown step \"{}\"", printable(name));
}

// A broadcast of floats that is older than the scores is the user's own, and may need a gradient.
Expr before_broadcasting(const Expr& x, const Node& scores) {
  const Node& node = Node::of(x);
  const bool has_to_stay = node.updates || (node.serial < scores.serial && !is_exact(node.dtype));
  return node.is<op::Broadcast>() && !has_to_stay ? node.operands[0] : x;
}

// The derivative of lgamma is not elementwise code, so a kernel could not compute it.
bool can_be_a_step(const Node& node) {
  return (node.is<op::Elementwise>() || node.is<op::Cast>() || is_alias(node)) &&
         !node.is(Opcode::lgamma) && node.name.empty() && !node.updates;
}

}  // namespace

ScoreChange::ScoreChange(std::string_view text) {
  std::istringstream all{std::string(text)};
  for (std::string line; std::getline(all, line, ',');) {
    std::istringstream words(line);
    std::string name;
    words >> name;
    Step& step = steps_.emplace_back(step_named(name));
    for (std::size_t argument = 0; words >> argument;) step.arguments.push_back(argument);
    if (!words.eof() || steps_.size() > kMostSteps)
      throw Error("attention: its change of the scores is malformed, or too long");
  }
}

std::string ScoreChange::text() const {
  return join(steps_, ", ", [](const Step& step) {
    return format("{} {}", step.opcode ? std::string(name_of(*step.opcode)) : to_string(step.dtype),
                  join(step.arguments, " "));
  });
}

bool ScoreChange::has(std::optional<Opcode> opcode) const {
  return std::ranges::count(steps_, opcode, &Step::opcode) > 0;
}

bool ScoreChange::chooses_by_score(std::size_t operands) const {
  std::vector<bool> varies(1 + operands);
  varies[0] = true;
  const auto is_varying = [&](std::size_t value) -> bool { return varies[value]; };
  for (const Step& step : steps_) {
    if (step.opcode == Opcode::where && is_varying(step.arguments[0])) return true;
    varies.push_back(std::ranges::any_of(step.arguments, is_varying));
  }
  return false;
}

Expr ScoreChange::applied_to(const Expr& scores, std::span<const Expr> operands) const {
  if (steps_.empty()) return scores;
  Exprs values = {scores};
  values.reserve(1 + operands.size() + steps_.size());
  for (const Expr& x : operands) values.push_back(broadcast_to(x, scores.shape()));
  for (const auto& [opcode, dtype, numbers] : steps_) {
    Exprs arguments;
    arguments.reserve(numbers.size());
    for (const std::size_t number : numbers) {
      if (number >= values.size())
        throw Error("attention: its change of the scores reads a value that it does not have");
      arguments.push_back(values[number]);
    }
    values.push_back(opcode ? apply_op(op::Elementwise{*opcode}, arguments)
                            : apply_op(op::Cast{}, arguments, TensorType{dtype, scores.shape()}));
  }
  return values.back();
}

bool ScoreChange::has_unit_slope(std::span<const Expr> operands) const {
  const auto is_operand = [&](std::size_t value) { return value > 0 && value <= operands.size(); };
  const auto hides = [&](std::size_t value) {
    return is_operand(value) &&
           known_number(operands[value - 1]) == -std::numeric_limits<double>::infinity();
  };
  return std::ranges::all_of(steps_, [&](const Step& step) {
    const std::vector<std::size_t>& x = step.arguments;
    if (step.opcode == Opcode::add) return is_operand(x[0]) != is_operand(x[1]);
    if (step.opcode == Opcode::subtract) return !is_operand(x[0]) && is_operand(x[1]);
    return step.opcode == Opcode::where && is_operand(x[0]) &&
           ((hides(x[1]) && !is_operand(x[2])) || (hides(x[2]) && !is_operand(x[1])));
  });
}

std::optional<TracedChange> trace_change(const Expr& scores, const Expr& changed) {
  const Node& start = Node::of(scores);
  NodeSet dependent;
  dependent.insert(start);
  const auto depends = [&](const Expr& x) { return dependent.contains(Node::of(x)); };
  std::vector<const Node*> nodes;
  for_each_node({&changed, 1}, older_than(start.serial + 1), [&](const Expr& x) {
    if (std::ranges::none_of(Node::of(x).operands, depends)) return;
    dependent.insert(Node::of(x));
    nodes.push_back(&Node::of(x));
  });
  if (!depends(changed) || nodes.size() > ScoreChange::kMostSteps ||
      !std::ranges::all_of(nodes, [](const Node* node) { return can_be_a_step(*node); })) {
    return std::nullopt;
  }

  NodeMap<std::size_t> numbers;
  Exprs operands;
  for (const Node* node : nodes) {
    for (const Expr& x : node->operands) {
      if (depends(x) || numbers.find(Node::of(x)) != nullptr) continue;
      operands.push_back(before_broadcasting(x, start));
      numbers[Node::of(x)] = operands.size();
    }
  }
  numbers[start] = 0;
  std::vector<ScoreChange::Step> steps;
  steps.reserve(nodes.size());
  for (const Node* node : nodes) {
    if (is_alias(*node)) {
      numbers[*node] = numbers[node->operand(0)];
      continue;
    }
    const auto* function = node->as<op::Elementwise>();
    ScoreChange::Step& step = steps.emplace_back();
    if (function != nullptr) step.opcode = function->opcode;
    step.dtype = node->dtype;
    for (const Expr& x : node->operands) step.arguments.push_back(numbers[Node::of(x)]);
    numbers[*node] = operands.size() + steps.size();
  }
  return TracedChange{ScoreChange(std::move(steps)), std::move(operands)};
}

}  // namespace muricea
