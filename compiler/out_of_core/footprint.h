// A footprint describes any kind of instruction in the same terms: an index space, the role of each
// of its axes, and where its points lie in the operands.
#pragma once

#include <optional>
#include <vector>

#include "muricea/vm/ir/program.h"

namespace muricea::out_of_core {

/// How an instruction uses one axis of its space, which decides whether and how that axis can be
/// cut.
struct AxisUse {
  enum class Role : std::uint8_t {
    parallel,  ///< its points are independent of each other
    reduced,   ///< it is reduced, and partial results can be combined
    shifted,   ///< a point needs its neighbours up to `reach` away
    fixed,     ///< it cannot be cut
  };

  Role role = Role::parallel;
  /// A reduced axis has a reach too, if a stencil ends in the reduction.
  std::int64_t reach = 0;
  bool wraps = false;
  /// Whether some step depends on the coordinate itself.
  bool counted = false;
  /// The fewest points that a tile may have along it.
  std::int64_t shortest = 1;
};

/// One read or write of a value by an instruction.
struct Access {
  ValueId value;
  /// A map over the space plus one extra axis of `depth` points, along which a gather or a
  /// scatter picks its element.
  IndexMap map;
  std::int64_t depth = 1;
  /// See `Port::margin`.
  std::optional<std::int64_t> margin = {};
  bool writes = false;
  /// Whether it is written only after the reduced axes have been completed.
  bool is_total = false;
};

/// The index space of one instruction, with its use of each axis and its accesses.
struct Footprint {
  Shape space = {};
  std::vector<AxisUse> axes = {};
  /// The reads come first. A fused kernel has an access for each of its loads and stores, in order,
  /// and any other operation has one for each operand.
  std::vector<Access> accesses = {};
  /// Whether the instruction can only take whole operands, and so has no axes.
  bool opaque = false;
  /// Whether an axis may be split in two.
  bool divisible = false;
};

Footprint footprint_of(const Program& program, const Instruction& instruction);

}  // namespace muricea::out_of_core
