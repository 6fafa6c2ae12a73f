#include "muricea/backends/cpu/interpreter/patch.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace muricea::cpu {
namespace {

// A plane of this size amortises the cost of a call, while the rings still fit the second-level
// cache.
constexpr std::int64_t kPlanePoints = 1024;
constexpr std::int64_t kWidestRowInAVolume = 256;
// A patch is at least this many times as long as its halo, where the space allows. In a volume,
// which has patches enough across a plane, it is twice that along the stream.
constexpr std::int64_t kOwnedPerHalo = 8;
constexpr std::int64_t kPointsPerPatch = 65536;
// A small space has smaller patches, so that several threads can share it.
constexpr std::int64_t kWantedPatches = 8;
constexpr std::int64_t kFewestPointsPerPatch = 16384;

// Returns a part length that gives as many parts as `most` would, but of about equal lengths.
std::int64_t even_part(std::int64_t size, std::int64_t most) {
  return ceil_divide(size, ceil_divide(size, std::max<std::int64_t>(most, 1)));
}

constexpr std::size_t kWidestValue = 16;

template <std::size_t Bytes>
void copy_column(std::byte* target, std::int64_t target_pitch, const std::byte* source,
                 std::int64_t source_pitch, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    std::memmove(target + i * target_pitch, source + i * source_pitch, Bytes);
}

}  // namespace

Patching::Patching(const Fused& fused_with_roles, const StencilSchedule& schedule)
    : sizes{fused_with_roles.space[-3], fused_with_roles.space[-2], fused_with_roles.space[-1]},
      owned(sizes),
      reach(schedule.reach),
      warm_up(schedule.warm_up),
      batches(
          sub_shape(fused_with_roles.space, 0, fused_with_roles.space.rank() - kRoles).count()) {
  for (const Step& step : fused_with_roles.steps) {
    const auto* shift = step.as<step::Shift>();
    if (shift != nullptr && shift->edge == Edge::wrap)
      wraps[role_of(fused_with_roles, step)] = true;
  }
  const int middle_halo = reach[middle_role].span();
  owned[lane_role] =
      even_part(sizes[lane_role], middle_halo > 0 ? kWidestRowInAVolume : kPlanePoints);
  owned[middle_role] = even_part(
      sizes[middle_role], std::max(kPlanePoints / extent(lane_role), kOwnedPerHalo * middle_halo));
  const std::int64_t points = std::clamp(fused_with_roles.space.count() / kWantedPatches,
                                         kFewestPointsPerPatch, kPointsPerPatch);
  owned[stream_role] = even_part(
      sizes[stream_role],
      std::max(points / block_size(), (middle_halo > 0 ? 2 : 1) * kOwnedPerHalo * warm_up));
  std::ranges::transform(sizes, owned, counts.begin(), ceil_divide<std::int64_t>);
}

std::int64_t Patching::count() const {
  return batches * counts[stream_role] * counts[middle_role] * counts[lane_role];
}

// A shifted pointer reads slightly outside its block, so there is a spare block at either end.
std::size_t Patch::bytes_needed(const BlockProgram& program) {
  return static_cast<std::size_t>(program.ring_planes + 2) * program.register_bytes;
}

Patch::Patch(const Patching& patching, std::int64_t number, const BlockProgram& program,
             std::byte* memory)
    : patching_(patching),
      rings_(memory + program.register_bytes),
      block_bytes_(program.register_bytes) {
  for (const Role role : {lane_role, middle_role, stream_role}) {
    if (const std::int64_t count = patching.counts[role]; count > 1) {
      begin_[role] = std::exchange(number, number / count) % count * patching.owned[role];
    }
    end_[role] = std::min(begin_[role] + patching.owned[role], patching.sizes[role]);
    first_coordinate_[role] = wrapped(corner(role), patching.sizes[role]);
  }
  batch_ = number;
  plane_ = begin_[stream_role] - patching.warm_up - 1;
}

