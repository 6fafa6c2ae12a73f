#include "muricea/compiler/lower.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/text.h"
#include "muricea/graph/describe.h"

namespace muricea {
namespace {

// The program under construction, and the value of each node that is in memory.
class Values {
 public:
  explicit Values(std::span<const Expr> inputs) {
    program.input_count = inputs.size();
    for (const Expr& x : inputs) define(Node::of(x));
  }

  ValueId define(const Node& node) {
    Value& value = program.values.emplace_back(Value{node.type(), node.name});
    if (const auto* constant = node.as<op::Constant>()) value.constant = constant->tensor;
    if (const auto* variable = node.as<op::Variable>()) {
      value.variable = program.variables.size();
      program.variables.push_back(variable->state);
    }
    return ids_[&node] = program.values.size() - 1;
  }

  ValueId of(const Node& node) {
    const Node& base = through_reshapes(node);
    if (const auto found = ids_.find(&base); found != ids_.end()) return found->second;
    if (base.is<op::Constant>() || base.is<op::Variable>() || base.shape.count() == 0)
      return define(base);
    if (base.is<op::Input>()) {
      fail<Error>("Options::trace: a traced node depends on {} {}, which is no input of the graph",
                  formula(base), base.type());
    }
    fail<InternalError>("{} is read before it is computed", formula(base));
  }

  Program program;

 private:
  std::unordered_map<const Node*, ValueId> ids_;
};

// Writes one group as a fused kernel of `instruction`.
class KernelWriter {
 public:
  KernelWriter(Values& values, Instruction& instruction, const Group& group)
      : values_(values), instruction_(instruction), fused_{group.space, group.kept} {
    for (const Member& member : std::views::reverse(group.members)) {
      const int step = compute(member);
      known_.emplace_back(member.access, step);
      if (!member.stored) continue;
      fused_.stores.push_back(
          {step, static_cast<int>(instruction.outputs.size()), member.access.map});
      instruction.outputs.push_back(values.define(*member.access.node));
    }
    if (group.piece) fused_.stores.push_back({fetch(group.piece->source), 0, group.piece->target});
  }

  Fused finish() && { return simplified(std::move(fused_)); }

 private:
  int add(Step step) {
    fused_.steps.push_back(std::move(step));
    return static_cast<int>(fused_.steps.size()) - 1;
  }

  int input_number(const Node& node) { return instruction_.input_number(values_.of(node)); }

  // An operand: a member, or else something generated or loaded.
  int fetch(const Access& access) {
    for (const auto& [known, step] : std::views::reverse(known_)) {
      if (known.node == access.node && known.map == access.map) return step;
    }
    const Node& node = *access.node;
    int step = 0;
    if (const auto* number = node.as<op::Literal>()) {
      step = add({step::Constant{number->value}, node.dtype});
    } else if (node.is<op::Range>()) {
      step = add({step::Index{}, node.dtype, {}, access.map});
    } else {
      step = add({step::Load{input_number(node)}, node.dtype, {}, access.map});
    }
    known_.emplace_back(access, step);
    return step;
  }

