#pragma once

#include <span>
#include <unordered_map>

#include "muricea/graph/node.h"
#include "muricea/vm/program.h"

namespace muricea {

/// A program under construction, and the value of each node that is in memory.
class Values {
 public:
  explicit Values(std::span<const Expr> inputs);

  ValueId define(const Node& node);
  /// Defines one for each of a loop's results.
  std::vector<ValueId> define_results(const Node& loop);
  ValueId of(const Node& node);

  Program program;

 private:
  /// For a loop, that of its first result.
  std::unordered_map<const Node*, ValueId> ids_;
};

}  // namespace muricea
