#pragma once

#include <optional>
#include <span>
#include <vector>

#include "muricea/graph/node.h"
#include "muricea/vm/ir/program.h"

namespace muricea {

/// Writes a whole step of the loop as one elementwise kernel, if its points are independent. The
/// points are some axes of the states. Any other axes have to be short, and are written out, as are
/// states that all points share.
///
///     (u: [n, 2], t) → (stack(u[:, 1], -t * u[:, 0]), t + 1)
///     over [n]: a = u[i, 0]; b = u[i, 1]; t = t[0]; u[i, 0] = b; u[i, 1] = -t * a; t[0] = t + 1
///
/// `results` are those of the closed body, after the graph passes. The kernel's index checks are
/// appended to `checks`.
std::optional<FusedLoop> fuse_loop(const Loop& loop, std::span<const Expr> parameters,
                                   std::span<const Expr> results, std::vector<IndexCheck>& checks);

}  // namespace muricea
