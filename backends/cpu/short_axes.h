#pragma once

#include <optional>

#include "muricea/vm/ir/fused.h"

namespace muricea::cpu {

/// If the kernel's last axes are too short to fill a vector, and unrolling them (vm/ir/unroll.h)
/// moves fewer elements one by one, returns the unrolled kernel. Its vectors run across many points
/// or matrices, with one component of each.
std::optional<Fused> with_short_axes_unrolled(const Fused& fused);

}  // namespace muricea::cpu
