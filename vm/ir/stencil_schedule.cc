#include "muricea/vm/ir/stencil_schedule.h"

#include <algorithm>
#include <optional>

namespace muricea {
namespace {

using Extent = std::array<Interval, kRoles>;

// The offsets at which a step's arguments are needed, given that the step itself is needed in
// `extent`.
Extent extent_of_arguments(const Fused& fused, const Step& step, Extent extent) {
  if (const auto* shift = step.as<step::Shift>()) {
    Interval& along = extent[role_of(fused, step)];
    along = along + sources_of(shift->offset, shift->edge);
  }
  return extent;
}

std::vector<bool> uniform_steps(const Fused& fused) {
  std::vector<bool> uniform(fused.steps.size(), true);
  for (const Step& step : fused.steps) {
    if (step.is<step::Shift>()) uniform[step.arguments[0]] = false;
  }
  for (std::size_t i = 0; i < uniform.size(); ++i) {
    const Step& step = fused.steps[i];
    const bool can_be = step.is<step::Constant>() || step.is<step::Load>() ||
                        step.is<step::Apply>() || step.is<step::Cast>();
    uniform[i] = uniform[i] && can_be && !step.map.varies(0) &&
                 std::ranges::all_of(step.arguments, [&](int k) -> bool { return uniform[k]; });
  }
  return uniform;
}

std::bitset<kMaxRank> shifted_axes(const Fused& fused) {
  std::bitset<kMaxRank> shifted;
  for (const Step& step : fused.steps) {
    if (step.is<step::Shift>()) shifted.set(axis_of(step));
  }
  return shifted;
}

// An axis that numbers a reduction's rows must not take the lanes, however long it is.
int lane_axis_of(const Fused& fused) {
  Shape candidates = fused.space;
  for (int axis = 0; fused.reduces() && axis < fused.kept; ++axis) candidates[axis] = 1;
  return lane_axis(candidates, shifted_axes(fused));
}

}  // namespace

int axis_of(const Step& shift) {
  return static_cast<int>(std::ranges::find(shift.map.strides, 1) - shift.map.strides.begin());
}

int lane_axis(const Shape& space, std::bitset<kMaxRank> shifted) {
  for (const std::int64_t shortest : {kShortestLane, std::int64_t{0}}) {
    for (int axis = space.rank() - 1; axis >= 0; --axis) {
      if (space[axis] >= shortest && (shifted[axis] || shifted.count() < kRoles)) return axis;
    }
  }
  return space.rank() - 1;
}

bool has_cells(const Fused& fused) {
  const int last = fused.space.rank() - 1;
  return fused.space[last] < kShortestLane && !shifted_axes(fused)[last] &&
         lane_axis_of(fused) != last;
}

Fused with_roles(const Fused& fused, std::optional<Role> spare) {
  const std::bitset<kMaxRank> is_shifted = shifted_axes(fused);
  std::array<std::optional<int>, kRoles> roles;
  roles[lane_role] = lane_axis_of(fused);
  std::vector<int> plain;
  std::vector<int> shifted;
  for (int axis = 0; axis < fused.space.rank(); ++axis) {
    if (axis != roles[lane_role]) (is_shifted[axis] ? shifted : plain).push_back(axis);
  }
  const auto take_last = [](std::vector<int>& axes) {
    const int axis = axes.back();
    axes.pop_back();
    return axis;
  };

  if (shifted.size() > 1) roles[middle_role] = take_last(shifted);
  if (!shifted.empty()) {
    roles[stream_role] = take_last(shifted);
  } else if (spare && !plain.empty() && (!fused.reduces() || plain.back() >= fused.kept)) {
    roles[*spare] = take_last(plain);
  }

  Fused padded = fused;
  for (const std::optional<int> axis : roles) {
    plain.push_back(axis.value_or(padded.space.rank()));
    if (!axis) padded.space.push_back(1);
  }
  if (!fused.reduces()) padded.kept = padded.space.rank();
  return permuted(std::move(padded), plain);
}

Role role_of(const Fused& fused, const Step& shift) {
  return static_cast<Role>(axis_of(shift) - (fused.space.rank() - kRoles));
}

StencilSchedule::StencilSchedule(const Fused& fused_with_roles)
    : swept(fused_with_roles.steps.size()),
      uniform(uniform_steps(fused_with_roles)),
      only_where_stored(uniform.size(), true),
      lead(uniform.size()),
      history(uniform.size()) {
  const std::vector<Step>& steps = fused_with_roles.steps;
  std::vector<std::optional<Extent>> needed(steps.size());
  // The least lead at which each step is read.
  std::vector<int> last_read(steps.size());
  const auto need = [&](int step, Extent extent, int read_at) {
    if (needed[step]) {
      for (int role = 0; role < kRoles; ++role) extent[role] = extent[role] | (*needed[step])[role];
      read_at = std::min(read_at, last_read[step]);
    }
    needed[step] = extent;
    last_read[step] = read_at;
  };

  for (const Store& store : fused_with_roles.stores) {
    if (!is_total(fused_with_roles, store)) need(store.step, {}, 0);
  }
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (!steps[i].is<step::Reduce>()) continue;
    reductions.push_back(i);
    need(steps[i].arguments[0], {}, 0);
  }
  for (std::size_t i = steps.size(); i-- > 0;) {
    if (!needed[i]) continue;
    swept[i] = true;
    if (uniform[i]) {
      for (const int argument : steps[i].arguments) need(argument, {}, 0);
      continue;
    }
    const Extent extent = needed[i].value();
    lead[i] = extent[stream_role].highest;
    history[i] = lead[i] - last_read[i];
    history_bytes += history[i] * static_cast<int>(size_of(compute_dtype(steps[i].dtype)));
    warm_up = std::max(warm_up, extent[stream_role].span());
    for (int role = 0; role < kRoles; ++role) reach[role] = reach[role] | extent[role];

    const Extent from_one_point = extent_of_arguments(fused_with_roles, steps[i], {});
    for (const int argument : steps[i].arguments) {
      if (!only_where_stored[i] || steps[i].is<step::Shift>()) only_where_stored[argument] = false;
      need(argument, extent_of_arguments(fused_with_roles, steps[i], extent),
           lead[i] + from_one_point[stream_role].lowest);
    }
  }
}

}  // namespace muricea
