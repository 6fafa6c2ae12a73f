#include "muricea/backends/cuda/sweep_tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "muricea/backends/cuda/traffic.h"

namespace muricea::cuda {
namespace {

constexpr int kSweepThreads = 128;
constexpr int kFewestLanes = 8;
constexpr int kWidestSweepPack = 8;
// What all histories together may take of a thread's registers.
constexpr int kHistoryBytes = 320;
// A part is this many times as long as its warm-up, if that leaves enough warps.
constexpr std::int64_t kPlanesPerWarmUp = 8;
constexpr std::int64_t kUsualPartLength = 32;
constexpr std::int64_t kWarpsPerMultiprocessor = 8;

int tune(const char* name, int usual) { const char* text = std::getenv(name); return text ? std::atoi(text) : usual; }  // TUNE

// In whole packs, so that the stored ones stay aligned.
Interval lane_halo(const Sweep& sweep, int width) {
  return {-round_up(-sweep.reach[kLane].lowest, width), round_up(sweep.reach[kLane].highest, width)};
}

// Wider packs take fewer shuffles and make the halo a smaller part of a warp, but need more
// registers. So they are used even where memory cannot move them whole, if the halo is wide.
void choose_sweep_width(Tiled& tiled, const Sweep& sweep) {
  choose_width(tiled, traffic_of(tiled.fused));
  int& width = tiled.tiling.width;
  width = std::min(width, kWidestSweepPack);
  while (width > 1 && sweep.history_bytes * width > kHistoryBytes) width /= 2;
  while (lane_halo(sweep, width).span() * 4 > kWarp * width) width *= 2;
  width = tune("MU_WIDTH", width);  // TUNE
}

void choose_fragment(Tiled& tiled, const Sweep& sweep) {
  Tiling& tiling = tiled.tiling;
  SweepShape& shape = tiling.sweep;
  const Shape& space = tiled.fused.space;
  const int packs = std::max(1, kFragmentBytes / tiled.fused.widest_value() / tiling.width);
  const int middle_halo = sweep.reach[kMiddle].span();
  shape.in_line = space[-3] == 1;
  if (shape.in_line) {
    shape.rows = packs;
  } else if (middle_halo > 0) {
    shape.rows = middle_halo + std::max(packs, middle_halo);
  } else {
    shape.planes = packs;
  }
  shape.rows = tune("MU_ROWS", shape.rows);  // TUNE
  shape.planes = tune("MU_PLANES", shape.planes);  // TUNE
  shape.warm_up = sweep.warm_up;
  shape.halo = sweep.reach;
  shape.halo[kLane] = lane_halo(sweep, tiling.width);
  const std::int64_t row = ceil_divide<std::int64_t>(space[-1] + shape.halo[kLane].span(), tiling.width);
  shape.lanes = std::max(kFewestLanes, covering(row, kWarp));
  tiling.ragged = space[-1] % tiling.width != 0;
}

void choose_grid(Tiled& tiled, int multiprocessors) {
  Tiling& tiling = tiled.tiling;
  const SweepShape& shape = tiling.sweep;
  const Shape& space = tiled.fused.space;
  const std::int64_t owned_width = shape.lanes * tiling.width - shape.halo[kLane].span();
  const std::int64_t owned_rows = shape.rows - shape.halo[kMiddle].span();
  const std::int64_t tiles =
      sub_shape(space, 0, space.rank() - kRoles).count() *
      (shape.in_line ? ceil_divide(space[-1], owned_width * owned_rows)
                     : ceil_divide(space[-1], owned_width) * ceil_divide(space[-2], owned_rows));
  tiling.blocks = ceil_divide<std::int64_t>(tiles, tiling.threads / shape.lanes);

  const int warm_up = shape.warm_up;
  const std::int64_t filling =
      tiles * shape.lanes / kWarp * space[-3] / (kWarpsPerMultiprocessor * multiprocessors);
  std::int64_t length = std::clamp<std::int64_t>(
      filling, warm_up, std::max(kUsualPartLength, kPlanesPerWarmUp * warm_up));
  length = tune("MU_CHUNK", length);  // TUNE
  length = std::max(length, ceil_divide(space[-3], kMostParts));
  tiling.part_length = round_up<std::int64_t>(length + warm_up, shape.planes) - warm_up;
  tiling.parts = ceil_divide(space[-3], tiling.part_length);
}

}  // namespace

void tile_sweep(Tiled& tiled, int multiprocessors) {
  tiled.fused = with_roles(tiled.fused, kStream);
  const Sweep sweep(tiled.fused);
  tiled.tiling.kind = Template::sweep;
  tiled.tiling.threads = kSweepThreads;
  tiled.tiling.threads = tune("MU_THREADS", kSweepThreads);  // TUNE
  choose_sweep_width(tiled, sweep);
  choose_fragment(tiled, sweep);
  choose_grid(tiled, multiprocessors);
}

}  // namespace muricea::cuda
