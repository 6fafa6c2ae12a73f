// Checkpointing for a loop's gradient. Its n steps become a loop over √n stretches, each of which
// is a loop of √n steps. The gradient of that stores one state for each stretch. Just before it
// passes through a stretch, it runs the stretch again and stores all of its states.
#pragma once

#include "muricea/graph/loop.h"

namespace muricea {

/// Whether `in_stretches` can take the loop, and would save memory.
bool can_run_in_stretches(const op::Loop& loop);

/// The results of the loop on these operands, computed by stretches and then the remaining steps.
Exprs in_stretches(const op::Loop& loop, const Exprs& operands);

}  // namespace muricea
