#pragma once

#include <memory>
#include <span>
#include <vector>

#include "muricea/compiler/fuse.h"
#include "muricea/vm/program.h"

namespace muricea {

struct Lowered {
  std::shared_ptr<Program> program;
  /// The graph that it came from, and for each instruction the nodes that it computes.
  std::vector<Expr> outputs;
  std::vector<std::vector<const Node*>> nodes;
};

/// Turns each unit into an instruction, and each node that is in memory into a value.
///
///     { add, tanh }   →   load a; load b; add; tanh; store
///
/// The roots that are not probes are the outputs, and the last of them the new values of `updated`.
/// One that is given, or is another output, is copied, so that each has memory of its own.
Lowered lower(std::span<const Expr> inputs, std::span<const Expr> roots,
              std::span<const Expr> updated, const std::vector<Unit>& units, Precision precision);

}  // namespace muricea
