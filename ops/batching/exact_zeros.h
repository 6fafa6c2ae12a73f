// Keeps 0 · ∞ out of the matmuls of a derivative along given directions.
//
// Such directions are mostly zeros, which have to cancel an infinite weight, as a weight of 0 has
// to cancel an infinite tangent. No fast matmul does that. So the derivative is first computed with
// ordinary matmuls. Only if it then holds a NaN is it computed again, in a branch, with sums of
// guarded products. If all the matmuls are small, those sums are used from the start.
#pragma once

#include <string_view>

#include "muricea/ops/support/batching.h"

namespace muricea {

/// Maps a derivative over the directions that are the items of the batch.
Expr map_with_exact_zeros(const Batch& batch, const Expr& derivative);

/// The same for the derivatives, which may be absent, along one direction. That is held by `seeds`,
/// which nothing else uses.
Exprs with_exact_zeros(std::string_view caller, Exprs derivatives, const Exprs& seeds);

}  // namespace muricea
