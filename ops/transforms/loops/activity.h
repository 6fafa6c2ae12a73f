// Activity analysis, which finds the values of a loop that need a gradient. Carrying zeros for the
// others would cost time, and would give NaN where their derivatives are infinite.
#pragma once

#include <vector>

#include "muricea/graph/loop.h"

namespace muricea {

/// Marks the loop parameters that, over any number of steps, both depend on a parameter that
/// `varies` and influence a result that `has_gradient`.
std::vector<bool> active_parameters(const LoopBody& body, const std::vector<bool>& has_gradient,
                                    const std::vector<bool>& varies);

}  // namespace muricea
