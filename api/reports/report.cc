#include "muricea/api/reports/report.h"

#include <set>
#include <vector>

#include "muricea/api/reports/table.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/dot.h"
#include "muricea/vm/ir/precomputation.h"
#include "muricea/vm/out_of_core/tiled_work.h"

namespace muricea {
namespace {

std::string named_type(const Value& value) {
  return value.name.empty() ? to_string(value.type)
                            : format("{} {}", printable(value.name), value.type);
}

Table::Row transfer_row(const Value& value, Side to, const Backends& backends, std::string why) {
  return {"",
          to == Side::device ? "upload" : "download",
          named_type(value),
          to_string(backends[to].device()),
          "copy",
          format_bytes(value.bytes()),
          std::move(why)};
}

Table::Row compute_row(const Program& program, const Compute& compute, const Backends& backends,
                       int depth) {
  constexpr std::size_t kMostResults = 2;
  const Instruction& instruction = compute.work_in(program);
  const std::span<const ValueId> outputs = instruction.outputs;
  const auto show = [&program](ValueId id) { return named_type(program.values[id]); };
  return {depth == 0 ? format("{}", compute.instruction) : "",
          format("{:{}}{}", "", 2 * depth, instruction.label),
          outputs.size() <= kMostResults
              ? join(outputs, ", ", show)
              : format("{} and {} more", show(outputs[0]), outputs.size() - 1),
          to_string(backends[compute.computes_on()].device()),
          compute.kernel->method(),
          format_bytes(instruction.work.bytes),
          compute.reason};
}

// The first, middle and last tiles mostly run the same instructions, so each instruction is listed
// once, without sizes.
void add_tile_bodies(Table& table, const TiledWork& work, const Backends& backends, int depth) {
  std::set<std::string> earlier;
  for (const auto& [kind, body] : work.bodies) {
    std::set<std::string> labels = earlier;
    for (const Action& action : body.plan->actions) {
      const auto& compute = std::get<Compute>(action);
      const std::string& label = compute.work_in(body.program).label;
      if (earlier.contains(label)) continue;
      labels.insert(label);
      table.add({"", format("{:{}}{}", "", 2 * depth, label), "",
                 to_string(backends[work.side].device()), compute.kernel->method(), "",
                 "in the tiles"});
    }
    earlier = std::move(labels);
  }
}

// Adds an instruction's row. For a loop, the rows of its body follow, indented.
// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
void add_compute(Table& table, const Program& program, const Compute& compute,
                 const Backends& backends, int depth) {
  table.add(compute_row(program, compute, backends, depth));
  if (compute.tiled) add_tile_bodies(table, *compute.tiled, backends, depth + 1);
  for (std::size_t i = 0; i < compute.bodies.size(); ++i) {
    const Loop& loop = *loop_in(compute.work_in(program).operation);
    for (const Action& action : compute.bodies[i]->actions) {
      add_compute(table, *loop.unrollings[i].body, std::get<Compute>(action), backends, depth + 1);
    }
  }
}

// They have no numbers, since a run usually skips them.
void add_precomputations(Table& table, const Program& program, const Plan& plan,
                         const Backends& backends) {
  for (std::size_t i = 0; i < plan.precomputations.size(); ++i) {
    const Program& own = *program.precomputations[i]->program;
    const char* when =
        own.variables.empty() ? "precomputed once" : "precomputed when its Variables change";
    for (const Action& action : plan.precomputations[i].plan->actions) {
      const auto* compute = std::get_if<Compute>(&action);
      if (compute == nullptr) continue;
      Table::Row row = compute_row(own, *compute, backends, 0);
      row.front() = "";
      row.back() = compute->fell_back ? format("{}; {}", when, compute->reason) : when;
      table.add(std::move(row));
    }
  }
}

std::string precomputed_memory(const Program& program) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t source_bytes = 0;
  const auto bytes_of = [](const VariableStates& variables) {
    std::size_t sum = 0;
    for (const auto& each : variables) sum += byte_size(each->type().dtype, each->type().shape);
    return sum;
  };
  for (const auto& each : program.precomputations) {
    count += each->placeholders.size();
    bytes += bytes_of(each->placeholders);
    source_bytes += bytes_of(each->program->variables);
  }
  return format("precomputed values: {}, of {} in all, from {} of Variables\n", count,
                format_bytes(bytes), format_bytes(source_bytes));
}

std::string summary(const Program& program, const Plan& plan, const Backends& backends) {
  std::string text;
  for (const Side side : {Side::device, Side::host}) {
    const SideMemory& memory = plan.memory[side];
    if (!plan.uses(side)) continue;
    text += format("{} ({}): peak memory {}, of which {} is working space\n",
                   backends[side].device(), backends[side].description(),
                   format_bytes(memory.peak_bytes), format_bytes(memory.arena_bytes));
  }
  if (plan.tile_needs().room_bytes > 0)
    text += format("values stay on the host, and the GPU works in tiles: {}\n", plan.why_streamed);
  if (!program.precomputations.empty()) text += precomputed_memory(program);
  if (plan.replayed) text += "from the second on, a run is one CUDA Graph launch\n";
  if (plan.ends_in_place) {
    text += format(
        "the last instruction is launched by itself, and updates {} of {} Variables in place\n",
        program.overwritable.size(), program.updated.size());
  }
  if (plan.estimate && plan.estimate->device != plan.estimate->host) {
    text += format("estimated run: {} on the CPU; {} on a GPU, with transfers and start-up\n",
                   format_seconds(plan.estimate->host), format_seconds(plan.estimate->device));
  }
  return text;
}

}  // namespace

std::string plan_table(const Program& program, const Plan& plan, const Backends& backends) {
  Table table({"#", "instruction", "result", "device", "method", "bytes", "why"},
              /*numeric=*/{0, 5});
  add_precomputations(table, program, plan, backends);
  for (const Side side : {Side::device, Side::host}) {
    for (const ValueId input : plan.memory[side].inputs) {
      if (plan.input_sides[input] == side || plan.streamed_inputs.contains(input)) continue;
      table.add(
          transfer_row(program.values[input], side, backends, "an input, unless already there"));
    }
  }
  for (const Action& action : plan.actions) {
    if (const auto* transfer = std::get_if<Transfer>(&action)) {
      table.add(transfer_row(program.values[transfer->value], transfer->to, backends,
                             "needed there next"));
    } else {
      add_compute(table, program, std::get<Compute>(action), backends, 0);
    }
  }
  return table.text() + '\n' + summary(program, plan, backends);
}

std::string plan_drawing(std::span<const Expr> inputs, const Lowered& lowered, const Plan& plan,
                         const Backends& backends) {
  std::vector<Cluster> clusters;
  std::size_t drawn = 0;
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr) continue;
    std::vector<const Node*> nodes;
    // The pieces of one instruction may be in several actions.
    for (; drawn < compute->instruction + compute->count; ++drawn) {
      nodes.insert(nodes.end(), lowered.nodes[drawn].begin(), lowered.nodes[drawn].end());
    }
    clusters.push_back(
        {format("#{} on {}", compute->instruction, backends[compute->computes_on()].device()),
         compute->computes_on() == Side::device ? "palegreen"
         : compute->fell_back                   ? "orange"
                                                : "lightblue",
         std::move(nodes)});
  }
  return draw(inputs, lowered.outputs, lowered.program->updated, clusters);
}

}  // namespace muricea
