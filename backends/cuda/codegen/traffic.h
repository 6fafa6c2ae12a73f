// Analyses a kernel's loads and stores, to find which can move as packs. A pack is up to 16 bytes
// of neighbouring elements, which one instruction loads or stores.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "muricea/backends/cuda/codegen/tiling.h"

namespace muricea::cuda {

inline constexpr int kPackBytes = 16;
/// How much of a thread's registers the fragment of one value may take.
inline constexpr int kFragmentBytes = 64;

struct Traffic {
  const IndexMap* map;
  int element_bytes;
  /// How many different elements it touches.
  std::int64_t count;
  bool is_store;
  /// The step, if each point has a condition of its own for loading.
  const Step* guarded = nullptr;
};

/// Lists the loads and stores that happen at each point, as opposed to once for each row.
std::vector<Traffic> traffic_of(const Fused& fused);

int bytes_loaded_per_point(const std::vector<Traffic>& traffic);
/// In bytes, and at least 1.
int largest_element(const std::vector<Traffic>& traffic);

/// Whether the stores are the components of interleaved data, such as x, y and z of [n, 3] points,
/// in order. A warp then writes them together.
bool has_interleaved_stores(const Tiled& tiled);

/// Chooses the widest packs in which all stores, and most of the bytes, can move whole. If that
/// rules out wide packs, a thread takes more and narrower ones, so that a warp's accesses still
/// coalesce.
void choose_width(Tiled& tiled, const std::vector<Traffic>& traffic);

/// In a flat kernel, whether a load has whole packs, and the same in each pack of a thread.
bool is_periodic(const Tiled& tiled, const IndexMap& map, std::size_t element_bytes);

/// How many packs a thread should load at once, to keep the memory busy.
int streaming_packs(const Tiled& tiled, const std::vector<Traffic>& traffic);

/// Returns the name of the `Pattern` of access.cuh that a load or a store has, if a pack may
/// have so many bytes.
std::string_view access_pattern(const Tiled& tiled, const IndexMap& map, DType dtype,
                                std::size_t most_bytes = kPackBytes);

/// The same for a `LoadIf`, and for a gather.
std::string_view guarded_pattern(const Tiled& tiled, const Step& load);
std::string_view gather_pattern(const Tiled& tiled, const Step& gather);

}  // namespace muricea::cuda
