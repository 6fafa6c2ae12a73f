// How the weights of a line are dealt out to the lanes of vectors. Any order will do, since the
// few rows are cheap to reorder. So vectors lie along an axis on which each load of the weights
// has neighbouring elements or a single one, whichever way the format packs them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cpu/thin_matmul/product.h"

namespace muricea::cpu {

/// A part of every line, which one loop takes.
struct Stretch {
  /// Its axes number the lines, then the runs, and then the points of a run. Vectors lie along the
  /// last.
  Fused weights;
  /// The points in a vector, which is 1 for those that fill none.
  int points;
};

struct LineLayout {
  std::vector<Stretch> stretches;
  /// For each position in a line as the stretches store it, the true position. It is empty if they
  /// are the same.
  std::vector<std::int32_t> order;
};

inline constexpr int kFewestLanes = 8;

/// Returns nothing if no axis suits vectors.
std::optional<LineLayout> line_layout(const ThinProduct& product, int most_lanes);

}  // namespace muricea::cpu
