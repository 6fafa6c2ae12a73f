#pragma once

#include <span>
#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// Takes a few rows of an elementwise expression from the values that it is computed from, so that
/// the other rows are never computed. An embedding thus reads a quantised table as it is stored.
///
///     take(q * scales, i, 0)   →   take(q, i, 0) * take(scales, i, 0)
std::vector<Expr> narrow_lookups(std::span<const Expr> roots);

}  // namespace muricea
