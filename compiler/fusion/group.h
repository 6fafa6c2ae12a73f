#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "muricea/compiler/fusion/views.h"

namespace muricea {

/// A node that a group computes. All of its maps start from the group's index space.
struct Member {
  Access access;
  /// Its operands: other members, literals, ranges, or values in memory.
  std::vector<Access> operands = {};
  /// The value that it reads directly from memory, if any. For a gather, the map has the gathered
  /// coordinate at 0. A gather from a range reads none.
  Access source = {};
  /// For a gather, the distance in its source of one step along the gathered axis.
  std::int64_t gather_stride = 0;
  /// A coordinate in the source that may lie out of range. At a constant border, the value there is
  /// `fill`.
  struct Bound {
    IndexMap coordinate;
    std::int64_t size;
    Edge edge;
    std::int64_t stride;
  };
  std::vector<Bound> bounds = {};
  Scalar fill = {};
  /// Set for a shift that reads its neighbours within the tile, rather than from memory.
  std::optional<int> shifted_axis = {};
  bool stored = false;
};

/// A set of nodes that becomes one fused kernel. `space` and `kept` mean the same as in `Fused`.
struct Group {
  Shape space;
  int kept;
  /// Users come before their operands.
  std::vector<Member> members = {};

  /// The parts of a concatenation that the group fills: what it copies, and where to.
  struct Piece {
    Access source;
    IndexMap target;
  };
  std::vector<Piece> pieces = {};

  /// Set if the group ends in a scatter: that node, with its operands.
  std::optional<Member> scatter = {};
};

/// What will become one instruction. `node` is set for a concatenation, whose groups fill its
/// parts; for a scatter, which has one group; and for a node that is not fused, which has none.
struct Unit {
  const Node* node = nullptr;
  std::vector<Group> groups = {};
};

}  // namespace muricea
