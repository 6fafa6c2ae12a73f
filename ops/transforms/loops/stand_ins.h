// Outside values that a transform adds to the body of an existing loop.
//
// A body takes every node that is newer than its beginning for its own. If it read such a value
// directly, a random draw that the value depends on would be drawn again in each step. So the body
// reads a parameter in its place, which is replaced in the finished loop's operands.
#pragma once

#include <cstdint>

#include "muricea/graph/loop.h"

namespace muricea {

class StandIns {
 public:
  /// Returns what the body reads in the place of `value`.
  Expr add(const Expr& value);

  /// Creates the loop node and returns its results.
  Exprs finish(OpenLoop loop) const;

 private:
  std::uint64_t since_ = Node::next_serial();
  Exprs parameters_;
  Exprs values_;
};

/// Opens a loop node, and lists its captures, which are then its own operands.
OpenLoop opened_with_captures(const Node& loop);

}  // namespace muricea
