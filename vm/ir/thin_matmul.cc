#include "muricea/vm/ir/thin_matmul.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace muricea {
namespace {

// Splits the axis, if there is one, along which the stores pass a multiple of `distance`. Returns
// whether no such axis is left.
bool split_stores_at(Fused& fused, std::int64_t distance) {
  for (int axis = 0; axis < fused.space.rank(); ++axis) {
    const std::int64_t stride = fused.stores[0].map.strides[axis];
    const std::int64_t extent = stride * fused.space[axis];
    if (stride >= distance || extent <= distance) continue;
    if (distance % stride != 0 || extent % distance != 0 || fused.space.rank() == kMaxRank)
      return false;
    fused = with_axis_split(std::move(fused), axis, extent / distance);
  }
  return true;
}

}  // namespace

std::optional<ThinView> as_thin(const Matmul& matmul) {
  if (!matmul.batch.empty() || (matmul.dtype != f32 && !is_half(matmul.dtype))) return std::nullopt;
  if (matmul.m <= (matmul.n > 1 ? kMostRowsOfComputedWeights : kMostThinRows))
    return ThinView{matmul, 0, 1};
  if (matmul.n > 1) return std::nullopt;
  Matmul transpose = matmul;
  std::swap(transpose.m, transpose.n);
  std::swap(transpose.a, transpose.b);
  transpose.a.transposed = !transpose.a.transposed;
  transpose.b.transposed = !transpose.b.transposed;
  return ThinView{transpose, 1, 0};
}

std::vector<std::int64_t> WeightRuns::within_run(IndexMap map) const {
  map.offset = 0;
  std::vector<std::int64_t> indices(sub_shape(fused.space, outer_axes, fused.space.rank()).count());
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = index_at(fused.space, map, i);
  return indices;
}

std::optional<WeightRuns> in_runs(const ThinMatmul::Weights& weights, std::int64_t length) {
  Fused fused = weights.values;
  const auto is_in_the_run = [&](const Store& store) {
    return store.map.strides == fused.stores[0].map.strides && store.map.offset < length &&
           std::ranges::min(store.map.strides) >= 0;
  };
  if (weights.line_length % length != 0 || !std::ranges::all_of(fused.stores, is_in_the_run) ||
      !split_stores_at(fused, weights.line_length) || !split_stores_at(fused, length)) {
    return std::nullopt;
  }
  const auto strides = fused.stores[0].map.strides;
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return strides[axis]; });
  const auto axes_beyond = [&](std::int64_t distance) {
    return static_cast<int>(
        std::ranges::count_if(strides, [&](std::int64_t stride) { return stride >= distance; }));
  };
  return WeightRuns{permuted(std::move(fused), order), axes_beyond(weights.line_length),
                    axes_beyond(length)};
}

}  // namespace muricea
