// Matmuls together with their epilogues (the elementwise work that follows each), for a backend
// that runs them as one kernel.
#pragma once

#include <optional>
#include <vector>

#include "muricea/vm/ir/convolution.h"
#include "muricea/vm/ir/matmul.h"

namespace muricea {

inline constexpr int kMostSections = 4;

/// One matmul of a chain, with its epilogue.
struct MatmulStage {
  Matmul matmul;
  /// The operands' positions among the instruction's inputs. `a` is unused after the first stage,
  /// where the previous stage supplies it.
  int a;
  int b;
  /// The elementwise work. Its space has a point for each result of one section, in row-major
  /// order, and it reads them with `step::Result`.
  Fused epilogue;
  /// The epilogue step whose values become the next stage's `a`.
  std::optional<int> carried = {};
  /// The matmul's columns are cut into this many equal sections, which the epilogue reads side by
  /// side, as an LSTM does its four gates. With more than one, there are no batch axes and no other
  /// stages.
  int sections = 1;
  /// If set, the stage is this convolution of `a` and `b`, and the chain's only one. `matmul` then
  /// describes just its results.
  std::optional<Convolution> convolution = {};
};

/// If there are several stages, they have no batch axes and the same number of rows, and no row
/// reads what another row computes.
struct MatmulChain {
  std::vector<MatmulStage> stages;
};

/// Returns a stage with a trivial epilogue, which stores input 0 times input 1 in output 0.
MatmulStage bare_stage(const Matmul& matmul);
MatmulStage bare_stage(const Convolution& convolution);

}  // namespace muricea
