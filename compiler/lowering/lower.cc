#include "muricea/compiler/lowering/lower.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "muricea/compiler/lowering/forward_states.h"
#include "muricea/compiler/lowering/fuse_loop.h"
#include "muricea/compiler/lowering/kernel_writer.h"
#include "muricea/compiler/lowering/op_call.h"
#include "muricea/compiler/lowering/temporal_blocking.h"
#include "muricea/compiler/passes/write_in_place.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/composite.h"
#include "muricea/graph/describe.h"
#include "muricea/graph/loop.h"

namespace muricea {
namespace {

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
  const auto name = [](const Node* node) {
    const auto* loop = node->as<op::Loop>();
    if (loop != nullptr && loop->count) return format("{} {}", loop->caller, *loop->count);
    return literal_value(*node) ? "fill" : op_name(*node);
  };
  if (nodes.size() <= kMostNamed) return join(nodes, ", ", name);
  return format("{}, {} more, {}", join(nodes.first(3), ", ", name), nodes.size() - 4,
                name(nodes.back()));
}

Instruction lower_matmul(Values& values, const Node& node, Precision precision) {
  const Node& a = *matrix_access(node.operand(0)).node;
  const Node& b = *matrix_access(node.operand(1)).node;
  return {matmul_of(node, precision), {values.of(a), values.of(b)}, {values.define(node)}, {}};
}

// Copies those states that the body writes in place, or else the others.
Pieces copies_of(const Loop& loop, bool in_place) {
  Pieces copies;
  for (int i = 0; std::cmp_less(i, loop.states); ++i) {
    const auto& [dtype, shape] = loop.body().values[i].type;
    if (shape.count() == 0 || loop.in_place[i] != in_place) continue;
    const IndexMap all = IndexMap::dense(shape);
    Fused& copy = copies.pieces.emplace_back(strided_copy(dtype, shape, all, all));
    *copy.steps[0].input() = copy.stores[0].output = i;
  }
  return copies;
}

// Writes zeros wherever the steps may leave a stack unwritten: in the padding of its rows, or in
// all of it if the loop can stop early.
Pieces clears_of(const op::Loop& loop) {
  Pieces clears;
  const std::vector<TensorType> results = result_types(loop);
  const Exprs rows = loop.body->results();
  for (std::size_t i = loop.body->states.size(); i < results.size(); ++i) {
    const auto& [dtype, shape] = results[i];
    IndexMap place = IndexMap::dense(shape);
    place.offset = loop.count ? rows[i].shape().count() : 0;
    if (place.offset == shape[1]) continue;
    Fused clear{{shape[0], shape[1] - place.offset}, 2};
    clear.stores.push_back({clear.constant(Scalar(0).cast(dtype)), static_cast<int>(i), place});
    clears.pieces.push_back(simplified(std::move(clear)));
  }
  return clears;
}

// Compiles a loop's body, and adds its index checks to those of the enclosing program.
Lowered lower_body(Values& values, const LoopBody& body, const BodyCompiler& compile) {
  std::vector<IndexCheck>& checks = values.program.index_checks;
  Lowered lowered = compile(body, std::move(checks));
  checks = std::exchange(lowered.program->index_checks, {});
  return lowered;
}

Loop lower_loop(Values& values, const op::Loop& op, const LowerOptions& options) {
  const Lowered body = lower_body(values, *op.body, options.compile_body);
  Loop loop{.unrollings = {{1, body.program}},
            .count = op.count,
            .states = op.body->states.size(),
            .slices = op.body->slices.size(),
            .backwards = op.backwards,
            .condition = op.condition,
            .max_steps = op.max_steps,
            .clears = clears_of(op)};
  loop.in_place.resize(loop.states);
  for (const Instruction& each : body.program->instructions) {
    if (each.in_place && each.inputs[0] < loop.states) loop.in_place[each.inputs[0]] = true;
  }
  loop.seeds = copies_of(loop, /*in_place=*/true);
  if (!loop.count) loop.copies = copies_of(loop, /*in_place=*/false);
  std::vector<IndexCheck>& checks = values.program.index_checks;
  if (loop.condition && loop.max_steps) {
    loop.limit_check = static_cast<int>(checks.size());
    checks.push_back({.caller = op.caller, .indexed = {}, .limits_steps = true});
  }
  if (options.fuses_loops) {
    if (auto fused = fuse_loop(loop, op.body->parameters(), body.outputs, checks))
      loop.fused = std::make_shared<const FusedLoop>(std::move(*fused));
  }
  if (loop.condition || op.is_branch() || !loop.seeds.pieces.empty()) return loop;
  apply_temporal_blocking(loop, options.steps_per_pass);
  if (options.steps_per_pass != 1) forward_states(loop);
  return loop;
}

OpCall lower_call(Values& values, const Node& node, const LowerOptions& options) {
  OpCall call = op_call(node);
  if (!node.is(Form::composite)) return call;
  const auto [parameters, results] = expansion_of(node);
  const LoopBody body{.states = {}, .captures = parameters, .next = {}, .collected = results};
  call.expansion =
      Loop{.unrollings = {{1, lower_body(values, body, options.compile_expansion).program}},
           .count = 1,
           .states = 0,
           .slices = 0,
           .backwards = false};
  return call;
}

// Lowers a node that needs each of its operands as a whole, dense tensor.
Operation dense_operation(Values& values, const Node& node, const LowerOptions& options) {
  if (const auto* loop = node.as<op::Loop>()) return lower_loop(values, *loop, options);
  if (const auto* probe = node.as<op::Probe>())
    return Inspection{probe->inspect, operand_types(node)};
  if (const auto* custom = node.as<op::Custom>())
    return CustomCall{custom->definition, operand_types(node), result_types(node)};
  return lower_call(values, node, options);
}

Instruction lower_unfused(Values& values, const Node& node, const LowerOptions& options) {
  if (node.is<op::Matmul>()) return lower_matmul(values, node, options.precision);
  Instruction instruction{dense_operation(values, node, options), {}, {}, {}};
  if (const Loop* loop = loop_in(instruction.operation)) {
    // A while loop watches for the bad indices of earlier work too, which could keep it going.
    instruction.checks_indices =
        std::ranges::any_of(loop->body().instructions, &Instruction::checks_indices) ||
        (loop->condition && !values.program.index_checks.empty());
  }
  instruction.in_place = node.is<Overwrite>();
  for (const Expr& x : node.operands) instruction.inputs.push_back(values.of(Node::of(x)));
  if (!node.is<op::Probe>()) instruction.outputs = values.define_results(node);
  return instruction;
}

Instruction lower_unit(Values& values, const Unit& unit, const LowerOptions& options) {
  const Node* node = unit.node;
  if (unit.groups.empty()) return lower_unfused(values, *node, options);
  Instruction instruction;
  std::vector<Fused> kernels = write_kernels(unit.groups, values, instruction);
  if (node != nullptr && node->is<op::Concat>()) {
    instruction.operation = Pieces{std::move(kernels)};
  } else {
    instruction.operation = std::move(kernels[0]);
  }
  if (node != nullptr) instruction.outputs = {values.define(*node)};
  return instruction;
}

// Returns a second value that equals a computed one. An elementwise kernel stores it twice, which
// saves a launch in each step of a scan that outputs its state.
ValueId duplicate(Program& program, ValueId source) {
  constexpr std::size_t kMostOutputs = 16;
  for (Instruction& writer : std::views::reverse(program.instructions)) {
    const auto number = std::ranges::find(writer.outputs, source) - writer.outputs.begin();
    if (number == std::ssize(writer.outputs)) continue;
    auto* fused = std::get_if<Fused>(&writer.operation);
    if (fused == nullptr || fused->reduces() || fused->shifts() || fused->scatter() != nullptr ||
        writer.outputs.size() >= kMostOutputs) {
      break;
    }
    for (const Store& store : std::vector(fused->stores)) {
      if (store.output == number)
        fused->stores.push_back({store.step, static_cast<int>(writer.outputs.size()), store.map});
    }
    program.values.push_back({program.values[source].type});
    return writer.outputs.emplace_back(program.values.size() - 1);
  }
  return add_copy(program, source);
}

}  // namespace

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

Lowered lower(std::span<const Expr> inputs, std::span<const Expr> roots,
              std::span<const Expr> updated, const std::vector<Unit>& units, LowerOptions options) {
  Lowered lowered;
  Values values(inputs);
  Program& program = values.program;
  program.index_checks = std::move(options.earlier_checks);
  for (const Unit& unit : units) {
    lowered.nodes.push_back(nodes_of(unit));
    program.instructions.push_back(lower_unit(values, unit, options));
    program.instructions.back().label = label_for(lowered.nodes.back());
  }

  std::unordered_set<ValueId> taken;
  for (const Expr& root : roots) {
    const Node& node = Node::of(root);
    if (node.is<op::Probe>()) continue;
    ValueId value = values.of(node);
    const auto* overwrite = through_reshapes(node).as<Overwrite>();
    const bool is_anothers =
        overwrite != nullptr && overwrite->output != std::ssize(program.outputs);
    if (program.is_given(value) || is_anothers) {
      value = add_copy(program, value);
    } else if (!taken.insert(value).second) {
      value = duplicate(program, value);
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
