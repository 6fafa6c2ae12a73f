// The compiler's first stage. compile.cc lists its passes, in order.
#pragma once

#include <memory>
#include <vector>

#include "muricea/compiler/lowering/lower.h"
#include "muricea/compiler/passes/probes.h"
#include "muricea/graph/graph.h"
#include "muricea/vm/backend.h"

namespace muricea {

struct CompileOptions {
  Precision precision = Precision::full;
  /// Whether to fuse ops. Without fusion each op is its own instruction, which tests use as a
  /// baseline.
  bool fuse = true;
  int steps_per_pass = 0;
  bool watch = false;
  std::vector<Expr> traced = {};
  TraceSink on_trace = {};
  /// Whether any part of the program may run on the accelerator.
  bool may_use_device = false;
  /// Whether the program is kept for many runs. It then copies constants, which the user may
  /// overwrite, and does work that does not change only once.
  bool runs_repeatedly = false;
  /// The most memory that the accelerator may use, or 0 if there is no limit.
  std::size_t device_memory_limit = 0;
};

/// Compiles a graph to a program that any device can run. `backends` fold constants and say
/// which composites they have kernels for.
Lowered compile(const Graph& graph, const CompileOptions& options, const Backends& backends);

}  // namespace muricea
