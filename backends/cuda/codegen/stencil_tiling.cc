#include "muricea/backends/cuda/codegen/stencil_tiling.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "muricea/backends/cuda/codegen/pairs.h"
#include "muricea/backends/cuda/codegen/traffic.h"

namespace muricea::cuda {
namespace {

constexpr int kStencilThreads = 128;
constexpr int kFewestLanes = 8;
constexpr int kWidestStencilPack = 8;
// How much of a thread's registers all its histories together may take.
constexpr int kHistoryBytes = 320;
// A thread takes this many planes at a time, to have their loads in flight together. A kernel with
// many steps is as quick with half of them, and compiles in half the time.
constexpr int kPlanesAtOnce = 4;
constexpr std::size_t kManyStencilSteps = 48;
// The swept axis is cut into parts. Short parts keep the warps close together in memory and the
// last wave short, but each part has to warm up. If there are too few warps to fill the device, the
// parts are made shorter still.
constexpr std::int64_t kPlanesPerWarmUp = 4;
constexpr std::int64_t kUsualPartLength = 8;
constexpr std::int64_t kFillingWarps = 8;
// With this many steps for each byte that it moves, a kernel is limited by its arithmetic. Warming
// up then costs the most, so its parts are longer, and their number makes whole waves of the warps
// that a multiprocessor holds.
constexpr std::int64_t kStepsPerByte = 24;
constexpr std::int64_t kResidentWarps = 16;
// In a volume, a block is one tile. It has up to this many threads.
constexpr int kVolumeThreads = 256;
// A deep tile is one whose halo across the rows is wider than this, as when it takes several steps
// of a loop. It is larger, so that less of it is halo, and its parts are long, since each warms up.
constexpr int kShallowHalo = 2;
constexpr int kDeepThreads = 512;
// If a thread's histories and loads take no more than this, two such blocks fit a multiprocessor.
constexpr int kLightBytes = 192;
// Rows are exchanged through two buffers, which together get the default amount of shared memory.
constexpr int kExchangeBytes = 16 << 10;
// A reduction has at most this many blocks for each multiprocessor, since each leaves a state. For
// strips, that is as many as run at once.
constexpr std::int64_t kReducingStripBlocks = 8;
constexpr std::int64_t kReducingVolumeBlocks = 32;

bool is_volume(const StencilSchedule& schedule) { return schedule.reach[middle_role].span() > 0; }

bool has_many_steps(const Tiled& tiled) { return tiled.fused.steps.size() > kManyStencilSteps; }

// The halo along the lanes is rounded up to whole packs, so that the stored packs stay aligned.
Interval lane_halo(const StencilSchedule& schedule, int width) {
  return {-round_up(-schedule.reach[lane_role].lowest, width),
          round_up(schedule.reach[lane_role].highest, width)};
}

// Wider packs take fewer shuffles and make the halo a smaller part of a warp, but need more
// registers. So they are used even where memory cannot move them whole.
void choose_stencil_width(Tiled& tiled, const StencilSchedule& schedule) {
  choose_width(tiled, traffic_of(tiled.fused));
  const int per_register = pair_forms(tiled.fused, schedule) ? 2 : 1;
  const int history_bytes = schedule.history_bytes / per_register;
  int& width = tiled.tiling.width;
  if (tiled.fused.widest_value() == 4) {
    width =
        std::clamp(width, per_register * (has_many_steps(tiled) && !is_volume(schedule) ? 2 : 4),
                   kWidestStencilPack);
  }
  width = std::max(width, per_register);
  while (width > per_register && history_bytes * width > kHistoryBytes) width /= 2;
  while (lane_halo(schedule, width).span() * 4 > kWarp * width) width *= 2;
}

std::int64_t tiles_across(const Tiled& tiled) {
  const StencilShape& shape = tiled.tiling.stencil;
  const Fused& fused = tiled.fused;
  const std::int64_t owned_width = shape.lanes * tiled.tiling.width - shape.halo[lane_role].span();
  const std::int64_t owned_rows = shape.rows - shape.halo[middle_role].span();
  return sub_shape(fused.space, fused.reduces() ? fused.kept : 0, fused.space.rank() - kRoles)
             .count() *
         ceil_divide(fused.space[-1], owned_width * shape.strips) *
         ceil_divide(fused.space[-2], owned_rows);
}

void choose_strip(Tiled& tiled) {
  Tiling& tiling = tiled.tiling;
  StencilShape& shape = tiling.stencil;
  const Shape& space = tiled.fused.space;
  (space[-3] == 1 ? shape.strips : shape.planes) =
      has_many_steps(tiled) ? kPlanesAtOnce / 2 : kPlanesAtOnce;
  // A kernel with many steps has too few warps to hide the wait for its loads. Others only lose.
  // Planes that are fetched any further ahead can leave the cache before they are loaded.
  if (has_many_steps(tiled) && space[-3] > 1) shape.prefetched_planes = shape.planes;
  const std::int64_t row =
      ceil_divide<std::int64_t>(space[-1] + shape.halo[lane_role].span(), tiling.width);
  shape.lanes = std::max(kFewestLanes, covering(row, kWarp));
  tiling.threads = kStencilThreads;
}

// Chooses the rows and lanes of a block that cover a plane with the fewest threads in all.
void choose_volume_tile(Tiled& tiled, const StencilSchedule& schedule) {
  Tiling& tiling = tiled.tiling;
  StencilShape& shape = tiling.stencil;
  const bool is_deep = shape.halo[middle_role].span() > kShallowHalo;
  const int pack_bytes = tiling.width * tiled.fused.widest_value();
  shape.planes = is_deep || has_many_steps(tiled) || pack_bytes > 2 * kPackBytes ? 1 : 2;
  // A second block computes while the first waits at a barrier or for memory.
  const int loaded = bytes_loaded_per_point(traffic_of(tiled.fused));
  const bool is_light = (schedule.history_bytes + 2 * loaded) * tiling.width <= kLightBytes;
  if (is_deep) shape.resident_blocks = is_light ? 2 : 1;
  const int most = std::min(is_deep ? kDeepThreads : kVolumeThreads,
                            kExchangeBytes / (pack_bytes * shape.planes));
  StencilShape best = shape;
  std::int64_t fewest = INT64_MAX;
  for (shape.lanes = kWarp; shape.lanes >= kFewestLanes; shape.lanes /= 2) {
    if (shape.lanes * tiling.width <= shape.halo[lane_role].span()) break;
    shape.rows = std::max(
        kWarp / kFewestLanes,
        covering(tiled.fused.space[-2] + shape.halo[middle_role].span(), most / shape.lanes));
    if (shape.rows <= shape.halo[middle_role].span()) continue;
    const std::int64_t threads = tiles_across(tiled) * shape.rows * shape.lanes;
    if (threads < fewest) best = shape;
    fewest = std::min(fewest, threads);
  }
  shape = best;
  tiling.threads = shape.rows * shape.lanes;
}

bool is_bound_by_arithmetic(const Fused& fused) {
  std::int64_t bytes = 0;
  for (const Traffic& each : traffic_of(fused)) bytes += each.element_bytes;
  return std::ssize(fused.steps) > kStepsPerByte * bytes;
}

// Returns the length of the parts with which the blocks, in waves of `wave`, sweep the fewest
// planes one after another.
std::int64_t length_for_whole_waves(std::int64_t tiles, std::int64_t planes, int warm_up,
                                    std::int64_t wave) {
  constexpr std::int64_t kMostWaves = 8;
  const auto planes_in_turn = [&](std::int64_t length) {
    return ceil_divide(tiles * ceil_divide(planes, length), wave) * (length + warm_up);
  };
  std::int64_t best = planes;
  for (std::int64_t waves = 1; waves <= kMostWaves; ++waves) {
    const auto length = ceil_divide(planes, std::max<std::int64_t>(1, waves * wave / tiles));
    if (planes_in_turn(length) < planes_in_turn(best)) best = length;
  }
  return best;
}

void choose_grid(Tiled& tiled, int multiprocessors) {
  Tiling& tiling = tiled.tiling;
  const StencilShape& shape = tiling.stencil;
  const std::int64_t results = shape.reduces ? tiled.fused.rows() : 1;
  const std::int64_t tiles = tiles_across(tiled);
  const int tile_threads = shape.lanes * shape.rows;
  const std::int64_t warps = results * ceil_divide<std::int64_t>(tiles * tile_threads, kWarp);
  const std::int64_t planes = tiled.fused.space[-3];
  const std::int64_t usual = std::max(kUsualPartLength, kPlanesPerWarmUp * shape.warm_up);

  std::int64_t length = std::min(usual, warps * planes / (kFillingWarps * multiprocessors));
  if (shape.resident_blocks > 0) {
    length = length_for_whole_waves(results * tiles, planes, shape.warm_up,
                                    std::int64_t{shape.resident_blocks} * multiprocessors);
  } else if (is_bound_by_arithmetic(tiled.fused)) {
    const std::int64_t wave = kResidentWarps * multiprocessors;
    const std::int64_t waves = std::max<std::int64_t>(1, warps * planes / (2 * usual * wave));
    tiling.threads = std::max(kWarp, tile_threads);
    length = ceil_divide(planes, std::max<std::int64_t>(1, waves * wave / warps));
  } else if (shape.reduces && shape.rows == 1) {
    // Its blocks take equal shares of the work, so it is cut into whole waves.
    const std::int64_t wave = kReducingStripBlocks * multiprocessors;
    const auto blocks = results * ceil_divide<std::int64_t>(tiles * tile_threads, tiling.threads);
    const std::int64_t waves = ceil_divide(blocks * planes, 3 * usual * wave);
    length = ceil_divide(planes, std::max<std::int64_t>(1, waves * wave / blocks));
  }
  length = std::max<std::int64_t>(
      {length, shape.rows > 1 ? 1 : std::max(shape.warm_up, 1), ceil_divide(planes, kMostParts)});
  tiling.part_length = round_up<std::int64_t>(length + shape.warm_up, shape.planes) - shape.warm_up;
  tiling.parts = ceil_divide(planes, tiling.part_length);
  tiling.blocks = ceil_divide<std::int64_t>(tiles, tiling.threads / tile_threads);
  if (!shape.reduces) return;

  const std::int64_t pieces = tiling.blocks * tiling.parts;
  const std::int64_t most = ceil_divide(
      (shape.rows == 1 ? kReducingStripBlocks : kReducingVolumeBlocks) * multiprocessors, results);
  tiling.parts = ceil_divide(pieces, ceil_divide(pieces, most));
  tiling.blocks = results;
}

// Returns the rule by which loads can fill the halo along an axis, so that its shifts need no code
// for their border. That takes one rule for all of them, and no shift of what another has shifted.
Edge rule_of_halo(const Fused& fused, Role role) {
  std::optional<Edge> rule;
  std::vector<bool> is_shifted(fused.steps.size());
  for (std::size_t i = 0; i < fused.steps.size(); ++i) {
    const Step& step = fused.steps[i];
    is_shifted[i] =
        std::ranges::any_of(step.arguments, [&](int k) -> bool { return is_shifted[k]; });
    const auto* shift = step.as<step::Shift>();
    if (shift == nullptr || role_of(fused, step) != role) continue;
    if (is_shifted[i] || shift->edge == Edge::constant || shift->edge != rule.value_or(shift->edge))
      return Edge::wrap;
    rule = shift->edge;
    is_shifted[i] = true;
  }
  return rule.value_or(Edge::wrap);
}

}  // namespace

void tile_stencil(Tiled& tiled, int multiprocessors) {
  tiled.fused = with_roles(tiled.fused, stream_role);
  const StencilSchedule schedule(tiled.fused);
  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::stencil;
  choose_stencil_width(tiled, schedule);
  tiling.ragged = tiled.fused.space[-1] % tiling.width != 0;
  tiling.stencil = {
      .warm_up = schedule.warm_up, .halo = schedule.reach, .reduces = tiled.fused.reduces()};
  tiling.stencil.halo[lane_role] = lane_halo(schedule, tiling.width);
  for (const Role role : {stream_role, middle_role, lane_role})
    tiling.stencil.halo_rules[role] = rule_of_halo(tiled.fused, role);
  is_volume(schedule) ? choose_volume_tile(tiled, schedule) : choose_strip(tiled);
  choose_grid(tiled, multiprocessors);
}

}  // namespace muricea::cuda
