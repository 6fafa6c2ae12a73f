#pragma once

#include "muricea/ops/support/pushforward.h"

namespace muricea {

/// The JVP of a loop. It is the same loop, which also carries the tangent of each state, so it
/// needs no memory for past steps, and no bound on their number.
Exprs loop_tangents(const Pushforward& pushforward);

}  // namespace muricea
