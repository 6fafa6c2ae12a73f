#include "muricea/backends/cpu/cache_blocking.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/ir/schedule.h"
#include "muricea/vm/ir/transposition.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kSquareSide = 64;
// A square with only a few rows is this wide instead.
constexpr std::int64_t kLongSide = 1024;
// With fewer points than this, the data stays in cache in any order.
constexpr std::int64_t kLeastSquaredPoints = 1 << 14;
constexpr std::int64_t kStripWidth = 128;

// Divides the axis into parts of about `side` points and a remainder that is nearly as long. Each
// is split into two axes: a count and a length.
std::vector<Fused> cut_along(const std::vector<Fused>& pieces, int axis, std::int64_t side) {
  const std::int64_t size = pieces[0].space[axis];
  side = round_up(ceil_divide(size, ceil_divide(size, side)), side < kRunStep ? 1 : kRunStep);
  const std::int64_t rest = size % side;
  const std::int64_t whole = size - rest;
  std::vector<Fused> parts;
  for (const Fused& fused : pieces) {
    if (whole > 0)
      parts.push_back(with_axis_split(narrowed(fused, axis, 0, whole), axis, whole / side));
    if (rest > 0) parts.push_back(with_axis_split(narrowed(fused, axis, whole, rest), axis, 1));
  }
  return parts;
}

// One side of a square. It spans whole axes, except that only `length` points of the outermost may
// be wanted.
struct Side {
  std::vector<int> axes;  ///< from the innermost outwards
  std::int64_t points = 1;
  std::int64_t length = 0;

  // Returns whether the side has room for more.
  bool extend(int axis, std::int64_t size, std::int64_t wanted) {
    axes.push_back(axis);
    length = std::min(size, ceil_divide(wanted, points));
    points *= length;
    return length == size && 3 * points < 2 * wanted;
  }
  bool has(int axis) const { return std::ranges::count(axes, axis) > 0; }
};

// A row of a square is contiguous in the space, and a column in the load. If both have the same
// innermost axis, that only counts towards the rows.
struct Square {
  Side row;
  Side column;

  static std::optional<Square> of(const Shape& space, const Step& load) {
    const std::optional<Transposition> found =
        transposition_of(space, load.map, ElementSizes(load.dtype).stored);
    if (!found) return std::nullopt;
    const int last = space.rank() - 1;
    const auto stride = [&load](int axis) { return std::abs(load.map.strides[axis]); };
    const auto axis_with = [&](std::int64_t wanted) {
      int axis = last - 1;
      while (axis >= 0 && (stride(axis) != wanted || space[axis] == 1)) --axis;
      return axis;
    };
    const std::int64_t cell = found->cell ? space[last] : 1;
    const int down = found->row;

    Square square;
    const bool is_flat = space[down] < kRunStep && axis_with(cell * space[down]) < 0 &&
                         stride(last) == cell * space[down];
    for (int axis = last; axis > down; --axis) {
      if (!square.row.extend(axis, space[axis], is_flat ? kLongSide : kSquareSide)) break;
    }
    const std::int64_t height = ceil_divide(kSquareSide, cell);
    for (int axis = down; axis >= 0 && !square.row.has(axis) &&
                          square.column.extend(axis, space[axis], std::max(height, kRunStep));) {
      axis = axis_with(stride(axis) * space[axis]);
    }
    // If the square's rows follow each other in the space, the points are in its order already.
    const bool is_in_order =
        square.row.points == sub_shape(space, down + 1, last + 1).count() && space[down] >= height;
    return is_in_order ? std::nullopt : std::optional(square);
  }
};

std::optional<Square> first_square(const Fused& fused) {
  for (const Step& step : fused.steps) {
    if (!step.is<step::Load>()) continue;
    if (auto square = Square::of(fused.space, step)) return square;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Fused> in_squares(const Fused& fused) {
  const int rank = fused.space.rank();
  if (fused.reduces() || rank + 2 > kMaxRank || fused.space.count() < kLeastSquaredPoints)
    return {};
  const std::optional<Square> square = first_square(fused);
  if (!square) return {};

  // The axes outside the square come first, then those of a column, and then those of a row.
  const auto& [row, column] = *square;
  std::vector<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    if (!row.has(axis) && !column.has(axis)) order.push_back(axis);
  }
  const int outside = static_cast<int>(order.size());
  order.insert(order.end(), column.axes.rbegin(), column.axes.rend());
  const int first_of_row = static_cast<int>(order.size());
  order.insert(order.end(), row.axes.rbegin(), row.axes.rend());
  std::vector<Fused> pieces = cut_along(
      cut_along({permuted(fused, order)}, first_of_row, row.length), outside, column.length);

  // The count of the squares along a row then moves outside too.
  order.resize(rank + 2);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + outside + 1, order.begin() + first_of_row + 1,
              order.begin() + first_of_row + 2);
  for (Fused& piece : pieces) piece = permuted(std::move(piece), order);
  return pieces;
}

std::vector<Fused> in_strips(const Fused& fused) {
  if (fused.kept == 0 || fused.space.rank() == kMaxRank || !reads_from_cache(fused) ||
      pass_count(fused) > 1) {
    return {};
  }
  const int lanes = fused.kept - 1;
  const auto suits_lanes = [&](const Step& step) {
    return !fused.varies_along_row(step.map) || step.map.strides[lanes] == 0 ||
           step.map.strides[lanes] == 1;
  };
  const bool fills_strips = fused.space[lanes] >= kStripWidth || reads_across_rows(fused);
  if (!fills_strips || !std::ranges::all_of(fused.steps, suits_lanes)) return {};
  return cut_along({fused}, lanes, kStripWidth);
}

}  // namespace muricea::cpu
