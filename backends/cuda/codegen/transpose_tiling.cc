#include "muricea/backends/cuda/codegen/transpose_tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/vm/ir/transposition.h"

namespace muricea::cuda {
namespace {

constexpr int kTransposingThreads = 256;
constexpr std::int64_t kLeastTransposedPoints = 256;
// A side takes in further axes until it is so long that its last rectangle wastes little.
constexpr std::int64_t kLongSide = 1024;
// A rectangle spans a side up to this length exactly. Otherwise its length is a multiple of this.
constexpr int kSideUnit = 16;
// Without packs, a large rectangle is an eighth quicker with eight points a thread than with
// sixteen.
constexpr int kMostSinglePoints = 8;
// A kernel with more steps would need too many registers for the full number of points.
constexpr std::size_t kFewTransposingSteps = 12;

// The axes that make up the rows, the columns and a cell, each from the outermost to the innermost.
struct AxisGroups {
  std::vector<int> rows;
  std::vector<int> columns;
  std::optional<int> cell;
};

std::int64_t size_of_axes(const Shape& space, const std::vector<int>& axes) {
  std::int64_t size = 1;
  for (const int axis : axes) size *= space[axis];
  return size;
}

// Gives the shorter side the axis that continues it in memory, for as long as there is one.
void lengthen_sides(AxisGroups& groups, const Shape& space, const IndexMap& load) {
  const auto take = [&](std::vector<int>& side, int axis) {
    if (axis < 0 || size_of_axes(space, side) >= kLongSide ||
        std::ranges::count(groups.rows, axis) + std::ranges::count(groups.columns, axis) > 0) {
      return false;
    }
    side.insert(side.begin(), axis);
    return true;
  };
  const auto lengthen_columns = [&] { return take(groups.columns, groups.columns[0] - 1); };
  const auto lengthen_rows = [&] {
    const std::int64_t next = load.strides[groups.rows[0]] * space[groups.rows[0]];
    const auto axis = std::ranges::find(load.strides, next);
    return axis != load.strides.end() &&
           take(groups.rows, static_cast<int>(axis - load.strides.begin()));
  };
  for (bool grew = true; grew;) {
    grew = size_of_axes(space, groups.rows) < size_of_axes(space, groups.columns)
               ? lengthen_rows() || lengthen_columns()
               : lengthen_columns() || lengthen_rows();
  }
}

// Moves the groups to the end of the space, in the order that the template takes them.
void arrange_axes(Tiled& tiled, const AxisGroups& groups) {
  std::vector<int> order = groups.rows;
  order.insert(order.end(), groups.columns.begin(), groups.columns.end());
  if (groups.cell) order.push_back(*groups.cell);
  for (int axis = tiled.fused.space.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(order, axis) == 0) order.insert(order.begin(), axis);
  }
  TransposeShape& shape = tiled.tiling.transpose;
  shape.cell = groups.cell ? static_cast<int>(tiled.fused.space[-1]) : 1;
  shape.columns.last = tiled.fused.space.rank() - (groups.cell ? 1 : 0);
  shape.columns.first = shape.columns.last - static_cast<int>(groups.columns.size());
  shape.rows.last = shape.columns.first;
  shape.rows.first = shape.rows.last - static_cast<int>(groups.rows.size());
  tiled.fused = permuted(tiled.fused, order);
}

std::int64_t size_of_side(const Shape& space, const TransposeShape::Side& side) {
  return sub_shape(space, side.first, side.last).count();
}

// Returns a length of at most `most` that cuts the side into nearly equal parts.
int length_for(std::int64_t size, int most) {
  if (most < kSideUnit || size <= kSideUnit)
    return static_cast<int>(std::min<std::int64_t>(size, most));
  // Without packs a thread has many points, whose addresses cost least if a line divides the block.
  if (size % 4 != 0) return covering(size, most);
  const std::int64_t even = ceil_divide(size, ceil_divide<std::int64_t>(size, most));
  return static_cast<int>(round_up<std::int64_t>(even, std::max(kSideUnit, most / 4)));
}

// Chooses a rectangle of up to `points` points, which is as square as the sides allow.
void choose_rectangle(Tiled& tiled, int points) {
  TransposeShape& shape = tiled.tiling.transpose;
  const Shape& space = tiled.fused.space;
  const bool rows_are_shorter =
      size_of_side(space, shape.rows) < size_of_side(space, shape.columns);
  TransposeShape::Side& shorter = rows_are_shorter ? shape.rows : shape.columns;
  TransposeShape::Side& longer = rows_are_shorter ? shape.columns : shape.rows;
  const auto cells = static_cast<unsigned>(points / shape.cell);
  shorter.length = length_for(size_of_side(space, shorter), 1 << (std::bit_width(cells) / 2));
  longer.length = length_for(size_of_side(space, longer),
                             static_cast<int>(std::bit_floor(cells / shorter.length)));
}

// Whether the template can take packs of `width` points along `fast`, which are aligned and
// contiguous in the map. If the rectangle spans `fast`, a pack may run on into the next line.
bool packs_are_whole(const Tiled& tiled, const IndexMap& map, const TransposeShape::Side& fast,
                     const TransposeShape::Side& slow, int width) {
  const Shape& space = tiled.fused.space;
  const int cell = tiled.tiling.transpose.cell;
  IndexMap others = map;
  std::int64_t run = 1;
  const auto extend_run = [&](int first, int last) {
    for (int axis = last - 1; axis >= first && run % width != 0; --axis) {
      if (std::exchange(others.strides[axis], 0) != run) return false;
      run *= space[axis];
    }
    return true;
  };
  if (!extend_run(tiled.tiling.transpose.columns.last, space.rank()) ||
      !extend_run(fast.first, fast.last)) {
    return false;
  }
  int line = fast.length * cell;
  if (run % width != 0) {
    if (fast.length != size_of_side(space, fast) || !extend_run(slow.first, slow.last))
      return false;
    line *= slow.length;
  }
  const auto aligned = [width](std::int64_t index) { return index % width == 0; };
  return aligned(run) && aligned(line) && aligned(others.offset) &&
         std::ranges::all_of(others.strides, aligned);
}

// Chooses the widest packs in which the main load, and the first store, move whole.
void choose_widths(Tiled& tiled, const IndexMap& load, int element_bytes) {
  TransposeShape& shape = tiled.tiling.transpose;
  const auto widest = [&](const IndexMap& map, const TransposeShape::Side& fast,
                          const TransposeShape::Side& slow) {
    int width = kPackBytes / element_bytes;
    while (width > 1 && !packs_are_whole(tiled, map, fast, slow, width)) width /= 2;
    return width;
  };
  shape.rows.width = widest(load, shape.rows, shape.columns);
  shape.columns.width = widest(tiled.fused.stores[0].map, shape.columns, shape.rows);
  tiled.tiling.width = shape.columns.width;
}

}  // namespace

