#include "muricea/backends/cuda/attention/tiles.h"

#include <algorithm>
#include <bit>

#include "muricea/backends/cuda/codegen/tiling.h"

namespace muricea::cuda {
namespace {

constexpr int kAmpere = 80;
constexpr int kHopper = 90;
constexpr int kWarpRows = 16;
constexpr int kWarpgroupRows = 64;
constexpr int kPanelWidth = 64;
// A thread's registers hold the sums of this many columns, beside its scores.
constexpr int kMostColumns = 256;
// With no more queries than this, most of a warpgroup's rows would be empty.
constexpr std::int64_t kFewQueries = 32;
constexpr int kStatisticBytes = 12;

// Whether every row of every array can move in packs of 16 bytes.
bool is_aligned(const Attention& attention) {
  const auto whole = [&](std::int64_t elements) {
    return elements * static_cast<std::int64_t>(size_of(attention.dtype)) % 16 == 0;
  };
  const auto suits = [&](const Attention::Array& array) {
    const auto& strides = array.map.strides;
    return whole(array.map.offset) &&
           std::all_of(strides.begin(), strides.begin() + Attention::last_axis, whole);
  };
  const auto* backward = std::get_if<Attention::Backward>(&attention.pass);
  return whole(attention.width) && whole(attention.value_width) && suits(attention.q) &&
         suits(attention.k) && suits(attention.v) &&
         (backward == nullptr ? suits(std::get<Attention::Forward>(attention.pass).result)
                              : suits(backward->gradient) && suits(backward->dq) &&
                                    suits(backward->dk) && suits(backward->dv));
}

// TMA cannot repeat a row.
bool suits_tma(const Attention& attention) {
  const auto suits = [](const Attention::Array& array) {
    return array.map.strides[Attention::position_axis] > 0;
  };
  const auto* backward = std::get_if<Attention::Backward>(&attention.pass);
  return suits(attention.q) && suits(attention.k) && suits(attention.v) &&
         (backward == nullptr || suits(backward->gradient));
}

class Tiler {
 public:
  Tiler(const Attention& attention, AttentionPass pass, int architecture, int multiprocessors)
      : attention_(attention),
        most_bytes_(most_shared_bytes(architecture)),
        multiprocessors_(multiprocessors),
        has_clusters_(architecture >= kHopper),
        tiles_{.pass = pass, .aligned = is_aligned(attention)} {
    tiles_.on_hopper = architecture == kHopper && attention.dtype != f32 && tiles_.aligned &&
                       suits_tma(attention) && attention.queries > kFewQueries;
  }

  AttentionTiles run() && {
    tiles_.on_hopper ? tile_for_hopper() : tile_for_ampere();
    tiles_.shared_bytes = shared_bytes();
    choose_grid();
    return tiles_;
  }

 private:
  int columns(std::int64_t width) const {
    return tiles_.on_hopper ? round_up(static_cast<int>(width), kPanelWidth)
                            : compiled_width(width);
  }

  int columns_of_sums() const {
    const int first = columns(attention_.width);
    const int second = columns(attention_.value_width);
    if (tiles_.pass == AttentionPass::keys_and_values) return first + second;
    return tiles_.own_operands() == 1 ? second : first;
  }

  // This mirrors the engines' `Shared`, and `SlicedResults`, which takes its place.
  int shared_bytes() const {
    constexpr int kBarrierBytes = 16;
    const auto row_bytes = [&](std::int64_t width) {
      return static_cast<int>(byte_size(attention_.dtype, columns(width))) +
             (tiles_.on_hopper ? 0 : 16);
    };
    const int first = row_bytes(attention_.width);
    const int both = first + row_bytes(attention_.value_width);
    const int statistics =
        (tiles_.owns_keys() ? tiles_.stages : 1) * tiles_.tile_rows * kStatisticBytes;
    const int for_tiles = tiles_.own_rows * (tiles_.own_operands() == 1 ? first : both) +
                          tiles_.stages * step_rows() * both + statistics +
                          (tiles_.on_hopper ? (1 + tiles_.stages) * kBarrierBytes : 0);
    const int partial_results = tiles_.slices > 1 ? (tiles_.slices + 1) * tiles_.own_rows : 0;
    return std::max(for_tiles, partial_results * static_cast<int>(byte_size(
                                                     f32, 2 + columns(attention_.value_width))));
  }
  int step_rows() const { return tiles_.slices * tiles_.tile_rows; }
  bool fits() const { return shared_bytes() <= most_bytes_; }

