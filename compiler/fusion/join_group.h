// Which nodes fit into one kernel. fuse.cc decides which of them should share one.
#pragma once

#include "muricea/compiler/fusion/open_group.h"

namespace muricea {

/// Adds the node to the group of `at`, and returns whether it could. A failure changes nothing.
bool join_group(Demands& demands, const Node& node, Use at, bool stored);

}  // namespace muricea
