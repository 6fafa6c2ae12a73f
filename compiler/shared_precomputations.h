#pragma once

#include <functional>
#include <memory>
#include <span>

#include "muricea/graph/expr.h"
#include "muricea/vm/ir/precomputation.h"

namespace muricea {

/// Returns the precomputation of these values. If a program still has one of the same ops on the
/// same Variables and constants, it is that one, so that Machines hold one copy of the results.
/// Otherwise `build` fills in a new one.
///
/// Sums and matmuls are never shared, since their bits depend on a Machine's options.
std::shared_ptr<const Precomputation> shared_precomputation(
    std::span<const Expr> values, const std::function<void(Precomputation&)>& build);

}  // namespace muricea
