#pragma once

#include <optional>

#include "muricea/ops/formulas/stable_forms.h"

namespace muricea {

/// Recognises the last matmul of attention that is written out, and returns it as the one op. Both
/// the compiler and `grad` use this.
///
///     matmul(softmax(where(mask, matmul(q, kᵀ) / 8, -∞)), v)   →   attention(q, k, v)
///
/// Any chain of elementwise ops may lie between the first matmul and the softmax, and the scores
/// are no longer rounded to 16 bits along it. A query that sees no key still gives NaN.
std::optional<StableForm> written_out_attention(const Node& node);

}  // namespace muricea
