#include "muricea/vm/ir/fused.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "muricea/vm/ir/schedule.h"

namespace muricea {
namespace {

std::vector<IndexMap*> maps_of(Fused& fused) {
  std::vector<IndexMap*> maps;
  maps.reserve(fused.steps.size() + fused.stores.size());
  for (Step& step : fused.steps) maps.push_back(&step.map);
  for (Store& store : fused.stores) maps.push_back(&store.map);
  return maps;
}

// Whether its loads alone decide how it is best run. A gather's map leaves out the row that its
// index picks, and a store along a row has to run that way.
bool only_loads_and_reduces(const Fused& fused) {
  const auto along_row = [&](const Store& store) { return fused.varies_along_row(store.map); };
  return fused.reduces() && fused.scatter() == nullptr && !fused.shifts() &&
         std::ranges::none_of(fused.steps, &Step::is<step::Gather>) &&
         std::ranges::none_of(fused.stores, along_row);
}

// Returns the map of the largest load that varies along a row, or null if there is none.
const IndexMap* main_load(const Fused& fused) {
  const IndexMap* main = nullptr;
  std::size_t most = 0;
  for (const Step& step : fused.steps) {
    const bool gathers = fused.reduces() && gathers_rows(fused, step);
    if (step.input() == nullptr || !(gathers || fused.varies_along_row(step.map))) continue;
    const std::size_t bytes = byte_size(
        step.dtype, gathers ? fused.space.count() : distinct_indices(fused.space, step.map));
    if (bytes > most) main = &step.map;
    most = std::max(most, bytes);
  }
  // A load that hits the cache matters only in that it should fill vectors.
  const int lanes = fused.kept - 1;
  if (is_quicker_across_rows(fused.space, fused.kept) && reads_from_cache(fused)) {
    for (const Step& step : fused.steps) {
      if (step.input() != nullptr && fused.varies_along_row(step.map) &&
          step.map.strides[lanes] == 1)
        return &step.map;
    }
  }
  return main;
}

// The distance in memory of one step along the axis. A broadcast axis counts as the farthest, so
// that it ends up outermost.
std::int64_t distance(const IndexMap& map, int axis) {
  return map.strides[axis] == 0 ? std::numeric_limits<std::int64_t>::max()
                                : std::abs(map.strides[axis]);
}

// A reduction reads far more than it writes, so its axes are ordered to suit its largest load.
std::vector<int> reading_order(const Fused& fused) {
  std::vector<int> order(fused.space.size());
  std::iota(order.begin(), order.end(), 0);
  const IndexMap* main = main_load(fused);
  const auto along_row = [&](const Store& store) { return fused.varies_along_row(store.map); };
  // The halo that a stencil may have was chosen for this order of the axes.
  if (main == nullptr || fused.shifts() || std::ranges::any_of(fused.stores, along_row))
    return order;

  const auto outer_first = [main](int a, int b) { return distance(*main, a) > distance(*main, b); };
  const auto counts_positions = [](const Step& step) {
    return step.is<step::Reduce>() && gives_index(step.as<step::Reduce>()->reducer);
  };
  // The rows of a scatter stay in the order of its output.
  if (fused.scatter() == nullptr)
    std::stable_sort(order.begin(), order.begin() + fused.kept, outer_first);
  if (std::ranges::none_of(fused.steps, counts_positions)) {
    std::stable_sort(order.begin() + fused.kept, order.end(), outer_first);
  }
  return order;
}

}  // namespace

int* Step::input() {
  if (auto* load = std::get_if<step::Load>(&what)) return &load->input;
  if (auto* load = std::get_if<step::LoadIf>(&what)) return &load->input;
  if (auto* gather = std::get_if<step::Gather>(&what)) return &gather->input;
  if (auto* bin = std::get_if<step::Bin>(&what)) return &bin->input;
  return nullptr;
}

int Fused::widest_value() const {
  std::size_t widest = 0;
  for (const Step& step : steps) {
    if (!step.is<step::Scatter>()) widest = std::max(widest, size_of(compute_dtype(step.dtype)));
  }
  return static_cast<int>(widest);
}

int Fused::add(Step step) {
  steps.push_back(std::move(step));
  return static_cast<int>(steps.size()) - 1;
}

int Fused::apply(Opcode opcode, std::vector<int> arguments) {
  const DType dtype = result_dtype(opcode, steps[arguments.back()].dtype);
  return add({step::Apply{opcode}, dtype, std::move(arguments)});
}

Fused permuted(Fused fused, std::span<const int> order) {
  const Shape old_space = std::exchange(fused.space, {});
  for (const int axis : order) fused.space.push_back(old_space[axis]);
  for (IndexMap* map : maps_of(fused)) {
    const auto old_strides = std::exchange(map->strides, {});
    for (std::size_t i = 0; i < order.size(); ++i) map->strides[i] = old_strides[order[i]];
  }
  return fused;
}

Fused simplified(Fused fused) {
  const std::vector<IndexMap*> maps = maps_of(fused);
  std::vector<int> remaining;
  int kept = 0;
  for (const int axis : reading_order(fused)) {
    const std::int64_t size = fused.space[axis];
    if (size == 1) continue;
    const auto continues = [&](const IndexMap* map) {
      return map->strides[remaining.back()] == map->strides[axis] * size;
    };
    if (!remaining.empty() && (remaining.back() < fused.kept) == (axis < fused.kept) &&
        std::ranges::all_of(maps, continues)) {
      fused.space[axis] *= fused.space[remaining.back()];
      remaining.back() = axis;
    } else {
      remaining.push_back(axis);
      if (axis < fused.kept) ++kept;
    }
  }
  fused = permuted(std::move(fused), remaining);
  fused.kept = kept;
  if (fused.space.empty()) {
    fused.space = {1};
    fused.kept = 1;
  }
  return fused;
}

Fused without_dead_steps(Fused fused) {
  std::vector<bool> live(fused.steps.size());
  for (const Store& store : fused.stores) live[store.step] = true;
  if (fused.scatter() != nullptr) live.back() = true;
  for (std::size_t i = live.size(); i-- > 0;) {
    for (const int argument : fused.steps[i].arguments) live[argument] = live[argument] || live[i];
  }
  std::vector<int> renumbered;
  for (Step& step : std::exchange(fused.steps, {})) {
    for (int& argument : step.arguments) argument = renumbered[argument];
    renumbered.push_back(static_cast<int>(fused.steps.size()));
    if (live[renumbered.size() - 1]) fused.steps.push_back(std::move(step));
  }
  for (Store& store : fused.stores) store.step = renumbered[store.step];
  // Without its reductions, a kernel has nothing left that runs along a row.
  if (fused.scatter() == nullptr && std::ranges::none_of(fused.steps, &Step::is<step::Reduce>) &&
      std::ranges::none_of(fused.stores,
                           [&](const Store& store) { return fused.varies_along_row(store.map); })) {
    fused.space = sub_shape(fused.space, 0, fused.kept);
  }
  return fused;
}

Fused narrowed(Fused fused, int axis, std::int64_t start, std::int64_t size) {
  fused.space[axis] = size;
  for (IndexMap* map : maps_of(fused)) map->offset += start * map->strides[axis];
  return fused;
}

Fused with_axis_split(Fused fused, int axis, std::int64_t outer) {
  const std::int64_t inner = fused.space[axis] / outer;
  const Shape old_space = std::exchange(fused.space, {});
  for (int i = 0; i < old_space.rank(); ++i) {
    if (i == axis) fused.space.push_back(outer);
    fused.space.push_back(i == axis ? inner : old_space[i]);
  }
  if (axis < fused.kept) ++fused.kept;
  for (IndexMap* map : maps_of(fused)) {
    std::shift_right(map->strides.begin() + axis, map->strides.end(), 1);
    map->strides[axis] = map->strides[axis + 1] * inner;
  }
  return fused;
}

bool is_quicker_across_rows(const Shape& space, int kept) {
  constexpr std::int64_t kFewestSideBySide = 12;
  return kept > 1 && kept < space.rank() && space[kept - 1] >= kFewestSideBySide &&
         std::min(space[kept - 1], sub_shape(space, kept, space.rank()).count()) <=
             kLongestShortRow;
}

bool reads_from_cache(const Fused& fused) {
  constexpr std::int64_t kLeastReuse = 8;
  const auto streams = [&](const Step& step) {
    return step.input() != nullptr &&
           distinct_indices(fused.space, step.map) > fused.space.count() / kLeastReuse;
  };
  return only_loads_and_reduces(fused) && std::ranges::none_of(fused.steps, streams);
}

bool rows_share_their_loads(const Fused& fused) {
  constexpr std::int64_t kLongestRow = 512;
  constexpr std::int64_t kFewestRows = 4096;
  if (!only_loads_and_reduces(fused)) return false;
  const IndexMap* main = main_load(fused);
  return main != nullptr && fused.kept > 0 && !main->varies(0, fused.kept) &&
         fused.row_length() <= kLongestRow && fused.space[fused.kept - 1] >= kFewestRows;
}

bool reads_across_rows(const Fused& fused) {
  if (rows_share_their_loads(fused)) return true;
  const IndexMap* main = main_load(fused);
  if (main == nullptr || fused.kept == 0) return false;
  for (int axis = fused.kept; axis < fused.space.rank(); ++axis) {
    if (distance(*main, axis) <= distance(*main, fused.kept - 1)) return false;
  }
  return true;
}

bool gathers_rows(const Fused& fused, const Step& step) {
  if (!step.is<step::Gather>()) return false;
  const auto* const axis = std::ranges::find(step.map.strides, 1);
  return axis != step.map.strides.end() &&
         !steps_that_vary(fused,
                          static_cast<int>(axis - step.map.strides.begin()))[step.arguments[0]];
}

std::int64_t scattered_count(const Fused& fused) {
  const step::Scatter& scatter = *fused.scatter();
  return index_range(fused.space, fused.steps.back().map).highest +
         (scatter.size - 1) * scatter.stride + 1;
}

Fused strided_copy(DType dtype, const Shape& shape, const IndexMap& from, const IndexMap& to) {
  return simplified({.space = shape,
                     .kept = shape.rank(),
                     .steps = {{.what = step::Load{0}, .dtype = dtype, .map = from}},
                     .stores = {{.step = 0, .output = 0, .map = to}}});
}

}  // namespace muricea