std::int64_t Patch::row_start(std::int64_t plane, std::int64_t row) const {
  const auto& [planes, rows, length] = patching_.sizes;
  return ((batch_ * planes + wrapped(plane, planes)) * rows + wrapped(row, rows)) * length;
}

std::byte* Patch::block_of(const Ring& ring, std::int64_t delay) const {
  return rings_ +
         static_cast<std::size_t>(ring.first + wrapped(plane_ - delay, ring.planes)) * block_bytes_;
}

const std::byte* Patch::shifted(const call::Shift& shift, int lead, std::byte* room) const {
  const auto& [ring, delay] = shift.source;
  const auto& [offset, edge, fill] = shift.step;
  const std::int64_t size = patching_.sizes[shift.role];
  if (shift.role == stream_role) {
    if (edge == Edge::wrap) return block_of(ring, delay - offset);
    const std::int64_t here = wrapped(plane_ + lead, size);
    const std::int64_t there = folded(here + offset, size, edge);
    if (there >= 0 && there < size) return block_of(ring, delay - (there - here));
    shift.load(room, fill.bits().data(), 0, patching_.block_size());
    return room;
  }

  const std::int64_t stride = shift.role == lane_role ? 1 : patching_.extent(lane_role);
  std::byte* values = block_of(ring, delay) + offset * stride * ring.element_bytes;
  if (edge == Edge::wrap) return values;
  const auto apply_borders = [&](std::int64_t place, std::int64_t first, std::int64_t count) {
    // These are the coordinates whose neighbour lies past an end of the axis.
    const std::int64_t begin = offset > 0 ? std::max(first, size - offset) : first;
    const std::int64_t end =
        offset > 0 ? first + count : std::min<std::int64_t>(first + count, -offset);
    for (std::int64_t here = begin; here < end; ++here) {
      if (!shift.in_place && values != room) {
        std::memcpy(room, values,
                    static_cast<std::size_t>(patching_.block_size() * ring.element_bytes));
        values = room;
      }
      apply_border(shift, place + here - first, folded(here + offset, size, edge) - here, values);
    }
  };
  if (!shift.in_place) {
    for_each_unwrapped_run(shift.role, apply_borders);
    return values;
  }
  // Only points in the space matter, and only if their neighbours lie in the block.
  const std::int64_t low = corner(shift.role);
  const auto first = std::max<std::int64_t>({0, low, low - offset});
  const std::int64_t end = std::min(size, low + patching_.extent(shift.role) - std::max(offset, 0));
  apply_borders(first - low, first, end - first);
  return values;
}

// Overwrites one row or column with the border's constant, or else with the source's values from
// `distance` further on.
void Patch::apply_border(const call::Shift& shift, std::int64_t place, std::int64_t distance,
                         std::byte* block) const {
  const std::byte* source = block_of(shift.source.ring, shift.source.delay);
  const std::int64_t bytes = shift.source.ring.element_bytes;
  const std::int64_t pitch = patching_.extent(lane_role);
  const bool fills = shift.step.edge == Edge::constant;
  if (shift.role == middle_role) {
    std::byte* row = block + place * pitch * bytes;
    if (fills) return shift.load(row, shift.step.fill.bits().data(), 0, pitch);
    std::memmove(row, source + (place + distance) * pitch * bytes,
                 static_cast<std::size_t>(pitch * bytes));
    return;
  }
  alignas(kWidestValue) std::array<std::byte, kWidestValue> fill;
  if (fills) shift.load(fill.data(), shift.step.fill.bits().data(), 0, 1);
  const auto copy = bytes == 4   ? copy_column<4>
                    : bytes == 8 ? copy_column<8>
                                 : copy_column<kWidestValue>;
  copy(block + place * bytes, pitch * bytes,
       fills ? fill.data() : source + (place + distance) * bytes, fills ? 0 : pitch * bytes,
       patching_.extent(middle_role));
}

}  // namespace muricea::cpu
