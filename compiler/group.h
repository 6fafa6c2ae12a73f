#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "muricea/compiler/views.h"

namespace muricea {

/// A node that a group computes. All maps start from the group's space.
struct Member {
  Access access;
  /// What it is computed from: other members, numbers, ranges, or values in memory.
  std::vector<Access> operands = {};
  /// What a gather reads, with the gathered axis at 0, or what a window reads.
  Access source = {};
  /// A window reads only where each of these coordinates is at least 0 and below its size.
  struct Bound {
    IndexMap coordinate;
    std::int64_t size;
  };
  std::vector<Bound> bounds = {};
  bool stored = false;
};

/// Nodes that become one fused kernel. Its space has the meaning that `Fused` gives it.
struct Group {
  Shape space;
  int kept;
  /// Users come before their operands.
  std::vector<Member> members = {};

  /// Set if the group fills a part of a concatenation: with what, and where.
  struct Piece {
    Access source;
    IndexMap target;
  };
  std::optional<Piece> piece = {};
};

/// One instruction to be. `node` is set for a concatenation, which has a group for each piece,
/// and for what is not fused at all, which has none.
struct Unit {
  const Node* node = nullptr;
  std::vector<Group> groups = {};
};

}  // namespace muricea
