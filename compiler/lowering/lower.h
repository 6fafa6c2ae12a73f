#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "muricea/compiler/fusion/fuse.h"
#include "muricea/vm/ir/program.h"

namespace muricea {

struct Lowered {
  std::shared_ptr<Program> program;
  /// The outputs of the compiled graph and, for each instruction, the nodes that it computes.
  std::vector<Expr> outputs;
  std::vector<std::vector<const Node*>> nodes;
};

using BodyCompiler = std::function<Lowered(const LoopBody& body, std::vector<IndexCheck> earlier)>;

struct LowerOptions {
  Precision precision = Precision::full;
  /// The most loop steps that temporal blocking may merge into one pass, or 0 to let it choose.
  int steps_per_pass = 0;
  /// Whether a loop whose points are independent may become one kernel.
  bool fuses_loops = false;
  /// When lowering a loop's body, the enclosing program's index checks. The body appends its own.
  std::vector<IndexCheck> earlier_checks = {};
  /// For the body of a loop, and for the expansion of a composite that a backend claims.
  BodyCompiler compile_body = {};
  BodyCompiler compile_expansion = {};
};

/// Turns each fusion unit into an instruction, and each node that is stored in memory into a value.
///
///     { add, tanh }   →   load a; load b; add; tanh; store
///
/// The roots that are not probes are the outputs, and the last outputs are the new values of
/// `updated`. An output that is an input, a constant, a Variable or another output is copied, so
/// that each output has its own memory.
Lowered lower(std::span<const Expr> inputs, std::span<const Expr> roots,
              std::span<const Expr> updated, const std::vector<Unit>& units, LowerOptions options);

/// Appends an instruction that copies the value, unless it is empty, and returns the copy.
ValueId add_copy(Program& program, ValueId source);

}  // namespace muricea
