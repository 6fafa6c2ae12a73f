#include "muricea/backends/cpu/interpreter/patch.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace muricea::cpu {
namespace {

// A plane of this size amortises the cost of a call, while the rings still fit the second-level
// cache.
constexpr std::int64_t kPlanePoints = 1024;
constexpr std::int64_t kWidestRow = 2048;
constexpr std::int64_t kWidestRowInAVolume = 512;
// A patch is at least this many times as long as its halo, where the space allows. A volume is also
// cut across its planes, so its patches can be twice as long as that along the stream.
constexpr std::int64_t kOwnedPerHalo = 8;
constexpr std::int64_t kPointsPerPatch = 65536;
// A small space has smaller patches, so that several threads can share it.
constexpr std::int64_t kWantedPatches = 8;
constexpr std::int64_t kFewestPatches = 4;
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

Patching::Patching(const Fused& fused_with_roles, const StencilSchedule& schedule, bool has_cells)
    : cell(has_cells ? fused_with_roles.space[-kRoles - 1] : 1),
      sizes{fused_with_roles.space[-3], fused_with_roles.space[-2], fused_with_roles.space[-1]},
      owned(sizes),
      reach(schedule.reach),
      warm_up(schedule.warm_up),
      batches(sub_shape(fused_with_roles.space, 0, fused_with_roles.space.rank() - kRoles).count() /
              cell) {
  for (const Step& step : fused_with_roles.steps) {
    const auto* shift = step.as<step::Shift>();
    if (shift != nullptr && shift->edge == Edge::wrap)
      wraps[role_of(fused_with_roles, step)] = true;
  }
  const int middle_halo = reach[middle_role].span();
  owned[lane_role] =
      even_part(sizes[lane_role], (middle_halo > 0 ? kWidestRowInAVolume : kWidestRow) / cell);
  owned[middle_role] = even_part(sizes[middle_role], std::max(kPlanePoints / stride(middle_role),
                                                              kOwnedPerHalo * middle_halo));
  const std::int64_t points = std::clamp(fused_with_roles.space.count() / kWantedPatches,
                                         kFewestPointsPerPatch, kPointsPerPatch);
  owned[stream_role] = even_part(
      sizes[stream_role],
      std::max(points / block_size(), (middle_halo > 0 ? 2 : 1) * kOwnedPerHalo * warm_up));
  std::ranges::transform(sizes, owned, counts.begin(), ceil_divide<std::int64_t>);

  // One large patch would leave all other threads idle, which costs more than wider halos do.
  const auto owned_points = [this] { return owned[stream_role] * block_size(); };
  while (count() < kFewestPatches && owned_points() > 2 * kFewestPointsPerPatch) {
    const Role role =
        middle_halo == 0 || owned[stream_role] * middle_halo >= owned[middle_role] * warm_up
            ? stream_role
            : middle_role;
    if (owned[role] <= 2 * reach[role].span() + 1) break;
    owned[role] = ceil_divide<std::int64_t>(owned[role], 2);
    counts[role] = ceil_divide(sizes[role], owned[role]);
  }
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
  return ((batch_ * planes + wrapped(plane, planes)) * rows + wrapped(row, rows)) * length *
         patching_.cell;
}

Patch::Rectangle Patch::stored() const {
  const auto before = [this](Role role) {
    return -patching_.reach[role].lowest * patching_.stride(role);
  };
  return {.place = before(middle_role) + before(lane_role),
          .position = row_start(plane_, begin_[middle_role]) + begin_[lane_role] * patching_.cell,
          .rows = end_[middle_role] - begin_[middle_role],
          .length = (end_[lane_role] - begin_[lane_role]) * patching_.cell};
}

std::byte* Patch::block_of(const Ring& ring, std::int64_t delay) const {
  return rings_ +
         static_cast<std::size_t>(ring.first + wrapped(plane_ - delay, ring.planes)) * block_bytes_;
}

void Patch::write_border(const call::Border& border) const {
  const std::int64_t size = patching_.sizes[border.role];
  const std::int64_t low = corner(border.role);
  const std::int64_t high = low + patching_.extent(border.role);
  std::byte* block = block_of(border.ring, 0);
  const auto write = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t here = std::max(begin, low); here < std::min(end, high); ++here) {
      // No point of the patch needs a border whose source lies outside it.
      const std::int64_t there = folded(here, size, border.step.edge);
      if (there >= low && there < high) write_line(border, block, here - low, there - here, block);
    }
  };
  write(border.offsets.lowest, 0);
  write(size, size + border.offsets.highest);
}

const std::byte* Patch::shifted(const call::Shift& shift, int lead) const {
  const auto& [ring, delay] = shift.source;
  const auto& [offset, edge, fill] = shift.step;
  const std::int64_t size = patching_.sizes[shift.role];
  if (shift.role == stream_role) {
    if (edge == Edge::wrap) return block_of(ring, delay - offset);
    const std::int64_t here = wrapped(plane_ + lead, size);
    const std::int64_t there = folded(here + offset, size, edge);
    if (there >= 0 && there < size) return block_of(ring, delay - (there - here));
    shift.load(block_of(shift.room, 0), fill.bits().data(), 0, patching_.block_size());
    return block_of(shift.room, 0);
  }

  const std::byte* source = block_of(ring, delay);
  const std::byte* values = source + offset * patching_.stride(shift.role) * ring.element_bytes;
  std::byte* room = block_of(shift.room, 0);
  const call::Border border = {ring, shift.step, shift.role, {}, shift.load};
  for_each_unwrapped_run(
      shift.role, [&](std::int64_t place, std::int64_t first, std::int64_t count) {
        // These are the coordinates whose neighbour lies past an end of the axis.
        const std::int64_t begin = offset > 0 ? std::max(first, size - offset) : first;
        const std::int64_t end =
            offset > 0 ? first + count : std::min<std::int64_t>(first + count, -offset);
        for (std::int64_t here = begin; here < end; ++here) {
          if (values != room) {
            std::memmove(room, std::exchange(values, room),
                         static_cast<std::size_t>(patching_.block_size() * ring.element_bytes));
          }
          write_line(border, source, place + here - first, folded(here + offset, size, edge) - here,
                     room);
        }
      });
  return values;
}

// Overwrites one row or column with the border's constant, or else with the source's values from
// `distance` further on.
void Patch::write_line(const call::Border& border, const std::byte* source, std::int64_t place,
                       std::int64_t distance, std::byte* block) const {
  const std::int64_t bytes = border.ring.element_bytes;
  const std::int64_t pitch = patching_.stride(middle_role);
  const bool fills = border.step.edge == Edge::constant;
  block += place * patching_.stride(border.role) * bytes;
  source += (place + distance) * patching_.stride(border.role) * bytes;
  if (border.role == middle_role) {
    if (fills) return border.load(block, border.step.fill.bits().data(), 0, pitch);
    std::memmove(block, source, static_cast<std::size_t>(pitch * bytes));
    return;
  }
  alignas(kWidestValue) std::array<std::byte, kWidestValue> fill;
  if (fills) border.load(fill.data(), border.step.fill.bits().data(), 0, 1);
  const auto copy = bytes == 4   ? copy_column<4>
                    : bytes == 8 ? copy_column<8>
                                 : copy_column<kWidestValue>;
  for (std::int64_t i = 0; i < patching_.cell; ++i) {
    copy(block + i * bytes, pitch * bytes, fills ? fill.data() : source + i * bytes,
         fills ? 0 : pitch * bytes, patching_.extent(middle_role));
  }
}

}  // namespace muricea::cpu
