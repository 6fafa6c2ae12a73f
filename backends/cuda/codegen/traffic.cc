#include "muricea/backends/cuda/codegen/traffic.h"

#include <algorithm>
#include <utility>

#include "muricea/backends/cuda/codegen/transpose_tiling.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cuda {
namespace {

int pack_axis(const Tiled& tiled) {
  const bool across = tiled.tiling.kind == Template::columns || tiled.tiling.scatter.across;
  return (across ? tiled.fused.kept : tiled.fused.space.rank()) - 1;
}

// Whether no pack runs from one line of the space into the next.
bool packs_keep_to_lines(const Tiled& tiled) {
  const Template kind = tiled.tiling.kind;
  if (kind == Template::stencil) return true;
  const int axis = pack_axis(tiled);
  const bool only_axis = axis == (kind == Template::flat ? 0 : tiled.fused.kept);
  return tiled.fused.space[axis] % tiled.tiling.width == 0 ||
         (only_axis && kind != Template::columns);
}

bool is_dense(const Tiled& tiled, const IndexMap& map) {
  return tiled.tiling.kind == Template::flat && map.is_contiguous(tiled.fused.space) &&
         map.offset % tiled.tiling.width == 0;
}

bool is_packed(const Tiled& tiled, const IndexMap& map) {
  IndexMap others = map;
  const auto aligned = [&](std::int64_t index) { return index % tiled.tiling.width == 0; };
  return std::exchange(others.strides[pack_axis(tiled)], 0) == 1 && packs_keep_to_lines(tiled) &&
         aligned(others.offset) && std::ranges::all_of(others.strides, aligned);
}

bool is_repeated(const Tiled& tiled, const IndexMap& map) {
  return map.strides[pack_axis(tiled)] == 0 && packs_keep_to_lines(tiled);
}

}  // namespace

std::vector<Traffic> traffic_of(const Fused& fused) {
  std::vector<Traffic> traffic;
  const auto add = [&](const IndexMap& map, DType dtype, bool is_store, const Step* guarded) {
    if (!map.varies(fused.reduces() ? fused.kept : 0)) return;
    traffic.push_back({&map, static_cast<int>(size_of(dtype)), distinct_indices(fused.space, map),
                       is_store, guarded});
  };
  for (const Step& step : fused.steps) {
    if (gathers_rows(fused, step)) {
      traffic.push_back(
          {&step.map, static_cast<int>(size_of(step.dtype)), fused.space.count(), false});
    }
    const bool guarded = step.is<step::LoadIf>();
    if (guarded || step.is<step::Load>())
      add(step.map, step.dtype, false, guarded ? &step : nullptr);
  }
  for (const Store& store : fused.stores)
    add(store.map, fused.steps[store.step].dtype, true, nullptr);
  return traffic;
}

int bytes_loaded_per_point(const std::vector<Traffic>& traffic) {
  int loaded = 0;
  for (const Traffic& each : traffic) loaded += each.is_store ? 0 : each.element_bytes;
  return loaded;
}

bool has_interleaved_stores(const Tiled& tiled) {
  // This bounds the shared memory that they pass through.
  constexpr std::size_t kMostBytesPerPoint = 128;
  const Fused& fused = tiled.fused;
  const std::int64_t count = std::ssize(fused.stores);
  if (tiled.tiling.kind != Template::flat || count < 2 ||
      byte_size(fused.steps[fused.stores[0].step].dtype, count) > kMostBytesPerPoint) {
    return false;
  }
  IndexMap map = IndexMap::dense(fused.space);
  for (std::int64_t& stride : map.strides) stride *= count;
  for (const Store& store : fused.stores) {
    if (store.output != fused.stores[0].output || store.map != map) return false;
    ++map.offset;
  }
  return true;
}

int largest_element(const std::vector<Traffic>& traffic) {
  int largest = 1;
  for (const Traffic& each : traffic) largest = std::max(largest, each.element_bytes);
  return largest;
}

