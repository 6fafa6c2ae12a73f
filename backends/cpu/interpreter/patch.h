// A patch is the CPU's tile of a stencil. One plane of it, including the halo, is one block. A
// value that is shifted is kept in a ring of such blocks, with its border in the halo, so a shift
// only moves a pointer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/backends/cpu/interpreter/compile_calls.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::cpu {

/// How a stencil's space is divided into patches.
struct Patching {
  Patching(const Fused& fused_with_roles, const StencilSchedule& schedule, bool has_cells);

  /// The points at each coordinate along the lanes. They are those of the last batch axis if that
  /// is the last in memory, as the channels of an image are.
  std::int64_t cell;
  std::array<std::int64_t, kRoles> sizes;
  /// The largest number of points that a patch stores, along each role's axis.
  std::array<std::int64_t, kRoles> owned;
  std::array<Interval, kRoles> reach;
  int warm_up;
  std::int64_t batches;
  /// The number of patches along each role's axis.
  std::array<std::int64_t, kRoles> counts = {};
  /// Whether some shift along that axis wraps. If none does, no result depends on the part of a
  /// halo that lies outside the space.
  std::array<bool, kRoles> wraps = {};

  std::int64_t count() const;
  /// The size of a patch, including its halo.
  std::int64_t extent(Role role) const { return owned[role] + reach[role].span(); }
  /// The points from one row of a block to the next, or from one coordinate along the lanes.
  std::int64_t stride(Role role) const {
    return role == lane_role ? cell : extent(lane_role) * cell;
  }
  Pitches pitches() const { return {stride(middle_role), sizes[lane_role] * cell}; }
  std::int64_t block_size() const { return extent(middle_role) * stride(middle_role); }
};

/// One patch while it is being swept: its position, its current plane and its rings.
class Patch {
 public:
  static std::size_t bytes_needed(const BlockProgram& program);

  /// The patch starts just before its first plane.
  Patch(const Patching& patching, std::int64_t number, const BlockProgram& program,
        std::byte* memory);

  /// Moves to the next plane, if there is one.
  bool advance() { return ++plane_ < end_[stream_role]; }

  /// Some rows of a plane, each of which is contiguous both in the block and in the space.
  struct Rectangle {
    /// Where its first point is in the block, and that point's row-major position in the space.
    std::int64_t place;
    std::int64_t position;
    std::int64_t rows;
    std::int64_t length;
  };
  Pitches pitches() const { return patching_.pitches(); }

  /// Whether the warm-up is over, so that the plane has points to store.
  bool stores() const { return plane_ >= begin_[stream_role]; }
  Rectangle stored() const;

  /// Visits the rectangles that a call works on: the stored one, or else the points of the plane
  /// that is its lead ahead, as far as they matter.
  template <class Visitor>
  void for_each_rectangle(const BlockCall& call, const Visitor& visit) const {
    if (call.only_where_stored) return visit(stored());
    const std::int64_t cell = patching_.cell;
    for_each_unwrapped_run(middle_role, [&](std::int64_t row, std::int64_t top, std::int64_t rows) {
      const std::int64_t start = row_start(plane_ + call.lead, top);
      for_each_unwrapped_run(lane_role,
                             [&](std::int64_t place, std::int64_t first, std::int64_t count) {
                               visit(Rectangle{row * patching_.stride(middle_role) + place * cell,
                                               start + first * cell, rows, count * cell});
                             });
    });
  }

  /// The block of a ring that was the newest `delay` planes ago.
  std::byte* block_of(const Ring& ring, std::int64_t delay) const;

  void write_border(const call::Border& border) const;

  /// Returns the address of the shifted values. They are in the ring itself unless a border
  /// intervenes, in which case they are assembled in the shift's room.
  const std::byte* shifted(const call::Shift& shift, int lead) const;

 private:
  std::int64_t corner(Role role) const { return begin_[role] + patching_.reach[role].lowest; }
  std::int64_t row_start(std::int64_t plane, std::int64_t row) const;

  // Splits the extent into runs of coordinates that do not wrap round. Unless a shift wraps, only
  // the run that lies in the space matters.
  template <class Visitor>
  void for_each_unwrapped_run(Role role, const Visitor& visit) const {
    const std::int64_t size = patching_.sizes[role];
    std::int64_t first = first_coordinate_[role];
    for (std::int64_t place = 0; place < patching_.extent(role); first = 0) {
      const std::int64_t count = std::min(size - first, patching_.extent(role) - place);
      if (patching_.wraps[role] || first == corner(role) + place) visit(place, first, count);
      place += count;
    }
  }

  void write_line(const call::Border& border, const std::byte* source, std::int64_t place,
                  std::int64_t distance, std::byte* block) const;

  const Patching& patching_;
  std::byte* rings_;
  std::size_t block_bytes_;
  std::array<std::int64_t, kRoles> begin_{};
  std::array<std::int64_t, kRoles> end_{};
  std::array<std::int64_t, kRoles> first_coordinate_{};
  std::int64_t batch_;
  std::int64_t plane_;
};

}  // namespace muricea::cpu
