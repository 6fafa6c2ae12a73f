#include "muricea/backends/cuda/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/vm/schedule.h"

namespace muricea::cuda {
namespace {

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr int kMostThreads = 1024;
constexpr int kPackBytes = 16;
// What each thread should have in flight to keep the memory busy, and what one value's fragment
// may take of its registers.
constexpr int kBytesInFlight = 64;
constexpr int kFragmentBytes = 64;
// A kernel with more steps has enough to do with one pack, and would compile slowly with more.
constexpr std::size_t kManySteps = 48;
// Such a kernel prefetches this far: a few microseconds of traffic, and a small part of the cache.
constexpr std::uint64_t kPrefetchedBytes = 4 << 20;
constexpr std::int64_t kBlocksPerMultiprocessor = 32;
constexpr std::int64_t kLeastSweepsPerPart = 4;
constexpr std::int64_t kShortestTurnedAxis = 16;
// Leaves room for the positions past the end that a block's last threads compute.
constexpr std::int64_t kLargestNarrowIndex = (std::int64_t{1} << 31) - (1 << 24);

struct Traffic {
  const IndexMap* map;
  int element_bytes;
  /// Distinct elements.
  std::int64_t count;
  bool is_store;
  /// Whether each point decides for itself if it loads.
  bool guarded;
};

// The loads and stores that happen at each point.
std::vector<Traffic> traffic_of(const Fused& fused) {
  std::vector<Traffic> traffic;
  const auto add = [&](const IndexMap& map, DType dtype, bool is_store, bool guarded) {
    if (!map.varies(fused.reduces() ? fused.kept : 0)) return;
    traffic.push_back({&map, static_cast<int>(size_of(dtype)), distinct_indices(fused.space, map),
                       is_store, guarded});
  };
  for (const Step& step : fused.steps) {
    const bool guarded = step.is<step::LoadIf>();
    if (guarded || step.is<step::Load>()) add(step.map, step.dtype, false, guarded);
  }
  for (const Store& store : fused.stores)
    add(store.map, fused.steps[store.step].dtype, true, false);
  return traffic;
}

int pack_axis(const Tiled& tiled) {
  return (tiled.tiling.kind == Template::columns ? tiled.fused.kept : tiled.fused.space.rank()) - 1;
}

// Whether no pack runs from one line of the space into the next.
bool packs_keep_to_lines(const Tiled& tiled) {
  const int axis = pack_axis(tiled);
  const bool only_axis = axis == (tiled.tiling.kind == Template::rows ? tiled.fused.kept : 0);
  return tiled.fused.space[axis] % tiled.tiling.width == 0 ||
         (only_axis && tiled.tiling.kind != Template::columns);
}

bool is_dense(const Tiled& tiled, const IndexMap& map) {
  return tiled.tiling.kind == Template::flat && map.is_contiguous(tiled.fused.space) &&
         map.offset % tiled.tiling.width == 0;
}

bool is_packed(const Tiled& tiled, const IndexMap& map) {
  IndexMap others = map;
  const auto aligned = [&](std::int64_t index) { return index % tiled.tiling.width == 0; };
  return std::exchange(others.strides[pack_axis(tiled)], 0) == 1 && packs_keep_to_lines(tiled) &&
         aligned(others.offset) && std::ranges::all_of(others.strides, aligned);
}

// The widest packs in which all stores and most of the bytes move. With narrower ones, and more of
// them, a warp's scalar accesses still coalesce.
void choose_width(Tiled& tiled, const std::vector<Traffic>& traffic) {
  int largest = 1;
  for (const Traffic& each : traffic) largest = std::max(largest, each.element_bytes);
  int& width = tiled.tiling.width;
  width = std::min(kPackBytes / largest, kFragmentBytes / tiled.fused.widest_value());
  if (tiled.tiling.kind == Template::columns) width = std::min(width, 8);
  for (; width > 1; width /= 2) {
    std::int64_t balance = 0;
    bool stores_are_whole = true;
    for (const Traffic& each : traffic) {
      const bool whole =
          !each.guarded && (is_dense(tiled, *each.map) || is_packed(tiled, *each.map));
      balance += (whole ? 1 : -1) * each.count * each.element_bytes;
      stores_are_whole = stores_are_whole && (whole || !each.is_store);
    }
    if (stores_are_whole && balance >= 0 && !traffic.empty()) return;
  }
}

int most_packs(const Tiled& tiled) {
  return std::max(1, kFragmentBytes / tiled.fused.widest_value() / tiled.tiling.width);
}

int bytes_loaded_per_point(const std::vector<Traffic>& traffic) {
  int loaded = 0;
  for (const Traffic& each : traffic) loaded += each.is_store ? 0 : each.element_bytes;
  return loaded;
}

int streaming_packs(const Tiled& tiled, const std::vector<Traffic>& traffic) {
  if (tiled.fused.steps.size() > kManySteps) return 1;
  const int loaded = bytes_loaded_per_point(traffic) * tiled.tiling.width;
  const auto wanted = static_cast<unsigned>(kBytesInFlight / std::max(loaded, 1));
  return std::clamp(static_cast<int>(std::bit_floor(wanted)), 1, most_packs(tiled));
}

// The least power of two that covers `count`, up to `most`.
int covering(std::int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::min<std::int64_t>(count, most))));
}

