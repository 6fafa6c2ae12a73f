#include "muricea/api/machine.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "muricea/api/call_checks.h"
#include "muricea/api/machine_state.h"
#include "muricea/api/reports/report.h"
#include "muricea/backends/cpu/backend.h"
#include "muricea/backends/cuda/backend.h"
#include "muricea/core/base/float_mode.h"
#include "muricea/core/base/idle_memory.h"
#include "muricea/core/base/out_of_memory.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/traversal.h"
#include "muricea/vm/caller_streams.h"

namespace muricea {
namespace {

Backends with_defaults(Backends backends, int threads) {
  if (threads < 0) fail<Error>("Options::threads is {}; it is a count, or 0 for all", threads);
  if (!backends.host) backends.host = cpu::make_backend(threads);
  if (!backends.device) backends.device = cuda::backend(0);
  return backends;
}

int checked_steps(int steps) {
  if (steps < 0) fail<Error>("Options::steps_per_pass is {}; it is a count, or 0 for any", steps);
  return steps;
}

std::vector<ConstantMemory> constants_of(const Graph& graph) {
  std::vector<ConstantMemory> constants;
  for (const Expr& x :
       topological_order(roots_of(graph.outputs(), graph.updates()), has_none_of<op::Constant>)) {
    if (const auto* constant = Node::of(x).as<op::Constant>())
      constants.push_back({byte_range(constant->tensor), TensorData::handle_of(constant->tensor)});
  }
  return constants;
}

PlanOptions plan_options(const Options& options, const MachineSetup& setup) {
  return {.placement = effective_placement(options.placement),
          .expected_runs = setup.expected_runs,
          .device_memory_limit = options.device_memory_limit,
          .replay = options.replay,
          .kernels = kernel_policy(options),
          .host_tile_bytes = setup.host_tile_bytes,
          .real_time = options.threads == 1 && !setup.of_jit};
}

std::vector<Tensor> run_within(void* stream, LayoutVariants& variants, Accelerator& gpu,
                               CallerStreams::User& user, const RunCall& call) {
  // If the GPU cannot start, no work can be waiting on the stream, so the stream is ignored.
  if (gpu.start()) return variants.run(call);
  CallerStreams& streams = gpu.caller_streams();
  user.join(streams);
  const std::uint64_t id = streams.follow(stream);
  for (const auto list : {call.inputs, call.targets}) {
    for (const Tensor* tensor : list) streams.lend(*tensor, id);
  }
  try {
    std::vector<Tensor> results = variants.run(call);
    for (const Tensor& result : results) streams.lend(result, id);
    gpu.lead(stream);
    return results;
  } catch (...) {
    // Kernels that were launched may still be reading the caller's memory.
    if (!gpu.lost()) gpu.lead(stream);
    throw;
  }
}

}  // namespace

MachineState::MachineState(const Graph& graph, const Options& options, const MachineSetup& setup)
    : inputs(graph.inputs()),
      constants(constants_of(graph)),
      backends(with_defaults(setup.backends, options.threads)),
      lowered(compile(graph,
                      {.precision = options.precision,
                       .fuse = setup.fuse,
                       .steps_per_pass = checked_steps(options.steps_per_pass),
                       .watch = options.watch,
                       .traced = options.trace,
                       .on_trace = options.on_trace,
                       .may_use_device = effective_placement(options.placement) != Placement::cpu,
                       .runs_repeatedly = setup.expected_runs > 1,
                       .device_memory_limit = options.device_memory_limit},
                      backends)),
      executor(lowered.program, backends,
               planner_for(lowered.program, plan_options(options, setup), backends)),
      variants(executor, plan_options(options, setup), backends) {}

Machine MachineState::make(const Graph& graph, const Options& options, const MachineSetup& setup) {
  const DefaultFloatMode mode;
  // The first run should not have to draw any weights.
  for (const Variable& variable : graph.variables()) state_of(variable)->require_value();
  return Machine(
      with_heap_retry([&] { return std::make_shared<MachineState>(graph, options, setup); }));
}

MachineState& MachineState::of(const Machine& machine) {
  if (!machine.state_) throw Error("a Machine is used that was moved from");
  return *machine.state_;
}

std::vector<Tensor> MachineState::run(const Arguments& given, const Arguments* outputs,
                                      const RunOptions& options) {
  const DefaultFloatMode mode;
  const Program& program = *lowered.program;
  std::unique_ptr<CheckedArguments> checked = arguments.take();
  if (!checked) checked = std::make_unique<CheckedArguments>();
  RunCall call = {
      .inputs = checked->inputs(outputs != nullptr ? "run_into" : "run", program, given.list_),
      .progress = &options.progress,
      .profile = options.profile};
  if (outputs != nullptr) call.targets = checked->targets(program, constants, outputs->list_);
  try {
    std::vector<Tensor> results =
        options.stream == nullptr
            ? variants.run(call)
            : run_within(options.stream, variants, *backends.device, stream_user, call);
    arguments.put(std::move(checked));
    return results;
  } catch (const std::bad_alloc&) {
    throw HeapExhausted();
  } catch (const MemoryError& error) {
    const Value& largest = *std::ranges::max_element(program.values, {}, &Value::bytes);
    fail<MemoryError>("run: {}; the graph's largest value is {}", error.what(), largest.type);
  }
}

Machine::Machine(const Graph& graph, const Options& options)
    : Machine(MachineState::make(graph, options, {})) {}

Machine::Machine(std::shared_ptr<MachineState> state) : state_(std::move(state)) {}

std::vector<Tensor> Machine::run(Arguments inputs, const RunOptions& options) const {
  return MachineState::of(*this).run(inputs, nullptr, options);
}

void Machine::run_into(Arguments inputs, Arguments outputs, const RunOptions& options) const {
  MachineState::of(*this).run(inputs, &outputs, options);
}

std::string Machine::explain() const {
  const MachineState& state = MachineState::of(*this);
  const auto executor = state.variants.latest();
  return plan_table(executor->program(), *executor->plan(), state.backends);
}

Stats Machine::stats() const {
  const auto executor = MachineState::of(*this).variants.latest();
  const Counters& counters = executor->counters();
  return {.runs = counters.runs,
          .kernels = counters.kernels,
          .transfers = counters.transfers,
          .transfer_bytes = counters.transfer_bytes,
          .compiles = counters.compiles,
          .fallbacks = executor->plan()->fallbacks(),
          .device_allocations = counters.device_allocations,
          .graph_captures = counters.graph_captures,
          .graph_launches = counters.graph_launches,
          .peak_device_bytes = executor->plan()->memory.device.peak_bytes};
}

std::ostream& operator<<(std::ostream& out, const Stats& stats) {
  return out << format(
             "runs {}, kernels {}, transfers {} ({}), compiles {}, fallbacks {}, device "
             "allocations {}, graph captures {}, graph launches {}, peak device memory {}",
             stats.runs, stats.kernels, stats.transfers, format_bytes(stats.transfer_bytes),
             stats.compiles, stats.fallbacks, stats.device_allocations, stats.graph_captures,
             stats.graph_launches, format_bytes(stats.peak_device_bytes));
}

std::string to_dot(const Machine& machine) {
  const MachineState& state = MachineState::of(machine);
  return plan_drawing(state.inputs, state.lowered, *state.executor.plan(), state.backends);
}

}  // namespace muricea
