#include "muricea/compiler/compile.h"

#include <utility>

#include "muricea/compiler/attention/find_attention.h"
#include "muricea/compiler/attention/lower_attention.h"
#include "muricea/compiler/fold_constants.h"
#include "muricea/compiler/fusion/fuse.h"
#include "muricea/compiler/loops/close_loops.h"
#include "muricea/compiler/loops/merge_loops.h"
#include "muricea/compiler/loops/prune_loops.h"
#include "muricea/compiler/lowering/op_call.h"
#include "muricea/compiler/passes/common_subexpressions.h"
#include "muricea/compiler/passes/draws.h"
#include "muricea/compiler/passes/expand_composites.h"
#include "muricea/compiler/passes/find_matmuls.h"
#include "muricea/compiler/passes/guard_updates.h"
#include "muricea/compiler/passes/narrow_matmuls.h"
#include "muricea/compiler/passes/simplify.h"
#include "muricea/compiler/passes/snapshot_constants.h"
#include "muricea/compiler/passes/split_reductions.h"
#include "muricea/compiler/passes/unroll_short_axes.h"
#include "muricea/compiler/passes/write_in_place.h"
#include "muricea/compiler/planning/reuse_operands.h"
#include "muricea/compiler/precompute.h"
#include "muricea/compiler/scheduling/delay_matmuls.h"
#include "muricea/compiler/scheduling/gather_thin_matmuls.h"
#include "muricea/compiler/scheduling/merge_conversions.h"
#include "muricea/compiler/scheduling/merge_undo_reads.h"
#include "muricea/compiler/scheduling/merge_updates.h"
#include "muricea/compiler/scheduling/order_overwrites.h"
#include "muricea/compiler/weights/narrow_lookups.h"
#include "muricea/compiler/weights/separate_weights.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/graph/unwrap.h"

