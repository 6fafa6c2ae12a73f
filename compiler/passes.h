// The compiler's two stages. passes.cc lists the passes of each, in order.
#pragma once

#include <memory>
#include <vector>

#include "muricea/compiler/lower.h"
#include "muricea/compiler/place.h"
#include "muricea/compiler/probes.h"
#include "muricea/graph/graph.h"

namespace muricea {

struct CompileOptions {
  Precision precision = Precision::full;
  /// Without it every op is an instruction of its own, which tests compare against.
  bool fuse = true;
  int steps_per_pass = 0;
  bool watch = false;
  std::vector<Expr> traced = {};
  TraceSink on_trace = {};
};

/// From a graph to a program that any device can run. `backends` evaluate small constants.
Lowered compile(const Graph& graph, const CompileOptions& options, const Backends& backends);

/// From a program to a plan for these devices.
Plan make_plan(const Program& program, const PlanOptions& options, const Backends& backends,
               Experience experience, Counters& counters);

}  // namespace muricea
