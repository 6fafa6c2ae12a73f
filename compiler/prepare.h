// Asking a backend for an instruction. A backend knows nothing of loops: one runs where all of its
// body can.
#pragma once

#include "muricea/compiler/merge_products.h"
#include "muricea/vm/plan.h"

namespace muricea {

Offer offer_of(const Backend& backend, const Instruction& instruction);

/// Gives `compute` its kernel, on its side. Throws as `Backend::prepare` does.
void prepare(Compute& compute, const Program& program, const Backends& backends,
             Counters& counters);

/// The same for its instruction merged with some before `end`, if the backend can do that.
bool prepare_merged(Compute& compute, const ProductMerger& merger, std::size_t end,
                    Backend& backend, Counters& counters);

}  // namespace muricea
