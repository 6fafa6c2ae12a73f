#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node.h"

namespace muricea {

/// Keeps a bad index from corrupting Variables. A GPU reports a bad index only after the run has
/// returned and its updates have been committed, so each update is rewritten to keep the old value
/// unless all of the run's indices are in range. The last roots are the updates of `variables`.
///
///     w = w - f(take(x, i))   →   w = where(all(-n ≤ i < n), w - f(take(x, i)), w)
///
/// An `Overwrite` takes the condition as a further operand, which it cannot if an index depends on
/// its result. Nor does this look into loops. In those cases the run waits for the GPU instead.
///
/// With `reports`, the guard also reports a gather's bad index itself. An update that gathers then
/// finds nothing new, and so may run after the run's last check.
std::vector<Expr> guard_updates(std::vector<Expr> roots, std::span<const Expr> variables,
                                bool reports);

}  // namespace muricea
