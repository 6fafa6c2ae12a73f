#pragma once

#include <memory>
#include <span>
#include <vector>

#include "muricea/compiler/fuse.h"
#include "muricea/vm/program.h"

namespace muricea {

struct Lowered {
  std::shared_ptr<const Program> program;
  /// The graph that it came from, and for each instruction the nodes that it computes.
  std::vector<Expr> outputs;
  std::vector<std::vector<const Node*>> nodes;
};

/// Turns each unit into an instruction, and each node that is in memory into a value.
///
///     { add, tanh }   →   load a; load b; add; tanh; store
///
/// The roots that are not probes are the outputs. One that is an input, a constant or another
/// output is copied, so that every result has memory of its own.
Lowered lower(std::span<const Expr> inputs, std::span<const Expr> roots,
              const std::vector<Unit>& units, Precision precision);

}  // namespace muricea
