// Asking a backend for an instruction. A backend knows nothing of loops: one runs where all of its
// body can.
#pragma once

#include "muricea/vm/plan.h"

namespace muricea {

Offer offer_of(const Backend& backend, const Instruction& instruction);

/// Gives `compute` its kernel, on its side. Throws as `Backend::prepare` does.
void prepare(Compute& compute, const Program& program, const Backends& backends,
             Counters& counters);

}  // namespace muricea
