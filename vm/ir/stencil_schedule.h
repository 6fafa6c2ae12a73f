// The order in which a backend works through a stencil: a fused kernel that has shifts.
//
// A tile has a halo as wide as the shifts reach, and sweeps along one axis, one plane at a time. A
// step whose later planes are needed runs that many planes ahead, and a step whose earlier planes
// are needed keeps a history of them. Each value is thus loaded or computed once, however many
// neighbours read it.
//
// Where the halo sticks out of the space, it holds the values from the opposite end. That
// implements a wrapped border directly. A shift with any other border mode selects among the
// neighbours that it can see.
//
// A stencil may end in reductions, which take each point where it would be stored. The shifted axes
// are then among the reduced ones, and no point depends on a reduction's result.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <vector>

#include "muricea/vm/ir/fused.h"

namespace muricea {

/// The roles of the last three axes of the space. Any other axes are batch axes.
enum Role : std::uint8_t {
  stream_role,  ///< the axis along which the tile sweeps
  middle_role,  ///< the axis that numbers the rows of a plane
  lane_role,    ///< the axis along a row, across vector lanes
};
inline constexpr int kRoles = 3;

/// An axis with fewer points than this would leave most lanes idle.
inline constexpr std::int64_t kShortestLane = 16;

/// The axis along which a shift step moves.
int axis_of(const Step& shift);

/// Chooses the axis for the lane role. It is the last axis, unless that is so short that most lanes
/// would be idle.
int lane_axis(const Shape& space, std::bitset<kMaxRank> shifted);

/// Whether the last axis gets no role because it is short and not shifted, as the channels of an
/// image are.
bool has_cells(const Fused& fused);

/// Returns an equivalent kernel in which each shifted axis has a role, and axes of size 1 fill the
/// unused roles. If only the lane axis is shifted, one other axis takes any role `spare`. In a
/// kernel that reduces, only reduced axes have roles.
Fused with_roles(const Fused& fused, std::optional<Role> spare);

/// The role of a shift's axis, in a kernel that `with_roles` has returned.
Role role_of(const Fused& fused, const Step& shift);

/// Whether a store happens once for each row of a reduction, after the sweep.
inline bool is_total(const Fused& fused, const Store& store) {
  return fused.reduces() && !fused.varies_along_row(store.map);
}

/// When each step of a stencil is computed, relative to the plane that is being stored.
struct StencilSchedule {
  explicit StencilSchedule(const Fused& fused_with_roles);

  /// For each step, whether the sweep needs it. The others are the reductions, and the steps that
  /// only their totals need.
  std::vector<bool> swept;
  std::vector<int> reductions;
  /// For each step, whether it has one value for the whole space, and so is computed before the
  /// sweep.
  std::vector<bool> uniform;
  /// For each step, whether no shift depends on it, so that it is not needed in the halo.
  std::vector<bool> only_where_stored;
  /// For each step, how many planes it runs ahead of the stores.
  std::vector<int> lead;
  /// For each step, how many of its earlier planes are still needed.
  std::vector<int> history;

  /// The halo: how far from the stored points any step is needed, along each role's axis.
  std::array<Interval, kRoles> reach{};
  /// How many planes are processed before the first one is stored.
  int warm_up = 0;
  /// The bytes that all histories together take for each point of a plane.
  int history_bytes = 0;

  /// How many planes ago `step` computed the value that a reader with the lead `user_lead` needs
  /// now.
  int delay(int step, int user_lead) const { return uniform[step] ? 0 : lead[step] - user_lead; }
};

}  // namespace muricea
