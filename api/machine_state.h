// The state behind a Machine's handle.
#pragma once

#include <memory>
#include <vector>

#include "muricea/api/call_checks.h"
#include "muricea/api/layout_variants.h"
#include "muricea/api/machine.h"
#include "muricea/compiler/compile.h"
#include "muricea/compiler/planning/planning.h"
#include "muricea/vm/caller_streams.h"
#include "muricea/vm/run/executor.h"

namespace muricea {

/// Settings that are not public. `eval`, `jit` and the tests choose them.
struct MachineSetup {
  /// A backend that is null here is replaced by the default one.
  Backends backends = {};
  /// Start-up costs are spread over this many runs. With 1, the Machine is run at once and then
  /// dropped, so its constants need not be copied.
  int expected_runs = 1000;
  bool fuse = true;
  std::size_t host_tile_bytes = kHostTileBytes;
  /// Whether the Machine belongs to a `jit`. A `jit` has many Machines, so they share their working
  /// space even with `threads = 1`.
  bool of_jit = false;
};

/// Returns the placement to use, which is MURICEA_PLACEMENT if that is set and `given` is
/// `automatic`.
Placement effective_placement(Placement given);

/// Collects the options that decide how kernels are chosen and compiled. Throws an Error for a
/// Blocking that no matmul could use.
KernelPolicy kernel_policy(const Options& options);

using detail::MachineState;
struct detail::MachineState {
  MachineState(const Graph& graph, const Options& options, const MachineSetup& setup);

  static Machine make(const Graph& graph, const Options& options, const MachineSetup& setup);
  static MachineState& of(const Machine& machine);

  /// Implements `run` and `run_into`. If `outputs` is null, it returns new tensors.
  std::vector<Tensor> run(const Arguments& given, const Arguments* outputs,
                          const RunOptions& options);

  std::vector<Expr> inputs;
  /// The constants of the graph as the user wrote it. The program has copies of them.
  std::vector<ConstantMemory> constants;
  Backends backends;
  CallerStreams::User stream_user;
  Lowered lowered;
  Executor executor;
  LayoutVariants variants;
  ObjectPool<CheckedArguments> arguments;
};

}  // namespace muricea
