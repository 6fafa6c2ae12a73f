#pragma once

#include "muricea/graph/node.h"

namespace muricea {

/// The index space of a scatter's kernel. Its rows are the result's axes other than the indexed
/// one.
struct ScatterSpace {
  Shape space;
  int kept;
  /// The maps to the operands, and to the result with the indexed coordinate at 0.
  IndexMap operands;
  IndexMap result;
};

ScatterSpace scatter_space(const Node& scatter);

}  // namespace muricea