bool is_periodic(const Tiled& tiled, const IndexMap& map, std::size_t element_bytes) {
  const Shape& space = tiled.fused.space;
  const Tiling& tiling = tiled.tiling;
  int first = 0;
  while (first < space.rank() && map.strides[first] == 0) ++first;
  const std::int64_t period = sub_shape(space, first, space.rank()).count();
  return first > 0 && element_bytes * tiling.width <= std::size_t{2} * kPackBytes &&
         is_packed(tiled, map) && std::int64_t{tiling.threads} * tiling.width % period == 0;
}

void choose_width(Tiled& tiled, const std::vector<Traffic>& traffic) {
  int& width = tiled.tiling.width;
  // An element that the points of a pack share, such as the index of a gathered row, is loaded
  // once.
  std::vector<Traffic> moving = traffic;
  std::erase_if(moving,
                [&](const Traffic& each) { return each.map->strides[pack_axis(tiled)] == 0; });
  width =
      std::min(kPackBytes / largest_element(moving), kFragmentBytes / tiled.fused.widest_value());
  if (tiled.tiling.kind == Template::columns) width = std::min(width, 8);
  for (; width > 1; width /= 2) {
    std::int64_t balance = 0;
    bool stores_are_whole = true;
    for (const Traffic& each : traffic) {
      const bool whole = each.guarded != nullptr
                             ? guarded_pattern(tiled, *each.guarded) == "packed"
                             : is_dense(tiled, *each.map) || is_packed(tiled, *each.map);
      // A load that a pack's points share is made once for them all, which is no loss either.
      const bool shared = each.guarded == nullptr && is_repeated(tiled, *each.map);
      balance += (whole ? 1 : shared ? 0 : -1) * each.count * each.element_bytes;
      stores_are_whole = stores_are_whole && (whole || !each.is_store);
    }
    if (stores_are_whole && balance >= 0 && !traffic.empty()) return;
  }
}

std::string_view access_pattern(const Tiled& tiled, const IndexMap& map, DType dtype,
                                std::size_t most_bytes) {
  const bool fits_a_pack = byte_size(dtype, tiled.tiling.width) <= most_bytes;
  if (fits_a_pack && is_dense(tiled, map)) return "dense";
  if (tiled.tiling.has_periodic_loads && is_periodic(tiled, map, size_of(dtype))) return "periodic";
  if (tiled.tiling.width == 1) return "strided";
  if (tiled.tiling.kind == Template::transposed)
    return has_whole_packs(tiled, map, /*transposed=*/false) ? "packed" : "strided";
  if (fits_a_pack && is_packed(tiled, map)) return "packed";
  return is_repeated(tiled, map) ? "repeated" : "strided";
}

std::string_view guarded_pattern(const Tiled& tiled, const Step& load) {
  const Fused& fused = tiled.fused;
  const int width = tiled.tiling.width;
  const int axis = pack_axis(tiled);
  if (width == 1 || tiled.tiling.kind == Template::transposed || fused.shifts() ||
      fused.space[axis] % width != 0 || byte_size(load.dtype, width) > kPackBytes ||
      !is_packed(tiled, load.map)) {
    return "strided";
  }
  const std::vector<bool> varies = steps_that_vary(fused, axis);
  const auto moves_by_packs = [width](const Step& step) {
    return !step.is<step::Fold>() || step.as<step::Fold>()->stride % width == 0;
  };
  const bool is_whole = std::ranges::none_of(load.arguments, [&](int i) { return varies[i]; }) &&
                        std::ranges::all_of(fused.steps, moves_by_packs);
  return is_whole ? "packed" : "strided";
}

std::string_view gather_pattern(const Tiled& tiled, const Step& gather) {
  const int width = tiled.tiling.width;
  const int axis = pack_axis(tiled);
  if (width == 1 || tiled.tiling.kind == Template::transposed ||
      tiled.fused.space[axis] % width != 0 ||
      steps_that_vary(tiled.fused, axis)[gather.arguments[0]]) {
    return "strided";
  }
  if (gather.map.strides[axis] == 0) return "repeated";
  const bool is_whole = byte_size(gather.dtype, width) <= kPackBytes &&
                        is_packed(tiled, gather.map) &&
                        gather.as<step::Gather>()->stride % width == 0;
  return is_whole ? "packed" : "strided";
}

}  // namespace muricea::cuda
