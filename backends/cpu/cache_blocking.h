// Splits a kernel into pieces whose points come in an order that suits the caches. Each function
// returns nothing for work of another kind.
#pragma once

#include <vector>

#include "muricea/vm/ir/fused.h"

namespace muricea::cpu {

/// Elementwise work that reads a transposed operand goes square by square, so that every cache line
/// that is touched is used in full.
std::vector<Fused> in_squares(const Fused& fused);

/// A reduction that reads few values many times, as between all pairs of two sets of points, goes
/// through narrow strips of its rows. Their states and their own values then stay in the
/// first-level cache, and the vectors lie across the rows.
std::vector<Fused> in_strips(const Fused& fused);

}  // namespace muricea::cpu
