#pragma once

#include "muricea/vm/plan.h"

namespace muricea {

/// Gives each intermediate value and each kernel's scratch memory an offset in its side's arena.
/// Memory that is no longer needed is reused.
///
///     a = f(x); b = g(a); c = h(b)   →   a at 0; b after it; c at 0 again
///
/// Instructions that share memory cannot run concurrently. In a plan that is replayed, the memory
/// of a small instruction is therefore left unused for the next few.
void plan_memory(const Program& program, Plan& plan);

/// Adds to the plan's peaks what its planned precomputations hold beyond the results that it reads:
/// their arenas, and the constants and Variables that only they read.
void count_precomputations(const Program& program, Plan& plan);

}  // namespace muricea
