#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"
#include "muricea/vm/backend.h"

namespace muricea {

/// Replaces each constant that the user could still write to with a copy of its current values.
///
///     x * constant(t)   →   x * constant(copy of t)
///
/// Machines that are created while a tensor's values stay the same share one copy. The copy of a
/// tensor on `accelerator` stays on that device if it fits. All other copies are on the host, as is
/// every copy if `accelerator` is null.
std::vector<Expr> snapshot_constants(std::span<const Expr> roots, Accelerator* accelerator);

/// Takes a dense host tensor that the compiler has computed. Returns an earlier one with the same
/// values if a Machine still holds that, so that Machines share it, and otherwise the tensor
/// itself.
Tensor shared_with_other_machines(const Tensor& computed);

}  // namespace muricea
