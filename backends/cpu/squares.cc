#include "muricea/backends/cpu/squares.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "muricea/kernels/cpu/kernel_set.h"
#include "muricea/vm/ir/transposition.h"

namespace muricea::cpu {
namespace {

constexpr std::int64_t kSquareSide = 64;
// A square with only a few rows is this wide instead.
constexpr std::int64_t kFewRows = 8;
constexpr std::int64_t kLongSide = 1024;
// With fewer points than this, the data stays in cache in any order.
constexpr std::int64_t kLeastSquaredPoints = 1 << 14;

std::optional<Transposition> first_transposition(const Fused& fused) {
  for (const Step& step : fused.steps) {
    if (!step.is<step::Load>()) continue;
    if (auto found = transposition_of(fused.space, step.map, ElementSizes(step.dtype).stored))
      return found;
  }
  return std::nullopt;
}

// Divides the axis into a part of whole sides and a remainder, and splits each into two axes: a
// count and a length.
std::vector<Fused> cut_along(const Fused& fused, int axis, std::int64_t side) {
  const std::int64_t rest = fused.space[axis] % side;
  const std::int64_t whole = fused.space[axis] - rest;
  std::vector<Fused> parts;
  if (whole > 0)
    parts.push_back(with_axis_split(narrowed(fused, axis, 0, whole), axis, whole / side));
  if (rest > 0) parts.push_back(with_axis_split(narrowed(fused, axis, whole, rest), axis, 1));
  return parts;
}

}  // namespace

std::vector<Fused> in_squares(const Fused& fused) {
  const int rank = fused.space.rank();
  if (fused.reduces() || rank + 2 > kMaxRank || fused.space.count() < kLeastSquaredPoints)
    return {};
  const std::optional<Transposition> found = first_transposition(fused);
  if (!found) return {};

  // After both cuts, the axes within a square are `row`, and those from `column` on.
  const int row = found->row + 1;
  const int column = found->column + 2;
  std::vector<int> order;
  for (int axis = 0; axis < rank + 2; ++axis) {
    if (axis == column) order.push_back(row);
    if (axis != row) order.push_back(axis);
  }
  const std::int64_t width = fused.space[found->row] < kFewRows ? kLongSide : kSquareSide;
  std::vector<Fused> pieces;
  for (const Fused& columns : cut_along(fused, found->column, width)) {
    for (Fused& square : cut_along(columns, found->row, kSquareSide))
      pieces.push_back(permuted(std::move(square), order));
  }
  return pieces;
}

}  // namespace muricea::cpu