  std::int64_t own_rows() const {
    return tiles_.owns_keys() ? attention_.keys : attention_.queries * tiles_.interleaved;
  }
  std::int64_t own_tiles() const { return ceil_divide<std::int64_t>(own_rows(), tiles_.own_rows); }
  // The heads that do not share their blocks with others.
  std::int64_t heads() const {
    const std::int64_t members =
        tiles_.owns_keys() ? 1 : attention_.batch[Attention::group_axis] / tiles_.interleaved;
    return sub_shape(attention_.batch, 0, Attention::group_axis).count() * members;
  }

  void tile_for_hopper() {
    constexpr int kMostStages = 4;
    // A backward pass holds two tiles of scores. A change needs registers of its own, and so do the
    // two running scales of f16.
    const bool is_crowded = attention_.change || (attention_.dtype == f16 &&
                                                  tiles_.pass == AttentionPass::keys_and_values);
    const std::int64_t width = std::max(attention_.width, attention_.value_width);
    const int widest = tiles_.pass == AttentionPass::forward ? 128 : is_crowded ? 0 : 64;
    tiles_.tile_rows = width <= widest ? 128 : 64;
    tiles_.own_rows = own_rows() > kWarpgroupRows ? 2 * kWarpgroupRows : kWarpgroupRows;
    if (!fits()) tiles_.own_rows = kWarpgroupRows;
    tiles_.stages = kMostStages;
    while (!fits()) --tiles_.stages;
    tiles_.threads = 2 * (kWarpgroupRows + tiles_.own_rows);
  }

  void tile_for_ampere() {
    // A few queries fill a tile with the whole of their group, which then reads its keys once.
    if (!tiles_.owns_keys() && attention_.queries <= kFewQueries &&
        attention_.batch[Attention::group_axis] <= kLongestAttention / kFewQueries) {
      tiles_.interleaved = static_cast<int>(attention_.batch[Attention::group_axis]);
    }
    const bool is_wide =
        attention_.dtype == f32 || std::max(attention_.width, attention_.value_width) > 128;
    tiles_.own_rows = std::max(kWarpRows, covering(own_rows(), 4 * kWarpRows));
    tiles_.tile_rows = is_wide ? 32 : 64;
    if (is_worth_slicing()) slice();
    if (!is_wide && is_worth_two_bands()) {
      tiles_.bands = 2;
      tiles_.own_rows *= 2;
      // Wider tiles would not leave registers for the sums of both bands.
      if (std::max(attention_.width, attention_.value_width) > 64) tiles_.tile_rows = 48;
    }
    while (!fits()) (tiles_.tile_rows > kWarpRows ? tiles_.tile_rows : tiles_.own_rows) /= 2;
    tiles_.threads = 2 * tiles_.own_rows * tiles_.slices / tiles_.bands;

    // Left to itself, the compiler takes twice the registers that narrow heads need.
    constexpr int kRegisters = 65536;
    const int for_the_rest = attention_.dtype == f32 ? 120 : 96;
    const int for_scores = tiles_.tile_rows * (tiles_.pass == AttentionPass::forward ? 3 : 6) / 4;
    const int needed = tiles_.bands * (columns_of_sums() / 2 + for_scores) + for_the_rest;
    tiles_.resident_blocks =
        std::max(1, std::min(kRegisters / (tiles_.threads * needed), most_bytes_ / shared_bytes()));
  }

  // With one band a warp waits for shared memory, but two make half as many blocks.
  bool is_worth_two_bands() const {
    return tiles_.pass == AttentionPass::forward && attention_.queries > 3 * kFewQueries &&
           heads() * own_tiles() >= 4 * std::int64_t{multiprocessors_};
  }

