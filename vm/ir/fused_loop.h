// A loop whose points are independent: each point's next state depends on no other point's. One
// kernel can then take all the steps for some points, and keep their states out of memory.
#pragma once

#include <vector>

#include "muricea/vm/ir/fused.h"

namespace muricea {

struct FusedLoop {
  /// One step, as an elementwise kernel over the loop's own inputs and outputs. Its maps into a
  /// stack reach one row. A store whose map does not vary is of a value that all points share, such
  /// as the step's number.
  Fused step;

  /// A value that passes from each step to the next. A point may have several in one state, such as
  /// the three of an [n, 3] array.
  struct Carried {
    /// The step that loads its initial value, and the store of its next value.
    int load;
    int store;
  };
  std::vector<Carried> carried = {};

  /// For each step, whether it has to be computed in every step of the loop, and not once before.
  std::vector<bool> repeats = {};
};

}  // namespace muricea