namespace muricea {
namespace {

Lowered compile_body(const LoopBody& body, std::vector<IndexCheck> earlier_checks,
                     const CompileOptions& options, const Backends& backends);

// The kernels of attention and of convolution are a fusion, and a GPU's use tensor cores. Only an
// expansion can be cut into tiles, so under a limit the kernel needs room for all of its operands.
bool suits_a_kernel(const OpCall& call, const CompileOptions& options, const Backends& backends) {
  if (!options.fuse) return false;
  if (!options.may_use_device) return true;
  if (convolution_in(call)) {
    if (!backends.device->may_start()) return true;
    // On a GPU with no kernel for it, the expansion has to fuse with its neighbours, and to share
    // its patches with the gradient.
    if (!backends.device->claims(call)) return false;
  }
  if (options.precision == Precision::ieee) return false;
  std::size_t bytes = 0;
  for (const auto* types : {&call.operands, &call.results}) {
    for (const auto& [dtype, shape] : *types) bytes = add_bytes(bytes, byte_size(dtype, shape));
  }
  if (options.device_memory_limit == 0) return true;
  if (bytes > options.device_memory_limit / 4) return false;
  // Until a GPU has been started, its claims are a guess. If it cannot start, the CPU runs it all.
  return backends.device->start() || backends.device->claims(call);
}

// Expands the composites that no backend claims. With `watch` it expands all of them, so that the
// values inside them are checked too.
std::vector<Expr> expand_unclaimed(std::span<const Expr> roots, const CompileOptions& options,
                                   const Backends& backends) {
  return expand_composites(roots, [&](const Node& composite) {
    const OpCall call = op_call(composite);
    if ((call.attention || convolution_in(call)) && !suits_a_kernel(call, options, backends))
      return false;
    return !options.watch && (backends.host->claims(call) ||
                              (options.may_use_device && backends.device->claims(call)));
  });
}

// A value that is written in place cannot be cut into tiles, so under a limit it has to leave room
// for the rest. `watch` checks each op's whole result.
std::size_t most_bytes_in_place(const CompileOptions& options) {
  if (options.watch || !options.fuse) return 0;
  return options.device_memory_limit > 0 ? options.device_memory_limit / 4 * 3 : SIZE_MAX;
}

// Runs the final passes, which are the same for a graph and for a loop's body. `in_place` says
// whether whole Variables are updated in place.
Lowered to_program(std::span<const Expr> inputs, std::vector<Expr> roots,
                   std::span<const Expr> updated, bool in_place,
                   std::vector<IndexCheck> earlier_checks, const CompileOptions& options,
                   const Backends& backends) {
  roots = prune_loops(merge_loops(roots));
  roots = lower_attention(roots);
  if (options.fuse && !options.watch) {
    // A sum that the user wrote out does not take a matmul's lower precision.
    if (options.precision != Precision::tf32) roots = find_matmuls(roots);
    roots = narrow_lookups(roots);
    roots = separate_weights(roots);
    roots = unroll_short_axes(roots);
  }
  roots = narrow_matmuls(roots, options.precision);
  if (options.watch) roots = add_watch(roots);
  roots = split_reductions(roots);
  roots = close_loops(roots);
  Lowered lowered =
      lower(inputs, roots, updated,
            fuse(roots, options.fuse, updated.first(in_place ? updated.size() : 0)),
            {.precision = options.precision,
             .steps_per_pass = options.steps_per_pass,
             .fuses_loops = options.fuse && !options.watch && options.steps_per_pass == 0,
             .earlier_checks = std::move(earlier_checks),
             .compile_body = [&](const LoopBody& body, auto checks) {
               return compile_body(body, std::move(checks), options, backends);
             }});
  if (options.fuse) {
    merge_conversions(lowered);
    merge_updates(lowered, in_place);
    merge_undo_reads(lowered);
    delay_matmuls(lowered);
    gather_thin_matmuls(lowered);
  }
  order_overwrites(lowered);
  verify(*lowered.program);
  return lowered;
}

Lowered compile_body(const LoopBody& body, std::vector<IndexCheck> earlier_checks,
                     const CompileOptions& options, const Backends& backends) {
  // A loop also holds each state's initial value.
  std::vector<Expr> roots =
      write_states_in_place(body.results(), body.states, most_bytes_in_place(options) / 2);
  if (options.fuse && !options.watch) roots = find_attention(roots);
  roots = expand_unclaimed(roots, options, backends);
  roots = without_derivatives(roots);
  roots = eliminate_common_subexpressions(roots);
  roots = simplify(roots);
  roots = with_fusable_copies(std::move(roots));
  return to_program(body.parameters(), roots, {}, /*in_place=*/false, std::move(earlier_checks),
                    options, backends);
}

// Takes out the work that is the same in every run, including the `requested` values.
Precomputed without_invariants(std::vector<Expr> roots, std::span<const Expr> requested,
                               std::span<const Expr> inputs, std::span<const Expr> updated,
                               const CompileOptions& options, const Backends& backends) {
  // The requested values go along as roots, since these passes replace their nodes.
  const std::size_t count = roots.size();
  roots.insert(roots.end(), requested.begin(), requested.end());
  // In a graph without inputs or updates every value is invariant, and is what a run is for.
  const bool has_other_work = !options.watch && (!inputs.empty() || !updated.empty());
  const bool is_for_the_host = !options.may_use_device || !backends.device->may_start();
  if (has_other_work) roots = fold_constants(roots, /*of_any_size=*/is_for_the_host, backends);
  if (options.runs_repeatedly) {
    const bool on_device = options.may_use_device && options.device_memory_limit == 0;
    roots = snapshot_constants(roots, on_device ? backends.device.get() : nullptr);
  }
  // A memory limit would have to cover the precomputed values, and all that they come from.
  if (!options.runs_repeatedly || !options.fuse || options.watch ||
      (!is_for_the_host && options.device_memory_limit > 0)) {
    roots.resize(count);
    return {std::move(roots), {}};
  }
  return precompute(std::span(roots).first(count),
                    {.updated = updated,
                     .requested = std::span(roots).subspan(count),
                     .is_automatic = has_other_work,
                     .compile = [&](std::span<const Expr> values) {
                       return to_program({}, {values.begin(), values.end()}, {}, /*in_place=*/false,
                                         {}, options, backends)
                           .program;
                     }});
}

}  // namespace

Lowered compile(const Graph& graph, const CompileOptions& options, const Backends& backends) {
  // The roots are the probes, then the outputs, then the new values of `updated`. Each pass visits
  // only what they need, so no separate pass has to remove dead code.
  std::vector<Expr> updated;
  for (const Update& update : graph.updates()) updated.push_back(update.variable);
  std::vector<Expr> roots = roots_of(graph.outputs(), graph.updates());
  roots = add_traces(roots, options.traced, options.on_trace);
  roots = write_variables_in_place(roots, updated, most_bytes_in_place(options));
  if (options.fuse && !options.watch) roots = find_attention(roots);
  roots = expand_unclaimed(roots, options, backends);
  roots = without_derivatives(roots);
  number_draws(roots, updated);
  const bool in_place =
      most_bytes_in_place(options) > 0 && is_worth_updating_in_place(roots, updated);
  roots = guard_updates(roots, updated, /*reports=*/in_place);
  roots = eliminate_common_subexpressions(roots);
  roots = simplify(roots);
  const Precomputed rest = without_invariants(std::move(roots), /*requested=*/{}, graph.inputs(),
                                              updated, options, backends);
  Lowered lowered =
      to_program(graph.inputs(), rest.roots, updated, in_place, {}, options, backends);
  rest.attach_to(*lowered.program);
  if (options.fuse) allow_reusing_operands(*lowered.program);
  return lowered;
}

}  // namespace muricea