  // Few queries would leave a block with one warp, which takes microseconds over a tile. Only many
  // such blocks hide that.
  bool is_worth_slicing() const {
    return tiles_.pass == AttentionPass::forward && attention_.queries <= kFewQueries &&
           attention_.keys > tiles_.tile_rows &&
           heads() * own_tiles() <= 2 * std::int64_t{multiprocessors_};
  }

  void slice() {
    constexpr int kWarps = 8;
    tiles_.slices = kWarps * kWarpRows / tiles_.own_rows;
    tiles_.tile_rows = std::max(kWarpRows, 2 * tiles_.tile_rows / tiles_.slices);
    while (!fits() && tiles_.slices > 1) tiles_.slices /= 2;
  }

  void choose_grid() {
    // Hopper's engine has a multiprocessor to itself, so nothing else hides a block's start.
    tiles_.paired = tiles_.on_hopper && attention_.causal && attention_.window == 0 &&
                    2 * heads() * own_tiles() >= 3 * std::int64_t{multiprocessors_};
    tiles_.blocks = heads() * ceil_divide<std::int64_t>(own_tiles(), tiles_.paired ? 2 : 1);
    if (tiles_.pass == AttentionPass::forward) split_keys();
  }

  // A cluster merges its parts without a second launch, but it is small. So it is taken only if it
  // leaves each block few steps, or fills the card anyway.
  void split_keys() {
    constexpr std::int64_t kMostParts = 128;
    constexpr std::int64_t kLargestCluster = 8;
    constexpr std::int64_t kFewSteps = 8;
    constexpr std::int64_t kSmallBlocksToFill = 3;
    const auto steps = ceil_divide<std::int64_t>(attention_.keys, step_rows());
    const bool is_large = tiles_.on_hopper || tiles_.slices > 1;
    const std::int64_t to_fill =
        multiprocessors_ * (is_large ? 1 : kSmallBlocksToFill) / tiles_.blocks;
    const bool suits_a_cluster =
        has_clusters_ && tiles_.slices > 1 &&
        (steps <= kLargestCluster * kFewSteps || to_fill <= kLargestCluster);
    const std::int64_t parts = suits_a_cluster     ? std::min({to_fill, steps, kLargestCluster})
                               : steps < kFewSteps ? 1
                                                   : std::min({to_fill, steps / 2, kMostParts});
    if (parts < 2) return;
    // A cluster's size is compiled in.
    tiles_.parts = static_cast<int>(suits_a_cluster ? std::bit_floor<std::uint64_t>(parts) : parts);
    tiles_.merge = suits_a_cluster ? AttentionMerge::in_cluster : AttentionMerge::in_memory;
  }

  const Attention& attention_;
  int most_bytes_;
  int multiprocessors_;
  bool has_clusters_;
  AttentionTiles tiles_;
};

}  // namespace

bool has_kernels(const Attention& attention, int architecture) {
  const std::int64_t rows = attention.batch.count() * std::max(attention.queries, attention.keys);
  return architecture >= kAmpere && (attention.dtype == f32 || is_half(attention.dtype)) &&
         rows / kWarpRows + attention.batch.count() <= INT32_MAX;
}

std::vector<AttentionTiles> choose_tiles(const Attention& attention, int architecture,
                                         int multiprocessors) {
  using enum AttentionPass;
  const auto tiled = [&](AttentionPass pass) {
    return Tiler(attention, pass, architecture, multiprocessors).run();
  };
  if (std::holds_alternative<Attention::Forward>(attention.pass)) return {tiled(forward)};
  const auto panels = [](std::int64_t width) { return round_up<std::int64_t>(width, kPanelWidth); };
  if (panels(attention.width) + panels(attention.value_width) <= kMostColumns)
    return {tiled(keys_and_values), tiled(queries)};
  return {tiled(keys), tiled(values), tiled(queries)};
}

}  // namespace muricea::cuda
