// Decides which updates belong in one kernel when they are written in place.
//
// Such a kernel runs at the very end (compiler/scheduling/merge_updates.h), so it should write
// nothing but updates, and no other kernel there should read the Variables that it overwrites. A
// family is a set of Variables whose updates read one another element by element, as do a parameter
// and its two moments in Adam.
#pragma once

#include <cstddef>
#include <span>

#include "muricea/graph/node_map.h"

namespace muricea {

/// Gives each elementwise update the number of its family, which is not 0. The last roots are the
/// updates of `variables`. Scalars get no family, since any number of them fit into one launch.
NodeMap<std::size_t> update_families(std::span<const Expr> roots, std::span<const Expr> variables);

}  // namespace muricea
