// Which values of a loop differ from item to item. That has to be known before its body is mapped,
// since a state has one shape in all steps.
#pragma once

#include <vector>

#include "muricea/graph/loop.h"

namespace muricea {

struct MappedLoop {
  std::vector<bool> parameters;
  /// A result that is marked may still turn out to be shared.
  std::vector<bool> results;
  /// Whether the items differ in their number of steps. All results are then mapped.
  bool stops_by_item;
};

/// `operands` says which of the loop's are mapped.
MappedLoop mapped_values(const op::Loop& loop, const std::vector<bool>& operands);

}  // namespace muricea
