#pragma once

#include <vector>

#include "muricea/vm/plan.h"

namespace muricea {

/// Puts each of the program's precomputations on the side where the plan reads its results, and on
/// the accelerator if that is both. Their own plans are left to be made.
std::vector<PlannedPrecomputation> place_precomputations(const Program& program, const Plan& plan);

}  // namespace muricea
