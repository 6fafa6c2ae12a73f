#include "muricea/backends/cuda/codegen/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/codegen/scatter_tiling.h"
#include "muricea/backends/cuda/codegen/stencil_tiling.h"
#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/codegen/transpose_tiling.h"
#include "muricea/vm/ir/schedule.h"
#include "muricea/vm/ir/unroll.h"

namespace muricea::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kMostThreads = 1024;
// What each thread should have in flight to keep the memory busy.
constexpr int kBytesInFlight = 64;
// A kernel with more steps has enough to do with one pack, and would compile slowly with more.
constexpr std::size_t kManySteps = 48;
// Such a kernel prefetches this far ahead. That is a few microseconds of traffic, and a small part
// of the L2 cache.
constexpr std::uint64_t kPrefetchedBytes = 4 << 20;
constexpr std::int64_t kBlocksPerMultiprocessor = 32;
constexpr std::int64_t kLeastSweepsPerPart = 4;
// The launch that combines parts takes as long as one thread needs for its share of them. So no
// thread gets more than this many, unless that leaves too few blocks to keep the memory busy.
constexpr std::int64_t kMostPartsPerThread = 16;
constexpr std::int64_t kLeastBlocksPerMultiprocessor = 4;
// Each part leaves a state in memory, so shorter ones are made only to fill the device.
constexpr std::int64_t kShortestOptionalPart = 64;
constexpr int kFewestThreadsOfARow = 4;
// Where arithmetic takes the time, this many terms share each compensated addition.
constexpr int kTermsAtOnce = 4;
constexpr int kSectorBytes = 32;
constexpr int kMostStateBytes = 96;
constexpr int kLineBytes = 128;
constexpr int kMostPacksOfWideValues = 8;
constexpr std::int64_t kLongestShortColumn = 32;
constexpr std::int64_t kShortestLongColumn = 1 << 14;
// This leaves room for the positions past the end, which a block's last threads compute.
constexpr std::int64_t kLargestNarrowIndex = (std::int64_t{1} << 31) - (1 << 24);

int most_packs(const Tiled& tiled) {
  return std::max(1, kFragmentBytes / tiled.fused.widest_value() / tiled.tiling.width);
}

// A norm over the last axis reads several values for each channel. If a thread's packs all have the
// same channels, it loads those once, and the packs are chosen for the rest of the traffic.
void set_periodic_loads_aside(Tiled& tiled, std::vector<Traffic>& traffic) {
  constexpr std::size_t kFewestLoads = 3;
  constexpr std::int64_t kFewestPoints = 1 << 19;
  if (tiled.fused.space.count() < kFewestPoints || tiled.fused.steps.size() > kManySteps) return;
  const auto is_small = [&](const Traffic& each) {
    return !each.is_store && each.guarded == nullptr && each.map->strides[0] == 0;
  };
  std::vector<Traffic> rest = traffic;
  if (std::erase_if(rest, is_small) < kFewestLoads) return;
  Tiled candidate = tiled;
  choose_width(candidate, rest);
  for (const Traffic& each : traffic) {
    if (is_small(each) && !is_periodic(candidate, *each.map, each.element_bytes)) return;
  }
  tiled.tiling.has_periodic_loads = true;
  traffic = std::move(rest);
}

