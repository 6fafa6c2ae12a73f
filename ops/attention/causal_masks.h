#pragma once

#include <optional>

#include "muricea/graph/node.h"

namespace muricea {

/// Recognises a condition on the last two axes [i, j] that is made of `arange`, `tril` or `triu`,
/// and has one value wherever j ≤ i and the other elsewhere. Returns the first of those.
std::optional<bool> value_on_lower_triangle(const Node& condition);

}  // namespace muricea
