#pragma once

#include <optional>

#include "muricea/vm/ir/fused.h"

namespace muricea::cpu {

/// If the kernel's last axes are too short to fill a vector, and unrolling them (vm/ir/unroll.h)
/// moves fewer elements one by one, returns the unrolled kernel. Its vectors run across many points
/// or matrices, with one component of each.
std::optional<Fused> with_short_axes_unrolled(const Fused& fused);

/// Where the loads hit the cache, as between all pairs of points, storing each term of a reduction
/// and widening it takes longer than computing it. This combines a few terms in registers first.
/// `across` says whether the vectors will lie across the rows.
Fused with_terms_in_groups(const Fused& fused, bool across);

}  // namespace muricea::cpu
