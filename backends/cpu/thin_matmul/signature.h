// Descriptions that are equal only for work that computes the same, so that it is prepared once.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/vm/ir/thin_matmul.h"

namespace muricea::cpu {

using Signature = std::vector<std::int64_t>;

/// Both return nothing if there is a step other than arithmetic, plain loads and reductions.
std::optional<Signature> signature_of(const Fused& fused);
std::optional<Signature> signature_of(const ThinMatmul& matmul);

}  // namespace muricea::cpu