bool tile_transposed(Tiled& tiled) {
  if (tiled.fused.space.count() < kLeastTransposedPoints) return false;
  const std::vector<Traffic> traffic = traffic_of(tiled.fused);
  std::optional<AxisGroups> groups;
  const Traffic* main = nullptr;
  int element_bytes = 1;
  for (const Traffic& each : traffic) {
    element_bytes = std::max(element_bytes, each.element_bytes);
    if (each.is_store || each.guarded != nullptr || (main != nullptr && each.count <= main->count))
      continue;
    if (auto found = transposition_of(tiled.fused.space, *each.map, each.element_bytes)) {
      groups = {{found->row}, {found->column}, found->cell};
      main = &each;
    }
  }
  if (!groups) return false;
  const auto main_step =
      std::ranges::find(tiled.fused.steps, main->map, [](const Step& step) { return &step.map; }) -
      tiled.fused.steps.begin();
  lengthen_sides(*groups, tiled.fused.space, *main->map);
  arrange_axes(tiled, *groups);

  Tiling& tiling = tiled.tiling;
  tiling.kind = Template::transposed;
  tiling.transpose.element_bytes = element_bytes;
  tiling.threads = kTransposingThreads;
  // Narrow elements take more points, to keep enough bytes in flight.
  int points = (element_bytes < 4 ? 2 : 1) * kFragmentBytes / tiled.fused.widest_value();
  if (tiled.fused.steps.size() > kFewTransposingSteps) points = std::max(1, points / 4);
  choose_rectangle(tiled, tiling.threads * points);
  choose_widths(tiled, tiled.fused.steps[main_step].map, element_bytes);

  const Shape& space = tiled.fused.space;
  const TransposeShape& shape = tiling.transpose;
  const int rectangle = shape.rows.length * shape.columns.length * shape.cell;
  if (shape.rows.width == 1 && tiling.width == 1 && rectangle > kMostSinglePoints * tiling.threads)
    tiling.threads *= 2;
  tiling.packs = ceil_divide(rectangle, tiling.threads * tiling.width);
  tiling.blocks = sub_shape(space, 0, shape.rows.first).count();
  for (const TransposeShape::Side& side : {shape.rows, shape.columns}) {
    tiling.blocks *= ceil_divide<std::int64_t>(size_of_side(space, side), side.length);
  }
  return true;
}

bool is_transposed(const Tiled& tiled, const IndexMap& map) {
  const TransposeShape& shape = tiled.tiling.transpose;
  return tiled.tiling.kind == Template::transposed &&
         std::abs(map.strides[shape.rows.last - 1]) == shape.cell &&
         std::abs(map.strides[shape.columns.last - 1]) > shape.cell;
}

bool has_whole_packs(const Tiled& tiled, const IndexMap& map, bool transposed) {
  const TransposeShape& shape = tiled.tiling.transpose;
  return transposed ? packs_are_whole(tiled, map, shape.rows, shape.columns, shape.rows.width)
                    : packs_are_whole(tiled, map, shape.columns, shape.rows, shape.columns.width);
}

}  // namespace muricea::cuda
