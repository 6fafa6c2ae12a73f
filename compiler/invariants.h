// An invariant is a value that is the same in every run. Two passes take invariants out of a graph:
// `fold_constants` computes them while compiling, and `precompute` leaves that to the first run.
#pragma once

#include <span>
#include <vector>

#include "muricea/graph/node_map.h"

namespace muricea {

/// A value of up to this many elements costs nothing to keep.
inline constexpr std::int64_t kFewElements = 64;

/// The nodes that can be computed apart from a run, and only through nodes that pass a test.
class Invariants {
 public:
  /// `admits` decides for constants and Variables, and may rule out any other node.
  Invariants(std::span<const Expr> roots, const NodeTest& admits);
  /// Admits all but the Variables that a graph updates.
  Invariants(std::span<const Expr> roots, std::span<const Expr> updated);

  bool contains(const Node& node) const { return source_bytes_.find(node) != nullptr; }
  /// Whether the node is an invariant that is computed, and has few elements or at most `growth`
  /// times the bytes of the given values that it comes from. A range, a broadcast or a
  /// dequantisation has more, and is cheaper to compute than to load.
  bool is_compact(const Node& node, double growth) const;

 private:
  /// A node's bytes are shared among its users, so that those cannot together take more.
  NodeMap<double> source_bytes_;
};

/// Walks down from the roots, and returns the nodes at which `is_chosen` stops it.
std::vector<Expr> outermost(std::span<const Expr> roots, const NodeTest& is_chosen);

}  // namespace muricea
