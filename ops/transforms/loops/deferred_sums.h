// A capture that a loop's step broadcasts gets, as its gradient, a sum over all points and all
// steps. If each step summed over the points, they would have to wait for each other. So where they
// are otherwise independent, each keeps a total of its own, and the totals are summed after the
// loop. The backward loop can then be one kernel (compiler/lowering/fuse_loop.h).
#pragma once

#include <vector>

#include "muricea/graph/loop.h"

namespace muricea {

struct SpreadCapture {
  /// Equal nodes of the body, which broadcast the capture or a view of it.
  Exprs broadcasts;
  /// The capture's index among the body's parameters.
  std::size_t capture;
};

/// The broadcasts of `active` captures whose sums should wait until after the loop.
std::vector<SpreadCapture> spread_captures(const LoopBody& body, const std::vector<bool>& active);

}  // namespace muricea
