#include "muricea/backends/cpu/thin_matmul/line_layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace muricea::cpu {
namespace {

// A shorter run spends too much on the loop itself, and a longer one makes too much code.
constexpr std::int64_t kFewestVectors = 8;
constexpr std::int64_t kMostVectors = 32;

Fused with_axis_moved(Fused fused, int from, int to) {
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permuted(std::move(fused), order);
}

std::optional<int> lane_axis(const ThinProduct& product) {
  const Fused& fused = product.weights;
  for (int axis = fused.space.rank() - 1; axis >= product.line_axes; --axis) {
    const auto suits = [&](const Step& step) {
      const std::int64_t stride = step.map.strides[axis];
      return stride == 0 || (stride == 1 && step.is<step::Load>()) ||
             product.is_known(step, product.line_axes - 1);
    };
    if (fused.space[axis] >= kFewestLanes && std::ranges::all_of(fused.steps, suits)) return axis;
  }
  return std::nullopt;
}

// Makes the stores follow each other, each in the order of the axes. Returns their old positions.
std::vector<std::int32_t> store_in_order(Fused& fused, int line_axes) {
  Shape line = fused.space;
  for (int axis = 0; axis < line_axes; ++axis) line[axis] = 1;
  const IndexMap dense = IndexMap::dense(line);
  std::vector<std::int32_t> order;
  order.reserve(line.count() * fused.stores.size());
  for (Store& store : fused.stores) {
    const std::int64_t first = std::ssize(order);
    for (std::int64_t i = 0; i < line.count(); ++i)
      order.push_back(static_cast<std::int32_t>(index_at(line, store.map, i)));
    store.map.offset = first;
    std::copy(dense.strides.begin() + line_axes, dense.strides.end(),
              store.map.strides.begin() + line_axes);
  }
  return order;
}

// A table's bf16 weights are widened where they lie, two in each lane. Of 8 bytes, one vector thus
// gets both weights of each even byte, and the other those of each odd one.
std::vector<std::int32_t> in_shuffled_order(const std::vector<std::int32_t>& order) {
  const std::size_t bytes = order.size() / 2;
  std::vector<std::int32_t> shuffled(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::size_t lane = i % kFewestLanes;
    shuffled[i] = order[lane / 4 * bytes + (i % bytes - lane) + lane % 4 * 2 + i / bytes];
  }
  return shuffled;
}

// Cuts the lines into runs along one axis: the outermost, so that memory is read in order, or else
// the longest. A run has whole `units` of the last axis. Returns whether it is short enough to
// write out.
bool add_stretches(const Fused& fused, int line_axes, int points, int units,
                   std::vector<Stretch>& all) {
  const int last = fused.space.rank() - 1;
  Shape vectors = fused.space;
  vectors[last] /= units;
  const std::int64_t count =
      sub_shape(vectors, line_axes, last + 1).count() * std::ssize(fused.stores) * (units / points);
  const auto* along = vectors.begin() + line_axes;
  if (count / *along > kMostVectors) along = std::max_element(along, vectors.end());
  if (count / *along > kMostVectors) return false;

  const auto axis = static_cast<int>(along - vectors.begin());
  const std::int64_t unit = axis == last ? units : 1;
  const std::int64_t factor = ceil_divide(kFewestVectors, count / *along);
  const auto add = [&](std::int64_t first, std::int64_t runs, std::int64_t length) {
    if (runs * length == 0) return;
    Fused part =
        with_axis_split(narrowed(fused, axis, first * unit, runs * length * unit), axis, runs);
    all.push_back({with_axis_moved(std::move(part), axis, line_axes), points});
  };
  add(0, *along / factor, factor);
  add(*along / factor * factor, 1, *along % factor);
  return true;
}

}  // namespace

std::optional<LineLayout> line_layout(const ThinProduct& product, int most_lanes) {
  const std::optional<int> axis = lane_axis(product);
  const int last = product.weights.space.rank() - 1;
  if (!axis || last + 1 == kMaxRank) return std::nullopt;
  Fused fused = with_axis_moved(product.weights, *axis, last);
  LineLayout layout;
  const bool is_shuffled = product.tabulated && fused.steps[fused.stores[0].step].dtype == bf16;
  if (is_shuffled || fused.stores[0].map.strides[last] != 1)
    layout.order = store_in_order(fused, product.line_axes);
  if (is_shuffled) layout.order = in_shuffled_order(layout.order);
  std::int64_t done = 0;
  for (const int points : {product.tabulated ? kFewestLanes : most_lanes, kFewestLanes, 1}) {
    const std::int64_t length = (fused.space[last] - done) / points * points;
    const int units = product.tabulated ? TabulatedWeights::kUnitBytes : points;
    if (length > 0 && !add_stretches(narrowed(fused, last, done, length), product.line_axes, points,
                                     units, layout.stretches)) {
      return std::nullopt;
    }
    done += length;
  }
  return layout;
}

}  // namespace muricea::cpu