  int compute(const Member& member) {
    const Node& node = *member.access.node;
    std::vector<int> arguments;
    arguments.reserve(member.operands.size());
    for (const Access& operand : member.operands) arguments.push_back(fetch(operand));

    if (const auto* op = node.as<op::Elementwise>()) {
      return add({step::Apply{op->opcode}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Reduce>()) {
      return add({step::Reduce{op->reducer}, node.dtype, arguments});
    }
    if (const auto* op = node.as<op::Gather>()) {
      return add({gather(*op, node.operand(0)), node.dtype, arguments, member.source.map});
    }
    if (const auto* op = node.as<op::Philox>()) {
      return add({step::Philox{op->part}, node.dtype, arguments});
    }
    if (!member.bounds.empty()) return window(member);
    if (node.is<op::Cast>()) return add({step::Cast{}, node.dtype, arguments});
    return node.is_view() ? arguments[0] : fetch(member.access);
  }

  int window(const Member& member) {
    std::optional<int> inside;
    for (const auto& [coordinate, size] : member.bounds) {
      const int within = add({step::Within{size}, boolean, {}, coordinate});
      inside =
          inside ? add({step::Apply{Opcode::logical_and}, boolean, {*inside, within}}) : within;
    }
    const Node& node = *member.access.node;
    return add({step::LoadIf{input_number(*member.source.node), node.as<op::Window>()->fill},
                node.dtype,
                {inside.value()},
                member.source.map});
  }

  step::Gather gather(const op::Gather& op, const Node& source) {
    instruction_.checks_indices = true;
    std::vector<IndexCheck>& checks = values_.program.index_checks;
    checks.push_back({op.caller, op.indexed});
    return {.input = input_number(source),
            .size = source.shape[op.axis],
            .stride = row_major_strides(source.shape)[op.axis],
            .from_end = op.from_end,
            .check = static_cast<int>(checks.size()) - 1};
  }

  Values& values_;
  Instruction& instruction_;
  Fused fused_;
  std::vector<std::pair<Access, int>> known_;
};

std::vector<const Node*> nodes_of(const Unit& unit) {
  std::vector<const Node*> nodes;
  for (const Group& group : unit.groups) {
    for (const Member& member : std::views::reverse(group.members)) {
      nodes.push_back(member.access.node);
    }
  }
  if (unit.node != nullptr) nodes.push_back(unit.node);
  return nodes;
}

std::string label_for(std::span<const Node* const> nodes) {
  constexpr std::size_t kMostNamed = 8;
  const auto name = [](const Node* node) { return literal_value(*node) ? "fill" : op_name(*node); };
  if (nodes.size() <= kMostNamed) return join(nodes, ", ", name);
  return format("{}, {} more, {}", join(nodes.first(3), ", ", name), nodes.size() - 4,
                name(nodes.back()));
}

Instruction lower_product(Values& values, const Node& node, Precision precision) {
  const MatrixAccess a = matrix_access(node.operand(0));
  const MatrixAccess b = matrix_access(node.operand(1));
  const Product product{.dtype = node.dtype,
                        .precision = precision,
                        .batch = sub_shape(node.shape, 0, node.shape.rank() - 2),
                        .m = node.shape[-2],
                        .n = node.shape[-1],
                        .k = node.operand(0).shape[-1],
                        .a = a.layout,
                        .b = b.layout};
  return {simplified(product), {values.of(*a.node), values.of(*b.node)}, {values.define(node)}, {}};
}

Lines lines_along(const Node& node, int axis) {
  const Shape& shape = node.shape;
  return {node.dtype, sub_shape(shape, 0, axis).count(), shape[axis],
          sub_shape(shape, axis + 1, shape.rank()).count()};
}

// For a node that takes its operands whole and dense.
Operation dense_operation(const Node& node) {
  if (const auto* scan = node.as<op::Scan>()) return Scan{lines_along(node, scan->axis)};
  if (const auto* sort = node.as<op::Sort>()) {
    return Sort{lines_along(node.operand(0), node.shape.rank() - 1), node.shape[-1],
                sort->descending};
  }
  if (node.is<op::SumByKey>()) {
    const IndexMap keys = IndexMap::dense(node.operand(1).shape);
    return SumByKey{lines_along(node.operand(0), 1), node.shape[1], keys.strides[0],
                    keys.strides[1]};
  }
  std::vector<TensorType> types;
  types.reserve(node.operands.size());
  for (const Expr& x : node.operands) types.push_back(Node::of(x).type());
  if (const auto* probe = node.as<op::Probe>()) return Inspection{probe->inspect, types};
  return CustomCall{std::get<op::Custom>(node.op).definition, types, node.type()};
}

Instruction lower_dense(Values& values, const Node& node) {
  Instruction instruction{dense_operation(node), {}, {}, {}};
  for (const Expr& x : node.operands) instruction.inputs.push_back(values.of(Node::of(x)));
  if (!node.is<op::Probe>()) instruction.outputs = {values.define(node)};
  return instruction;
}

Instruction lower_unit(Values& values, const Unit& unit, Precision precision) {
  if (unit.groups.empty()) {
    return unit.node->is<op::MatMul>() ? lower_product(values, *unit.node, precision)
                                       : lower_dense(values, *unit.node);
  }
  Instruction instruction;
  std::vector<Fused> kernels;
  kernels.reserve(unit.groups.size());
  for (const Group& group : unit.groups) {
    kernels.push_back(KernelWriter(values, instruction, group).finish());
  }
  if (unit.node == nullptr) {
    instruction.operation = std::move(kernels[0]);
  } else {
    instruction.operation = Pieces{std::move(kernels)};
    instruction.outputs = {values.define(*unit.node)};
  }
  return instruction;
}

ValueId add_copy(Program& program, ValueId source) {
  const TensorType type = program.values[source].type;
  program.values.push_back({type});
  const ValueId copy = program.values.size() - 1;
  if (type.shape.count() > 0) {
    const IndexMap all = IndexMap::dense(type.shape);
    program.instructions.push_back(
        {strided_copy(type.dtype, type.shape, all, all), {source}, {copy}, "copy"});
  }
  return copy;
}

}  // namespace

Lowered lower(std::span<const Expr> inputs, std::span<const Expr> roots,
              std::span<const Expr> updated, const std::vector<Unit>& units, Precision precision) {
  Lowered lowered;
  Values values(inputs);
  Program& program = values.program;
  for (const Unit& unit : units) {
    lowered.nodes.push_back(nodes_of(unit));
    program.instructions.push_back(lower_unit(values, unit, precision));
    program.instructions.back().label = label_for(lowered.nodes.back());
  }

  std::unordered_set<ValueId> taken;
  for (const Expr& root : roots) {
    const Node& node = Node::of(root);
    if (node.is<op::Probe>()) continue;
    ValueId value = values.of(node);
    if (program.is_given(value) || !taken.insert(value).second) {
      value = add_copy(program, value);
    }
    if (!node.name.empty()) program.values[value].name = node.name;
    program.values[value].type.shape = node.shape;
    program.outputs.push_back(value);
    lowered.outputs.push_back(root);
  }

  for (const ValueId value : std::span(program.outputs).last(updated.size())) {
    program.updated.push_back(state_of(updated[program.updated.size()]));
    program.values[value].name = program.updated.back()->name();
  }

  for (Instruction& instruction : program.instructions) {
    instruction.work = measure(program, instruction);
  }
  lowered.nodes.resize(program.instructions.size());
  lowered.program = std::make_shared<Program>(std::move(program));
  return lowered;
}

}  // namespace muricea
