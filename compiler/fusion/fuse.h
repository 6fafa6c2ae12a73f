#pragma once

#include <span>
#include <vector>

#include "muricea/compiler/fusion/group.h"

namespace muricea {

/// Divides the graph into units, each of which becomes one instruction, in an order in which they
/// can run.
///
///     m = max(x, 1); e = exp(x - m); y = matmul(e / sum(e, 1), w)
///       →  { max, subtract, exp, sum, divide }  { matmul }
///
/// It makes one pass from the roots to the leaves. A node joins the earliest group that uses it,
/// and is also stored if anything else needs it. Hence no cycle can arise, and nothing is computed
/// twice unless that is cheaper than storing it (recompute.h). With `enabled` off, only views are
/// folded. The last roots are the updates of `in_place`, whose kernels are kept apart from other
/// work (update_families.h).
std::vector<Unit> fuse(std::span<const Expr> roots, bool enabled,
                       std::span<const Expr> in_place = {});

}  // namespace muricea
