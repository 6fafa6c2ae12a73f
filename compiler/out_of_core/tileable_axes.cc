#include "muricea/compiler/out_of_core/tileable_axes.h"

#include <algorithm>
#include <set>
#include <utility>

namespace muricea::out_of_core {
namespace {

class TileableAxisFinder {
 public:
  TileableAxisFinder(const Region& region, std::int64_t extent)
      : region_(region),
        extent_(extent),
        tileable_axis_{{extent}, std::vector<std::optional<Slice>>(region.jobs.size())} {}

  std::optional<TileableAxis> from(std::size_t job, int axis) && {
    if (!spread(job, axis) || !cuts_values_cleanly() || !suits_the_jobs() || !orders_totals()) {
      return std::nullopt;
    }
    return std::move(tileable_axis_);
  }

 private:
  const Footprint& footprint(std::size_t job) const { return region_.jobs[job].footprint; }
  std::int64_t unit(std::size_t job, Slice slice) const {
    return footprint(job).space[slice.axis] / slice.outer / extent_;
  }

  // Propagates the cut from job to job, through the inner values that it runs through.
  bool spread(std::size_t first, int axis) {
    tileable_axis_.slices[first] = {axis, 1};
    std::vector<std::pair<std::size_t, Slice>> open = {{first, {axis, 1}}};
    while (!open.empty()) {
      const auto [job, slice] = open.back();
      open.pop_back();
      for (const Access& access : footprint(job).accesses) {
        const std::int64_t place = access.map.strides[slice.axis] * unit(job, slice);
        if (place == 0 || !region_.inner.contains(access.value)) continue;
        if (place < 0) return false;
        if (!tileable_axis_.places.emplace(access.value, place).second) continue;
        for (const Region::Touch& touch : region_.inner.at(access.value)) {
          if (tileable_axis_.slices[touch.job]) continue;
          const std::optional<Slice> found = slice_at(touch, place);
          if (!found) return false;
          tileable_axis_.slices[touch.job] = found;
          open.emplace_back(touch.job, *found);
        }
      }
    }
    return true;
  }

  std::optional<Slice> slice_at(const Region::Touch& touch, std::int64_t place) const {
    const Shape& space = footprint(touch.job).space;
    for (int axis = 0; axis < space.rank(); ++axis) {
      const std::int64_t stride = touch.access->map.strides[axis];
      if (stride <= 0 || place % stride != 0) continue;
      const std::int64_t covered = place / stride * extent_;
      if (space[axis] % covered == 0) return Slice{axis, space[axis] / covered};
    }
    return std::nullopt;
  }

  bool cuts_values_cleanly() const {
    return std::ranges::all_of(tileable_axis_.places, [this](const auto& entry) {
      const std::int64_t place = entry.second;
      return region_.program.values[entry.first].type.shape.count() % (place * extent_) == 0 &&
             std::ranges::all_of(region_.inner.at(entry.first), [&](const Region::Touch& touch) {
               return keeps_to_its_span(touch, place);
             });
    });
  }

  // Whether every element that the access touches belongs to the same point of the cut: that is,
  // whether the digit (index / place) % extent equals that point.
  bool keeps_to_its_span(const Region::Touch& touch, std::int64_t place) const {
    const Access& access = *touch.access;
    const Slice slice = tileable_axis_.slices[touch.job].value();
    if (access.margin || access.map.strides[slice.axis] * unit(touch.job, slice) != place)
      return false;
    Shape rest = footprint(touch.job).space;
    rest[slice.axis] = unit(touch.job, slice);
    rest.push_back(access.depth);
    IndexMap below = access.map;
    below.offset %= place * extent_;
    for (std::int64_t& stride : below.strides) stride %= place * extent_;
    const auto [lowest, highest] = index_range(rest, below);
    return lowest >= 0 && highest < place;
  }

  bool suits_the_jobs() {
    using enum AxisUse::Role;
    Cut& cut = tileable_axis_.cut;
    std::set<bool> wrapping;
    bool counted = false;
    bool needs_clean_tiles = false;
    for (std::size_t job = 0; job < region_.jobs.size(); ++job) {
      const std::optional<Slice> slice = tileable_axis_.slices[job];
      if (!slice) continue;
      const AxisUse& use = footprint(job).axes[slice->axis];
      if (use.role == fixed || (use.reach > 0 && unit(job, *slice) > 1)) return false;
      if (slice->outer > 1 && (use.role != parallel || !footprint(job).divisible)) return false;
      if (use.reach > 0) wrapping.insert(use.wraps);
      cut.halo += use.reach;
      cut.reduces = cut.reduces || use.role == reduced;
      cut.shortest =
          std::max({cut.shortest, cut.halo, ceil_divide(use.shortest, unit(job, *slice))});
      counted = counted || use.counted;
      needs_clean_tiles = needs_clean_tiles || region_.jobs[job].instruction.checks_indices ||
                          (use.role == reduced && use.reach == 0);
    }
    cut.wraps = wrapping.contains(true);
    // A halo holds incorrect values, which must not be summed or checked as indices. Only a
    // stencil leaves its halo out of its reductions.
    if (cut.halo > 0 && needs_clean_tiles) return false;
    return wrapping.size() <= 1 && (!cut.wraps || !counted) && extent_ >= 2 * cut.shortest;
  }

  // A total is known only after the last span, so no job that is cut may use one.
  bool orders_totals() {
    std::set<ValueId> totals;
    for (std::size_t job = 0; job < region_.jobs.size(); ++job) {
      const std::optional<Slice> slice = tileable_axis_.slices[job];
      const std::vector<Access>& accesses = footprint(job).accesses;
      const bool late = std::ranges::any_of(accesses, [&](const Access& access) {
        return !access.writes && totals.contains(access.value);
      });
      if (late && slice) return false;
      tileable_axis_.late.push_back(late);
      const bool reduces = slice && footprint(job).axes[slice->axis].role == AxisUse::Role::reduced;
      for (const Access& access : accesses) {
        if (access.writes && (late || (reduces && access.is_total))) totals.insert(access.value);
      }
    }
    return true;
  }

  const Region& region_;
  std::int64_t extent_;
  TileableAxis tileable_axis_;
};

}  // namespace

std::vector<TileableAxis> find_tileable_axes(const Region& region) {
  std::vector<TileableAxis> tileable_axes;
  for (std::size_t job = 0; job < region.jobs.size(); ++job) {
    const Shape& space = region.jobs[job].footprint.space;
    for (int axis = 0; axis < space.rank(); ++axis) {
      const auto is_this = [&](const TileableAxis& tileable_axis) {
        return tileable_axis.cut.extent == space[axis] &&
               tileable_axis.slices[job] == Slice{axis, 1};
      };
      if (space[axis] < 2 || std::ranges::any_of(tileable_axes, is_this)) continue;
      if (auto tileable_axis = TileableAxisFinder(region, space[axis]).from(job, axis))
        tileable_axes.push_back(std::move(*tileable_axis));
    }
  }
  return tileable_axes;
}

}  // namespace muricea::out_of_core