void tile_flat(Tiled& tiled, std::vector<Traffic> traffic) {
  Tiling& tiling = tiled.tiling;
  set_periodic_loads_aside(tiled, traffic);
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

// Short last axes whose points cannot move in packs, as in [n, 3] data, are unrolled. A thread then
// loads once what those points share.
void unroll_short_axes(Tiled& tiled) {
  constexpr std::int64_t kFewestPoints = 1 << 16;
  constexpr std::size_t kMostSteps = 256;
  const int rank = rank_without_short_axes(tiled.fused.space);
  if (tiled.tiling.width > 1 || rank == tiled.fused.space.rank() ||
      tiled.fused.space.count() < kFewestPoints) {
    return;
  }
  const std::optional<Fused> fused = unrolled(tiled.fused, rank);
  if (!fused || fused->steps.size() > kMostSteps) return;
  Tiled candidate{*fused, {.threads = kThreads, .wide_indices = tiled.tiling.wide_indices}};
  const std::vector<Traffic> traffic = traffic_of(candidate.fused);
  const std::size_t accesses = traffic_of(tiled.fused).size() * fused->stores.size();
  if (!has_interleaved_stores(candidate) || 4 * traffic.size() > 3 * accesses) return;
  tile_flat(candidate, traffic);
  tiled = std::move(candidate);
}

// If there are too few blocks to fill the device, rows are cut into parts. A part is a whole number
// of sweeps, a sweep being what a row's threads load at once.
void cut_into_parts(Tiled& tiled, std::int64_t sweep, std::int64_t wanted_blocks) {
  Tiling& tiling = tiled.tiling;
  const std::int64_t length = tiled.fused.row_length();
  const std::int64_t wanted = wanted_blocks / tiling.blocks;
  const std::int64_t parts = std::min(wanted, length / (kLeastSweepsPerPart * sweep));
  tiling.part_length = round_up(ceil_divide(length, std::max<std::int64_t>(parts, 1)), sweep);
  tiling.parts = ceil_divide(length, tiling.part_length);
}

// In a table of reductions, such as the distances between two sets of points, a value that is
// loaded serves a whole row or column of the table. So each thread takes a small square of it, as
// in a matmul, if that leaves enough threads. Returns whether it does.
bool give_threads_squares(Fused& fused) {
  constexpr std::ptrdiff_t kMostElementSteps = 6;
  constexpr std::size_t kMostSteps = 16;
  constexpr std::int64_t kLeastThreads = 1 << 15;
  constexpr std::int64_t kLeastTermsOfAThread = 256;
  const int across = fused.kept - 1;
  const int down = fused.kept - 2;
  const auto is_simple = [&](const Step& step) {
    const bool is_shared = step.map.strides[across] == 0 || step.map.strides[down] == 0;
    return step.is<step::Load>() ? is_shared || !fused.varies_along_row(step.map)
                                 : step.input() == nullptr;
  };
  const auto along_row = [&](const Store& store) { return fused.varies_along_row(store.map); };
  if (down < 0 || fused.steps.size() > kMostSteps || pass_count(fused) > 1 ||
      std::ranges::count(per_element_steps(fused), true) > kMostElementSteps ||
      std::ranges::count_if(fused.steps, &Step::is<step::Reduce>) > 1 ||
      !std::ranges::all_of(fused.steps, is_simple) ||
      std::ranges::any_of(fused.stores, along_row)) {
    return false;
  }
  const std::int64_t threads = std::max(fused.rows(), fused.space.count() / kLeastTermsOfAThread);
  for (const int side : {4, 2}) {
    if (threads < kLeastThreads * side * side) continue;
    fused = with_kept_axis_unrolled(with_kept_axis_unrolled(fused, across, side), down, side);
    return true;
  }
  return false;
}

// How many threads have to share each of the rows, for there to be enough to fill the device.
std::int64_t sharers_to_fill(std::int64_t rows, int multiprocessors) {
  return ceil_divide<std::int64_t>(std::int64_t{multiprocessors} * kMostThreads, rows);
}

void tile_rows(Tiled& tiled, int multiprocessors) {
  const bool is_cached = reads_from_cache(tiled.fused);
  const bool has_squares = give_threads_squares(tiled.fused);
  const std::vector<Traffic> traffic = traffic_of(tiled.fused);
  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::rows;
  // A pack that cannot be loaded whole would spread a warp's load over more cache lines.
  const auto is_strided = [&](const Traffic& each) {
    return each.map->strides[tiled.fused.space.rank() - 1] != 1;
  };
  if (!has_squares || std::ranges::none_of(traffic, is_strided)) choose_width(tiled, traffic);
  const bool one_pass = pass_count(tiled.fused) == 1;
  const std::int64_t length = tiled.fused.row_length();
  const auto row_packs = ceil_divide<std::int64_t>(length, tiling.width);

  tiling.packs =
      covering(row_packs, one_pass ? streaming_packs(tiled, traffic) : most_packs(tiled));
  if (has_squares) tiling.packs = covering(row_packs, ceil_divide(kTermsAtOnce, tiling.width));
  // The threads of a row should store whole sectors together.
  if (std::ranges::any_of(traffic, &Traffic::is_store)) {
    const int sharing = std::max(kSectorBytes / (tiling.width * largest_element(traffic)), 1);
    const auto each = ceil_divide<std::int64_t>(row_packs, sharing);
    tiling.packs = covering(std::max<std::int64_t>(each, 2), tiling.packs);
  }
  // If all the rows together cannot fill the device, the kernel takes as long as one thread's work,
  // so each thread gets as little as possible.
  tiling.is_latency_bound =
      !one_pass && row_packs <= kMostThreads &&
      tiled.fused.rows() * row_packs <= std::int64_t{multiprocessors} * kMostThreads;
  if (tiling.is_latency_bound) tiling.packs = 1;
  tiling.depth = covering(ceil_divide<std::int64_t>(row_packs, tiling.packs),
                          one_pass ? kThreads : kMostThreads);
  // Where arithmetic takes the time, a row gets only enough threads to fill the device. The rows of
  // a warp then share their loads, and there are few states to combine.
  if (one_pass && is_cached) {
    const int least = has_squares ? kWarp / tiling.width : kFewestThreadsOfARow;
    tiling.depth = std::min(
        tiling.depth, covering(std::max<std::int64_t>(
                                   sharers_to_fill(tiled.fused.rows(), 2 * multiprocessors), least),
                               kThreads));
  }
  tiling.threads = std::max(tiling.depth, kThreads / 2);
  tiling.ragged = length % tiling.width != 0;
  const std::int64_t sweep = std::int64_t{tiling.depth} * tiling.packs * tiling.width;
  tiling.resident = length <= sweep;
  tiling.blocks = ceil_divide<std::int64_t>(tiled.fused.rows(), tiling.threads / tiling.depth);
  const std::int64_t blocks =
      is_cached || has_squares ? kLeastBlocksPerMultiprocessor : kBlocksPerMultiprocessor;
  if (one_pass) cut_into_parts(tiled, sweep, blocks * multiprocessors);
}

// A sum has a compensation term, and `argmax` a position, so a state is about two values.
int state_bytes(const Fused& fused) {
  std::size_t bytes = 0;
  for (const Step& step : fused.steps) {
    if (step.is<step::Reduce>())
      bytes += 2 * size_of(compute_dtype(fused.steps[step.arguments[0]].dtype));
  }
  return static_cast<int>(bytes);
}

void tile_columns(Tiled& tiled, int multiprocessors) {
  const bool is_table =
      is_quicker_across_rows(tiled.fused.space, tiled.fused.kept) && reads_from_cache(tiled.fused);
  const bool is_small = tiled.fused.steps.size() <= kManySteps;
  const bool shares_loads = is_table || rows_share_their_loads(tiled.fused);
  const bool has_squares = give_threads_squares(tiled.fused);
  const std::vector<Traffic> traffic = traffic_of(tiled.fused);

  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::columns;
  if (!has_squares) choose_width(tiled, traffic);
  // A thread keeps the states of every reduction for each column of its pack. If those take many
  // registers, too few threads fit to keep the memory busy.
  const bool has_large_states = state_bytes(tiled.fused) * tiling.width > kMostStateBytes;
  if (has_large_states) tiling.width = std::max(tiling.width / 2, 1);
  const std::int64_t length = tiled.fused.row_length();
  const std::int64_t lanes = tiled.fused.rows() / tiling.width;

  tiling.packs = covering(length, (is_table && is_small) || has_squares
                                      ? std::min(most_packs(tiled), kTermsAtOnce)
                                      : streaming_packs(tiled, traffic));
  // The statistics of 16-bit floats are f64, which would leave few loads in flight. Those values
  // are added up at once, so there are registers for more of them.
  if (is_small && !has_squares && !is_table && length > kLongestShortColumn &&
      bytes_loaded_per_point(traffic) == 2 && tiled.fused.widest_value() == 8) {
    tiling.packs = std::max(tiling.packs, kMostPacksOfWideValues);
  }
  // A few long columns are shared by as many threads as still read whole cache lines.
  int side_by_side = covering(lanes, kWarp);
  if (lanes < kLeastBlocksPerMultiprocessor * kWarp && length > kShortestLongColumn) {
    side_by_side = std::min(side_by_side, kLineBytes / (tiling.width * largest_element(traffic)));
    if (!has_large_states) tiling.threads = 2 * kThreads;
  }
  // Rows that are short, as a pool's are, or that all read the same few values, need only enough
  // threads to fill the device.
  if (shares_loads || length <= kLongestShortColumn) {
    const std::int64_t sharers = sharers_to_fill(lanes, multiprocessors);
    side_by_side = std::max(side_by_side, tiling.threads / covering(sharers, tiling.threads));
  }
  tiling.depth =
      covering(ceil_divide<std::int64_t>(length, tiling.packs), tiling.threads / side_by_side);
  tiling.blocks = ceil_divide<std::int64_t>(lanes, tiling.threads / tiling.depth);
  const std::int64_t fewest = kLeastBlocksPerMultiprocessor * multiprocessors;
  const std::int64_t most =
      shares_loads ? fewest
                   : std::min(kBlocksPerMultiprocessor * multiprocessors,
                              tiling.blocks * std::min(tiling.depth * kMostPartsPerThread,
                                                       length / kShortestOptionalPart));
  cut_into_parts(tiled, std::int64_t{tiling.depth} * tiling.packs, std::max(fewest, most));
}

}  // namespace

