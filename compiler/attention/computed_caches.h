#pragma once

#include <optional>

#include "muricea/compiler/attention/step_writer.h"

namespace muricea {

/// Returns the steps that make attention's k or v, if that is elementwise work on a cache. As a
/// kernel of its own it would cover the cache's whole capacity, and attention knows the length.
///
///     cast(codes, bf16) * scales   →   load codes; cast; load scales; multiply; store
std::optional<Fused> steps_from_cache(const Node& operand, const InputNumber& input_number);

}  // namespace muricea
