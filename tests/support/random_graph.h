#pragma once

#include <cstdint>
#include <vector>

#include "muricea/graph/graph.h"
#include "muricea/tests/support/arrays.h"

namespace muricea::test {

struct RandomGraph {
  Graph graph;
  std::vector<Tensor> inputs;
  /// The reference's outputs. Only those of an integer graph are exact.
  std::vector<Array> expected;
};

/// A seeded graph of elementwise ops, views, shifts, reductions, gathers, joins and products. With
/// a float dtype it has no sums, so that no result depends on the order of any work.
RandomGraph random_graph(std::uint64_t seed, DType dtype);

}  // namespace muricea::test
