// Matmuls of a few rows, such as a model's layers at a small batch. Their time goes on reading the
// right operand, the weights, so nothing else should cost a launch or a pass over memory. Each
// operand is therefore a fused expression, and matmuls that share their left operand run together.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "muricea/vm/ir/matmul_chain.h"

namespace muricea {

inline constexpr std::int64_t kMostThinRows = 16;
/// Weights that are computed may be worth taking with more rows, since they are then never stored.
inline constexpr std::int64_t kMostRowsOfComputedWeights = 32;
/// With fewer weights than this, a launch costs more than storing them.
inline constexpr std::int64_t kFewestThinWeights = 1 << 12;

/// Multiplies one left operand, [m, k], by one or more matrices of weights, [k, n] each. The fused
/// kernels in it all number their inputs and outputs as the instruction does.
struct ThinMatmul {
  /// A store to this output goes to the matmul, and not to memory.
  static constexpr int kOperand = -1;

  /// One matrix of weights, as it lies in memory or would if it were stored: a dense array of
  /// lines.
  struct Weights {
    /// Elementwise work, all of whose stores are to `kOperand`. For plain weights it is one load.
    Fused values;
    /// Whether each line is a column, of k elements, as in a linear layer. If not, it is a row.
    bool has_columns;
    std::int64_t line_length;
    /// Whether it loads only constants and Variables, which nothing earlier in a run writes.
    bool is_fixed = false;
  };

  /// The results that one `step::Result` of an epilogue reads.
  struct Section {
    int weights;
    /// Maps the epilogue's space to the columns of those weights.
    IndexMap columns;
  };

  /// Elementwise work on some of the results. Its first axis numbers the m rows. No two points of
  /// any parts read the same result, so each weight is read at most once.
  struct Part {
    std::vector<Section> sections;
    Fused epilogue;
  };

  DType dtype;
  Precision precision;
  std::int64_t m;
  std::int64_t k;
  /// Has m · k points, and one store to `kOperand`, by row-major indices. It may reduce, as a norm
  /// does, and it may store other values too.
  Fused left = {};
  std::vector<Weights> weights = {};
  std::vector<Part> parts = {};
  /// The elements of those inputs of the weights that are small constants of integers, such as the
  /// shifts that unpack a byte. A backend may compile them in.
  std::map<int, std::vector<std::int64_t>> tables = {};
  /// The same for small constants in which the weights look up their codes.
  std::map<int, std::vector<Scalar>> codebooks = {};
};

/// A matmul as few rows times weights. A matrix times one column is seen as its transpose, whose
/// result is the same in memory.
struct ThinView {
  Matmul matmul;
  /// The operands' positions among the instruction's inputs.
  int left;
  int weights;
};

/// Returns nothing unless the matmul is of floats, has no batch axes, and is thin.
std::optional<ThinView> as_thin(const Matmul& matmul);

/// The weights' kernel, arranged for a thread or a vector that takes a *run* of neighbouring
/// elements of a line. Its first axes number the lines, the next ones the runs of a line, and the
/// others the points of a run. Its stores differ only in where they begin within the run.
struct WeightRuns {
  Fused fused;
  int line_axes;
  int outer_axes;

  /// The indices that a map gives at the points of the first run, without its offset.
  std::vector<std::int64_t> within_run(IndexMap map) const;
};

/// Returns nothing if the kernel's axes cannot be cut into runs of that length.
std::optional<WeightRuns> in_runs(const ThinMatmul::Weights& weights, std::int64_t length);

}  // namespace muricea
