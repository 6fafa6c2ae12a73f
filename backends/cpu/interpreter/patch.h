// A patch is the CPU's tile of a stencil. One plane of it, including the halo, is one block. A
// value that is shifted is kept in a ring of such blocks, so away from the borders a shift only
// moves a pointer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "muricea/backends/cpu/interpreter/block_program.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::cpu {

/// How a stencil's space is divided into patches.
struct Patching {
  Patching(const Fused& fused_with_roles, const StencilSchedule& schedule);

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
  std::int64_t block_size() const { return extent(middle_role) * extent(lane_role); }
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

  /// These call `visit(place in the block, row-major position in the space, count)` for each
  /// contiguous stretch. The first covers the points of the plane that is `lead` ahead, as far as
  /// they matter, and the second only the points that are to be stored.
  template <class Visitor>
  void for_each_stretch(int lead, const Visitor& visit) const {
    const std::int64_t pitch = patching_.extent(lane_role);
    const std::int64_t length = patching_.sizes[lane_role];
    for_each_unwrapped_run(middle_role, [&](std::int64_t row, std::int64_t top, std::int64_t rows) {
      const std::int64_t start = row_start(plane_ + lead, top);
      for_each_unwrapped_run(
          lane_role, [&](std::int64_t place, std::int64_t first, std::int64_t count) {
            for (std::int64_t i = 0; i < rows; ++i)
              visit((row + i) * pitch + place, start + i * length + first, count);
          });
    });
  }
  template <class Visitor>
  void for_each_stored_stretch(const Visitor& visit) const {
    if (plane_ < begin_[stream_role]) return;
    std::int64_t start = row_start(plane_, begin_[middle_role]) + begin_[lane_role];
    for (std::int64_t row = begin_[middle_role]; row < end_[middle_role]; ++row) {
      visit((row - corner(middle_role)) * patching_.extent(lane_role) -
                patching_.reach[lane_role].lowest,
            start, end_[lane_role] - begin_[lane_role]);
      start += patching_.sizes[lane_role];
    }
  }

  /// How many rows follow each other in a dense array, if each has `count` points in the patch.
  std::int64_t adjoining_rows(std::int64_t count) const {
    return count == patching_.sizes[lane_role] ? patching_.extent(middle_role) : 1;
  }

  /// The block of a ring that was the newest `delay` planes ago.
  std::byte* block_of(const Ring& ring, std::int64_t delay) const;

  /// Returns the address of the shifted values. They are in the ring itself unless a border
  /// intervenes, in which case they are assembled in `room`.
  const std::byte* shifted(const call::Shift& shift, int lead, std::byte* room) const;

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

  void apply_border(const call::Shift& shift, std::int64_t place, std::int64_t distance,
                    std::byte* block) const;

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
