// Sparse gradients for a table from which each loop step gathers a few rows. Adding a full-size
// gradient in every step would make the loop's time quadratic, so the steps' rows are collected,
// and scattered once. An inner loop or a branch hands its rows on to the loop around it, as if they
// came from one gather in that loop's step.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "muricea/graph/loop.h"

namespace muricea {

struct RowLookup {
  Expr gather;
  /// The index, among the body's parameters, of the capture that the gather reads.
  std::size_t table;
};

struct GatherGradient {
  Expr gather;
  Expr gradient;
};

/// Returns the lookup, if the gather reads a small part of an `active` capture of the body.
std::optional<RowLookup> as_row_lookup(const Expr& gather, const LoopBody& body,
                                       const std::vector<bool>& active);

/// The gathers in the body that are such lookups.
std::vector<RowLookup> row_lookups(const LoopBody& body, const std::vector<bool>& active);

/// The indices that a step has to collect, beside the gather's gradient.
Expr indices_to_collect(const Expr& gather);

/// One gather for all steps, given their stacked `gradients` and `indices`.
GatherGradient of_all_steps(const Expr& gather, const Expr& gradients, const Expr& indices);

/// The gradient of `table`, a view of which the gather reads.
Expr scatter_rows(std::string_view caller, const GatherGradient& rows, const Expr& table);

}  // namespace muricea
