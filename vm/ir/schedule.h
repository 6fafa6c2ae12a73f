// The order in which a backend works through a fused kernel's rows.
#pragma once

#include <vector>

#include "muricea/vm/ir/fused.h"

namespace muricea {

/// One pass along a row. Softmax takes three: one for the maximum, one for the sum, and one to
/// store.
struct Pass {
  std::vector<int> row_steps;      ///< computed once for the row, before the pass
  std::vector<int> element_steps;  ///< computed at each point of the row
  std::vector<int> reductions;     ///< accumulated at each point, and known after the pass
  std::vector<int> stores;         ///< written at each point
};

/// The steps and stores of a fused kernel, grouped by when they run.
struct Schedule {
  /// For each step, whether it has a value at each point of a row rather than one for the row.
  std::vector<bool> per_element;
  /// This is empty if the kernel has no reductions.
  std::vector<Pass> passes;
  /// The steps and stores that run once for each row, after the last pass.
  std::vector<int> last_row_steps;
  std::vector<int> row_stores;
};

/// With `resident`, a whole row's values are kept from one pass to the next. Otherwise each pass
/// recomputes everything that it needs.
Schedule make_schedule(const Fused& fused, bool resident);

/// Computes `Schedule::per_element` alone.
std::vector<bool> per_element_steps(const Fused& fused);

/// For each step, whether its value may change along the axis.
std::vector<bool> steps_that_vary(const Fused& fused, int axis);

/// The number of passes along each row. A row can be split into parts only if this is 1.
int pass_count(const Fused& fused);

}  // namespace muricea
