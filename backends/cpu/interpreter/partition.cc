#include "muricea/backends/cpu/interpreter/partition.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "muricea/backends/cpu/interpreter/walk.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cpu {
namespace {

// A handful of f32 blocks of this size fit the first-level cache.
constexpr std::int64_t kBlock = 1024;
// Keeping a row in the second-level cache beats computing it again for each pass.
constexpr std::int64_t kLongestResidentRow = 16384;
// Loads along rows this short would mostly be partial vectors, so the lanes run across the rows
// instead, unless the rows follow each other in memory.
constexpr std::int64_t kLongestRowAcross = 15;
constexpr std::int64_t kPointsPerPart = 32768;
constexpr std::int64_t kWantedParts = 64;

// Each strided access of interleaved data, such as one component of [n, 4] points, touches all of
// its cache lines. A shorter block keeps those lines in the first-level cache for the next.
std::int64_t block_points(const Fused& fused) {
  constexpr std::int64_t kLeastPoints = 128;
  constexpr std::int64_t kLargestSquare = 8192;
  if (fused.reduces()) return kBlock;
  // A transposed load is quick only for whole rows, and best for as many as are contiguous.
  for (const Step& step : fused.steps) {
    const auto walk =
        step.is<step::Load>() ? Transposed::of(Walk::along(fused.space, step.map)) : nullptr;
    if (walk == nullptr) continue;
    const std::int64_t width = std::ssize(walk->columns);
    const std::int64_t square = walk->rows.run_length() * width;
    const std::int64_t unit = square <= kLargestSquare ? square : 2 * kRunStep * width;
    return std::max(kBlock / unit * unit, unit);
  }

  std::int64_t interleaved = std::ranges::count_if(fused.steps, [&](const Step& step) {
    return step.input() != nullptr && step.map.strides[fused.space.rank() - 1] > 1;
  });
  for (const Store& store : fused.stores)
    interleaved += store.map.strides[fused.space.rank() - 1] > 1 ? 1 : 0;
  std::int64_t points = kBlock;
  while (points > kLeastPoints && points * interleaved > 4 * kBlock) points /= 2;
  return points;
}

bool loads_in_order(const Fused& fused) {
  return fused.reduces() && std::ranges::any_of(fused.steps, [&fused](const Step& step) {
           return step.is<step::Load>() && step.map.is_contiguous(fused.space);
         });
}

}  // namespace

std::int64_t points_per_task(const Fused& fused) {
  constexpr std::int64_t kStepsPerTask = 1 << 17;
  return std::clamp<std::int64_t>(kStepsPerTask / std::ssize(fused.steps), 8 * kBlock, 32 * kBlock);
}

Partition::Partition(const Fused& fused, bool across) : element_order_(fused.space.size()) {
  const bool one_pass = pass_count(fused) == 1;
  std::iota(element_order_.begin(), element_order_.end(), 0);
  whole_ = {fused.rows(), fused.row_length(), 1};
  if (!across && one_pass && whole_.length <= kLongestRowAcross && whole_.outer >= whole_.length &&
      !loads_in_order(fused)) {
    whole_.lanes = std::exchange(whole_.outer, 1);
    std::ranges::rotate(element_order_, element_order_.begin() + fused.kept);
  } else if (across || (one_pass && reads_across_rows(fused))) {
    whole_.lanes = fused.space[fused.kept - 1];
    whole_.outer /= whole_.lanes;
    const auto lane_axis = element_order_.begin() + fused.kept - 1;
    std::rotate(lane_axis, lane_axis + 1, element_order_.end());
  }

  // The loads of a strip are read in place, so one reduction leaves the cache room for longer
  // blocks.
  const auto reductions = std::ranges::count_if(fused.steps, &Step::is<step::Reduce>);
  const std::int64_t most = across && reductions == 1 ? 2 * kBlock : block_points(fused);
  block_.lanes = std::min(whole_.lanes, most);
  const bool resident = !one_pass && whole_.length <= kLongestResidentRow;
  block_.length = resident ? whole_.length : std::min(whole_.length, most / block_.lanes);
  const bool whole_slabs = block_.lanes == whole_.lanes && holds_whole_rows();
  block_.outer = std::clamp<std::int64_t>(whole_slabs ? most / (block_.lanes * block_.length) : 1,
                                          1, whole_.outer);

  const std::int64_t points = rows_per_block() * whole_.length;
  const std::int64_t parts =
      one_pass ? std::clamp<std::int64_t>(points / kPointsPerPart, 1,
                                          ceil_divide(kWantedParts, row_block_count()))
               : 1;
  part_length_ = round_up(ceil_divide(whole_.length, parts), block_.length);
  row_blocks_per_task_ = ceil_divide(points_per_task(fused), points);
}

std::int64_t Partition::row_block_count() const {
  return ceil_divide(whole_.outer, block_.outer) * ceil_divide(whole_.lanes, block_.lanes);
}

RowBlock Partition::row_block(std::int64_t number) const {
  const std::int64_t per_slab = ceil_divide(whole_.lanes, block_.lanes);
  const std::int64_t outer = number / per_slab * block_.outer;
  const std::int64_t lane = number % per_slab * block_.lanes;
  return {.first_row = outer * whole_.lanes + lane,
          .outer = std::min(block_.outer, whole_.outer - outer),
          .lanes = std::min(block_.lanes, whole_.lanes - lane)};
}

std::int64_t Partition::first_element(const RowBlock& rows, std::int64_t position) const {
  const std::int64_t outer = rows.first_row / whole_.lanes;
  return (outer * whole_.length + position) * whole_.lanes + rows.first_row % whole_.lanes;
}

}  // namespace muricea::cpu
