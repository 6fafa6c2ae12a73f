// An elementwise formula of given arrays, each of whose rows comes from the same row of those. The
// arrays may have other shapes, as long as their first axes are multiples of the number of rows.
// For example, codes [V, G, 32] and scales [V · G, 1] both split into V equal runs of memory.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "muricea/graph/node.h"

namespace muricea {

struct RowChoice {
  std::int64_t rows;
  std::int64_t chosen;
  /// Returns the chosen rows of a given array, in any shape.
  std::function<Expr(const Expr& array)> pick;
};

/// Builds the formula anew, for the chosen rows alone. Returns nothing unless it is a short one,
/// which computes something from at least one array with those rows.
std::optional<Expr> formula_of_rows(const Expr& formula, const RowChoice& choice);

/// Applies a reshape or a broadcast, unless x already has the shape.
Expr view_as(Op view, const Expr& x, const Shape& shape);

}  // namespace muricea