// The axis, other than the last, along which a large load is contiguous.
std::optional<int> turned_axis(const Fused& fused, const std::vector<Traffic>& traffic) {
  const int last = fused.space.rank() - 1;
  if (fused.space[last] < kShortestTurnedAxis) return std::nullopt;
  for (const Traffic& each : traffic) {
    if (each.is_store || each.guarded || std::abs(each.map->strides[last]) <= 1) continue;
    for (int axis = 0; axis < last; ++axis) {
      if (std::abs(each.map->strides[axis]) == 1 && fused.space[axis] >= kShortestTurnedAxis) {
        return axis;
      }
    }
  }
  return std::nullopt;
}

void tile_transposed(Tiled& tiled, int axis) {
  std::vector<int> order(tiled.fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end() - 1);
  tiled.fused = permuted(tiled.fused, order);

  const Shape& space = tiled.fused.space;
  const bool large = tiled.fused.widest_value() == 4 &&
                     tiled.fused.steps.size() <= kManySteps / 4 &&
                     std::min(space[-1], space[-2]) > kWarp;
  const std::int64_t side = large ? 2 * kWarp : kWarp;
  tiled.tiling.kind = Template::transposed;
  // At odd sizes a large square is an eighth quicker with eight points a thread than with sixteen.
  tiled.tiling.threads = large ? 2 * kThreads : kThreads;
  tiled.tiling.side = static_cast<int>(side);
  tiled.tiling.blocks = sub_shape(space, 0, space.rank() - 2).count() *
                        ceil_divide(space[-2], side) * ceil_divide(space[-1], side);
}

void tile_flat(Tiled& tiled, const std::vector<Traffic>& traffic) {
  Tiling& tiling = tiled.tiling;
  choose_width(tiled, traffic);
  tiling.packs = streaming_packs(tiled, traffic);
  const std::int64_t count = tiled.fused.space.count();
  if (tiled.fused.steps.size() > kManySteps) {
    const auto loaded = static_cast<std::uint64_t>(std::max(bytes_loaded_per_point(traffic), 1));
    const auto ahead = static_cast<std::int64_t>(std::bit_floor(kPrefetchedBytes / loaded));
    if (count > ahead) tiling.ahead = ahead;
    // Fewer points take fewer registers, which leaves room for more threads.
    tiling.width = std::max(tiling.width / 2, 1);
  }
  tiling.ragged = count % tiling.width != 0;
  tiling.blocks =
      ceil_divide<std::int64_t>(count, std::int64_t{tiling.threads} * tiling.packs * tiling.width);
}

// With too few blocks to fill the device, rows are cut into parts of whole sweeps.
void cut_into_parts(Tiled& tiled, std::int64_t sweep, int multiprocessors) {
  Tiling& tiling = tiled.tiling;
  const std::int64_t length = tiled.fused.row_length();
  const std::int64_t wanted = kBlocksPerMultiprocessor * multiprocessors / tiling.blocks;
  const std::int64_t parts = std::min(wanted, length / (kLeastSweepsPerPart * sweep));
  tiling.part_length = round_up(ceil_divide(length, std::max<std::int64_t>(parts, 1)), sweep);
  tiling.parts = ceil_divide(length, tiling.part_length);
}

