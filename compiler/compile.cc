#include "muricea/compiler/compile.h"

#include <utility>

#include "muricea/compiler/attention/find_attention.h"
#include "muricea/compiler/attention/lower_attention.h"
#include "muricea/compiler/fold_constants.h"
#include "muricea/compiler/fusion/fuse.h"
#include "muricea/compiler/layout/choose_layouts.h"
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
#include "muricea/compiler/transpose_filters.h"
#include "muricea/compiler/weights/narrow_lookups.h"
#include "muricea/compiler/weights/separate_weights.h"
#include "muricea/graph/loop.h"
#include "muricea/graph/traversal.h"
#include "muricea/graph/unwrap.h"
#include "muricea/ops/convolution/record.h"

namespace muricea {
namespace {

Lowered compile_body(const LoopBody& body, std::vector<IndexCheck> earlier_checks,
                     const CompileOptions& options, const Backends& backends);

bool may_use_a_gpu(const CompileOptions& options, const Backends& backends) {
  return options.may_use_device && backends.device->may_start();
}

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

// With `watch` no composite is claimed, so that the values inside them are checked too.
bool is_claimed(const Node& composite, const CompileOptions& options, const Backends& backends) {
  const OpCall call = op_call(composite);
  if ((call.attention || convolution_in(call)) && !suits_a_kernel(call, options, backends))
    return false;
  return !options.watch &&
         (backends.host->claims(call) || (options.may_use_device && backends.device->claims(call)));
}

// Expands the composites that no backend claims, and drops what only derivatives need. For a GPU,
// convolutions wait until their layouts are chosen, which depend on the expansions round them.
std::vector<Expr> without_composites(std::vector<Expr> roots, const CompileOptions& options,
                                     const Backends& backends) {
  const NodeTest is_kept = [&](const Node& node) { return is_claimed(node, options, backends); };
  if (options.fuse && !options.watch) roots = find_attention(roots);
  bool has_convolutions = false;
  roots = without_derivatives(expand_composites(roots, [&](const Node& composite) {
    const bool waits = composite.is<op::Convolution>() && may_use_a_gpu(options, backends);
    has_convolutions = has_convolutions || waits;
    return waits || is_kept(composite);
  }));
  if (!has_convolutions) return roots;
  // The rewrites of `simplify` would not see through the transposes.
  roots = choose_layouts(simplify(eliminate_common_subexpressions(roots)), is_kept);
  return simplify(without_derivatives(expand_composites(roots, is_kept)));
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
             .compile_body =
                 [&](const LoopBody& body, auto checks) {
                   return compile_body(body, std::move(checks), options, backends);
                 },
             .compile_expansion =
                 [&](const LoopBody& body, auto checks) {
                   // It is mostly the CPU that runs an expansion, in place of a GPU's kernel.
                   CompileOptions for_the_host = options;
                   for_the_host.may_use_device = false;
                   return compile_body(body, std::move(checks), for_the_host, backends);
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
  roots = without_composites(std::move(roots), options, backends);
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
  if (has_other_work)
    roots = fold_constants(roots, /*of_any_size=*/!may_use_a_gpu(options, backends), backends);
  if (options.runs_repeatedly) {
    const bool on_device = options.may_use_device && options.device_memory_limit == 0;
    roots = snapshot_constants(roots, on_device ? backends.device.get() : nullptr);
  }
  // A memory limit would have to cover the precomputed values, and all that they come from.
  if (!options.runs_repeatedly || !options.fuse || options.watch ||
      (may_use_a_gpu(options, backends) && options.device_memory_limit > 0)) {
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
  roots = without_composites(std::move(roots), options, backends);
  number_draws(roots, updated);
  const bool in_place =
      most_bytes_in_place(options) > 0 && is_worth_updating_in_place(roots, updated);
  roots = guard_updates(roots, updated, /*reports=*/in_place);
  roots = eliminate_common_subexpressions(roots);
  roots = simplify(roots);
  std::vector<Expr> weights = rearranged_weights(roots);
  if (options.runs_repeatedly && !may_use_a_gpu(options, backends))
    roots = transpose_filters(roots, updated, weights);
  const Precomputed rest =
      without_invariants(std::move(roots), weights, graph.inputs(), updated, options, backends);
  Lowered lowered =
      to_program(graph.inputs(), rest.roots, updated, in_place, {}, options, backends);
  rest.attach_to(*lowered.program);
  if (options.fuse) allow_reusing_operands(*lowered.program);
  return lowered;
}

}  // namespace muricea
