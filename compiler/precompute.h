#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/vm/ir/precomputation.h"

namespace muricea {

struct PrecomputeOptions {
  /// The Variables that the graph updates.
  std::span<const Expr> updated;
  /// Values to precompute whatever their size, such as a weight in another layout. One that depends
  /// on an input or on an updated Variable, or that the roots do not use, is ignored.
  std::span<const Expr> requested;
  /// Whether to choose further values.
  bool is_automatic;
  /// Compiles roots that depend on no input.
  std::function<std::shared_ptr<const Program>(std::span<const Expr> roots)> compile;
};

struct Precomputed {
  std::vector<Expr> roots;
  std::vector<std::shared_ptr<const Precomputation>> precomputations;

  /// Gives the program of the roots those precomputations whose results it reads.
  void attach_to(Program& program) const;
};

/// Moves work on constants and on Variables that the graph does not update into programs of its own
/// (vm/ir/precomputation.h).
///
///     (x - mean) * rsqrt(variance + eps)   →   (x - mean) * placeholder
///
/// By itself it chooses what `fold_constants` has left for a GPU, and small values of Variables
/// where that saves a kernel or work on each element. A large one would hold a weight twice.
/// Values that share no work get separate programs, so a change to a Variable repeats only the work
/// that depends on it. Constants must have been copied: their values may not change any more.
Precomputed precompute(std::span<const Expr> roots, const PrecomputeOptions& options);

}  // namespace muricea
