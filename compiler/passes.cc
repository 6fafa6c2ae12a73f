#include "muricea/compiler/passes.h"

#include <utility>

#include "muricea/compiler/fold_constants.h"
#include "muricea/compiler/fuse.h"
#include "muricea/compiler/plan_memory.h"
#include "muricea/compiler/share.h"
#include "muricea/compiler/simplify.h"
#include "muricea/compiler/transfers.h"
#include "muricea/core/text.h"

namespace muricea {

Lowered compile(const Graph& graph, const CompileOptions& options, const Backends& backends) {
  // Each pass visits only what the roots need, so dead code falls away by itself.
  std::vector<Expr> roots = add_traces(graph.outputs(), options.traced, options.on_trace);
  roots = share_subexpressions(roots);
  roots = simplify(roots);
  if (options.watch) {
    roots = add_watch(roots);
  } else if (!graph.inputs().empty()) {  // without inputs, all the work would count as constant
    roots = fold_constants(roots, backends);
  }
  Lowered lowered = lower(graph.inputs(), roots, fuse(roots, options.fuse), options.precision);
  verify(*lowered.program);
  return lowered;
}

Plan make_plan(const Program& program, const PlanOptions& options, const Backends& backends,
               Experience experience, Counters& counters) {
  const auto plan_with = [&](const Experience& known) {
    Plan plan = place(program, options, backends, known, counters);
    add_transfers(program, plan);
    plan_memory(program, plan);
    return plan;
  };
  Plan plan = plan_with(experience);
  const std::size_t peak = plan.memory.device.peak_bytes;
  if (options.device_memory_limit == 0 || peak <= options.device_memory_limit) return plan;
  experience.device_failure = format("the plan needs {}, over the device_memory_limit of {}",
                                     format_bytes(peak), format_bytes(options.device_memory_limit));
  return plan_with(experience);
}

}  // namespace muricea
