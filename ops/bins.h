#pragma once

#include <vector>

#include "muricea/graph/expr.h"

namespace muricea {

/// The i32 bin of each real value, or -1, by exact comparison with the ascending `edges`.
Expr bin_numbers(const Expr& x, const std::vector<double>& edges);

}  // namespace muricea