int streaming_packs(const Tiled& tiled, const std::vector<Traffic>& traffic) {
  if (tiled.fused.steps.size() > kManySteps) return 1;
  const int loaded = bytes_loaded_per_point(traffic) * tiled.tiling.width;
  const auto wanted = static_cast<unsigned>(kBytesInFlight / std::max(loaded, 1));
  return std::clamp(static_cast<int>(std::bit_floor(wanted)), 1, most_packs(tiled));
}

bool needs_wide_indices(const Fused& fused) {
  if (fused.scatter() != nullptr && scattered_count(fused) > kLargestNarrowIndex) return true;
  const auto reaches_far = [&fused](const auto& access) {
    const IndexRange range = index_range(fused.space, access.map);
    return range.highest - std::min<std::int64_t>(range.lowest, 0) > kLargestNarrowIndex ||
           range.lowest < -kLargestNarrowIndex;
  };
  const auto has_wide_bound = [](const Step& step) {
    if (const auto* fold = step.as<step::Fold>()) return fold->size > kLargestNarrowIndex / 2;
    return step.is<step::Within>() && step.as<step::Within>()->size > kLargestNarrowIndex;
  };
  return std::max(fused.rows(), fused.row_length()) >
             kLargestNarrowIndex / (fused.reduces() ? 2 : 1) ||
         std::ranges::any_of(fused.steps, reaches_far) ||
         std::ranges::any_of(fused.steps, has_wide_bound) ||
         std::ranges::any_of(fused.stores, reaches_far);
}

Tiled choose_tiling(const Fused& fused, int multiprocessors) {
  Tiled tiled{fused, {.threads = kThreads, .wide_indices = needs_wide_indices(fused)}};
  if (fused.shifts()) {
    tile_stencil(tiled, multiprocessors);
  } else if (fused.scatter() != nullptr) {
    tile_scatter(tiled, multiprocessors);
  } else if (!fused.reduces()) {
    if (!tile_transposed(tiled)) {
      tile_flat(tiled, traffic_of(fused));
      unroll_short_axes(tiled);
    }
  } else if (pass_count(fused) == 1 && reads_across_rows(fused)) {
    tile_columns(tiled, multiprocessors);
  } else {
    tile_rows(tiled, multiprocessors);
  }
  return tiled;
}

}  // namespace muricea::cuda