void tile_rows(Tiled& tiled, const std::vector<Traffic>& traffic, int multiprocessors) {
  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::rows;
  choose_width(tiled, traffic);
  const bool one_pass = pass_count(tiled.fused) == 1;
  const std::int64_t length = tiled.fused.row_length();
  const auto row_packs = ceil_divide<std::int64_t>(length, tiling.width);

  tiling.packs =
      covering(row_packs, one_pass ? streaming_packs(tiled, traffic) : most_packs(tiled));
  tiling.depth = covering(ceil_divide<std::int64_t>(row_packs, tiling.packs),
                          one_pass ? kThreads : kMostThreads);
  tiling.threads = std::max(tiling.depth, kThreads / 2);
  tiling.ragged = length % tiling.width != 0;
  const std::int64_t sweep = std::int64_t{tiling.depth} * tiling.packs * tiling.width;
  tiling.resident = length <= sweep;
  tiling.blocks = ceil_divide<std::int64_t>(tiled.fused.rows(), tiling.threads / tiling.depth);
  if (one_pass) cut_into_parts(tiled, sweep, multiprocessors);
}

void tile_columns(Tiled& tiled, const std::vector<Traffic>& traffic, int multiprocessors) {
  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::columns;
  choose_width(tiled, traffic);
  const std::int64_t length = tiled.fused.row_length();
  const std::int64_t lanes = tiled.fused.rows() / tiling.width;

  tiling.packs = covering(length, streaming_packs(tiled, traffic));
  tiling.depth = covering(ceil_divide<std::int64_t>(length, tiling.packs),
                          tiling.threads / covering(lanes, kWarp));
  tiling.blocks = ceil_divide<std::int64_t>(lanes, tiling.threads / tiling.depth);
  cut_into_parts(tiled, std::int64_t{tiling.depth} * tiling.packs, multiprocessors);
}

bool needs_wide_indices(const Fused& fused) {
  const auto reaches_far = [&fused](const auto& access) {
    const IndexRange range = index_range(fused.space, access.map);
    return range.highest - std::min<std::int64_t>(range.lowest, 0) > kLargestNarrowIndex ||
           range.lowest < -kLargestNarrowIndex;
  };
  const auto has_wide_bound = [](const Step& step) {
    return step.is<step::Within>() && step.as<step::Within>()->size > kLargestNarrowIndex;
  };
  return std::max(fused.rows(), fused.row_length()) >
             kLargestNarrowIndex / (fused.reduces() ? 2 : 1) ||
         std::ranges::any_of(fused.steps, reaches_far) ||
         std::ranges::any_of(fused.steps, has_wide_bound) ||
         std::ranges::any_of(fused.stores, reaches_far);
}

}  // namespace

Tiled choose_tiling(const Fused& fused, int multiprocessors) {
  Tiled tiled{fused, {.threads = kThreads, .wide_indices = needs_wide_indices(fused)}};
  const std::vector<Traffic> traffic = traffic_of(fused);
  if (!fused.reduces()) {
    if (const auto axis = turned_axis(fused, traffic)) {
      tile_transposed(tiled, *axis);
    } else {
      tile_flat(tiled, traffic);
    }
  } else if (pass_count(fused) == 1 && reads_across_rows(fused)) {
    tile_columns(tiled, traffic, multiprocessors);
  } else {
    tile_rows(tiled, traffic, multiprocessors);
  }
  return tiled;
}

std::string_view access_pattern(const Tiled& tiled, const IndexMap& map) {
  if (is_dense(tiled, map)) return "dense";
  if (tiled.tiling.width == 1) return "strided";
  if (is_packed(tiled, map)) return "packed";
  return map.strides[pack_axis(tiled)] == 0 && packs_keep_to_lines(tiled) ? "repeated" : "strided";
}

bool is_turned(const Tiled& tiled, const IndexMap& map) {
  const int last = tiled.fused.space.rank() - 1;
  return tiled.tiling.kind == Template::transposed && std::abs(map.strides[last - 1]) == 1 &&
         std::abs(map.strides[last]) > 1;
}

}  // namespace muricea::cuda
