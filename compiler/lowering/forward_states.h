#pragma once

#include "muricea/vm/ir/program.h"

namespace muricea {

/// Removes the copy in a loop that hands a state on unchanged, as a leapfrog scheme makes this
/// step's field the next step's previous one. The body is written out twice, and then both states
/// are values that it has computed. It does nothing to a loop that is unrolled already.
///
///     u' = f(u, p); p' = copy u   →   p'' = f(u, p); u'' = f(p'', u)
void forward_states(Loop& loop);

}  // namespace muricea
