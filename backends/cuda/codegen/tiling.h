// Chooses which template of kernels/cuda runs a fused kernel, with what parameters and on what
// grid. Sizes reach the source only as a bounded set of classes, so a new size rarely needs a new
// kernel.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea::cuda {

inline constexpr int kWarp = 32;
/// Parts are numbered by blockIdx.y, which has this limit.
inline constexpr std::int64_t kMostParts = 65535;

enum class Template : std::uint8_t { flat, transposed, rows, columns, stencil, scatter };

/// The parameters of stencil_tile.cuh.
struct StencilShape {
  int lanes = kWarp;
  int rows = 1;
  int planes = 1;
  int strips = 1;
  int warm_up = 0;
  std::array<Interval, kRoles> halo{};
  /// Where the halo's loads read past the ends of each axis.
  std::array<Edge, kRoles> halo_rules{};
  bool reduces = false;
  /// How many blocks a multiprocessor has to hold at once, or 0 to leave that to the compiler.
  int resident_blocks = 0;
  /// How many planes beyond those that it loads a thread prefetches, or 0.
  int prefetched_planes = 0;
};

/// The parameters of transpose_tile.cuh.
struct TransposeShape {
  struct Side {
    int first = 0;
    int last = 0;
    int length = 1;
    int width = 1;
  };
  Side rows = {};
  Side columns = {};
  int cell = 1;
  int element_bytes = 0;
};

/// These two mirror the enums of kernels/cuda/scatter, which explains them.
enum class Sharing : std::uint8_t { none, cache, all, per_lane, whole_rows };
enum class ScatterStage : std::uint8_t {
  clear,
  sample,
  add_by_guess,
  count,
  allocate,
  place,
  measure,
  add,
  finish
};

/// The parameters of the templates in kernels/cuda/scatter.
struct ScatterShape {
  /// Whether it is a sum of wide rows, by the lists of row_lists.cuh.
  bool by_lists = false;
  bool across = false;
  Sharing sharing = Sharing::none;
  std::int64_t entries = 0;
  int log_copies = 0;
  /// The number of elements of the output.
  std::int64_t results = 0;
  /// These are set only for a sum of floats.
  int digits = 0;
  int shared_digits = 0;
  int digit_bits = 0;
  bool guesses = false;
  std::size_t scratch_bytes = 0;
  struct Launch {
    ScatterStage stage;
    std::int64_t blocks;
    std::int64_t parts = 1;
    int shared_bytes = 0;
  };
  std::vector<Launch> launches = {};
};

struct Tiling {
  Template kind = Template::flat;
  int threads = 256;
  /// A thread has `packs` packs of `width` neighbouring points at a time.
  int width = 1;
  int packs = 1;
  /// Whether loads that repeat from one of a thread's packs to the next are made only once.
  bool has_periodic_loads = false;
  /// Whether the last pack can stick out of the space.
  bool ragged = false;
  bool wide_indices = false;

  /// For the flat template: how many points ahead dense loads are prefetched, or 0.
  std::int64_t ahead = 0;
  TransposeShape transpose = {};
  /// For reductions: how many threads share a row, and whether their registers hold all of it at
  /// once.
  int depth = 1;
  bool resident = false;
  /// Whether a row is resident, and the rows are too few for registers or bandwidth to matter.
  bool is_latency_bound = false;
  StencilShape stencil = {};
  ScatterShape scatter = {};
  /// The dynamic shared memory of a block.
  int shared_bytes = 0;

  /// Long rows, and the axis that a stencil sweeps along, are cut into parts.
  std::int64_t parts = 1;
  std::int64_t part_length = 0;
  std::int64_t blocks = 1;

  /// Whether a second launch combines the parts.
  bool combines() const {
    return parts > 1 && (kind == Template::rows || kind == Template::columns || stencil.reduces);
  }
};

/// A fused kernel and its tiling. The kernel's axes are in the order that the template needs.
struct Tiled {
  Fused fused;
  Tiling tiling;
};

/// The most shared memory that a block can have, on sm_75 and later.
inline int most_shared_bytes(int architecture) {
  return (architecture == 90 ? 227 : architecture == 80 ? 163 : architecture > 80 ? 99 : 64) << 10;
}

/// Whether some index or position may not fit in 32 bits.
bool needs_wide_indices(const Fused& fused);

Tiled choose_tiling(const Fused& fused, int multiprocessors);

/// Returns the least power of two that is at least `count`, but not more than `most`.
inline int covering(std::int64_t count, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<std::uint64_t>(std::min<std::int64_t>(count, most))));
}

}  // namespace muricea::cuda
