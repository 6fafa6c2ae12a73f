#include "muricea/backends/cuda/codegen/scatter_tiling.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/vm/ir/schedule.h"

namespace muricea::cuda {
namespace {

constexpr int kScatterThreads = 512;
// The stage that samples takes this many threads of each block.
constexpr int kLeastScatterThreads = 2 * kWarp;
// Every supported GPU can give a block this much shared memory. Copies get less of it, since they
// are not worth a lower occupancy.
constexpr std::int64_t kMostSharedBytes = 64 << 10;
constexpr std::int64_t kMostCopiedBytes = 48 << 10;
// This many neighbouring rows of 4-byte values fill a sector of memory.
constexpr int kLeastRowsAcross = 8;
// A popular destination that misses the cache gets about one update in as many as its row has
// entries. Shorter rows than this have too few updates for a queue at one address to matter.
constexpr std::int64_t kCacheEntries = 2048;
constexpr std::int64_t kShortestCachedRow = 1 << 15;
// One block is quicker at so few points than the several launches that more blocks need.
constexpr std::int64_t kMostPointsOfOneBlock = 1 << 13;
// From here on, a pass over the points takes longer than the two launches that may save it.
constexpr std::int64_t kLeastGuessedPoints = 1 << 18;

// What precedes the arrays in the scratch.
constexpr std::size_t kHeaderBytes = 16;

class ScatterTiler {
 public:
  ScatterTiler(Tiled& tiled, int multiprocessors)
      : tiled_(tiled),
        fused_(tiled.fused),
        tiling_(tiled.tiling),
        shape_(tiled.tiling.scatter),
        step_(*fused_.scatter()),
        length_(fused_.row_length()),
        multiprocessors_(multiprocessors),
        counts_(fused_.steps.back().arguments.size() == 1),
        // A count has a spare entry.
        entries_(step_.size + (counts_ ? 1 : 0)) {}

  void tile() {
    tiling_.kind = Template::scatter;
    shape_.results = scattered_count(fused_);
    if (step_.reducer == Reducer::sum && !is_exact(dtype())) choose_digits();
    shape_.across = fused_.kept > 0 && (step_.stride > 1 || reads_across_rows(fused_));
    shape_.across ? spread_across_rows() : spread_along_rows();
    tiling_.blocks = ceil_divide<std::int64_t>(fused_.rows(), rows_per_block());
    choose_sharing();
    lists_pay() ? tile_lists() : choose_launches();
  }

 private:
  DType dtype() const { return fused_.steps.back().dtype; }
  int rows_per_block() const { return tiling_.threads / tiling_.depth; }

  // The sum of a row's digits, with a carry, has to fit an i64, and a digit has to fit an f64.
  void choose_digits() {
    const auto log_terms =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(length_ - 1)));
    shape_.digit_bits = std::min(62 - log_terms, 52);
    shape_.digits = shape_.shared_digits = dtype() == f32 ? 2 : 3;
  }

  // The shared memory for one destination of one row, with this many digits if it is a float sum.
  std::int64_t entry_bytes(std::int64_t digits) const {
    if (digits > 0) return digits * 8;
    return counts_ ? 4 : static_cast<std::int64_t>(size_of(dtype()));
  }
  bool fits(std::int64_t rows, std::int64_t bytes) const {
    return entries_ <= kMostSharedBytes / (rows * bytes);
  }

  // A row gets threads for its points, and for its destinations, which they clear and write.
  void choose_depth(int most) {
    constexpr std::int64_t kDestinationsPerThread = 8;
    const std::int64_t threads =
        ceil_divide<std::int64_t>(length_, std::int64_t{tiling_.packs} * tiling_.width);
    tiling_.depth = covering(std::max(threads, step_.size / kDestinationsPerThread), most);
  }

  // Each point has much code of its own, unless it is only counted.
  int packs_for(std::int64_t packs) const {
    const int most_points = fused_.widest_value() > 4 ? 4 : 8;
    const int packs_in_flight = streaming_packs(tiled_, traffic_of(fused_));
    return covering(packs, counts_ ? packs_in_flight
                                   : std::clamp(most_points / tiling_.width, 1, packs_in_flight));
  }

  void spread_along_rows() {
    if (fused_.reduces()) choose_width(tiled_, traffic_of(fused_));
    tiling_.packs = packs_for(ceil_divide<std::int64_t>(length_, tiling_.width));
    tiling_.ragged = length_ % tiling_.width != 0;
    choose_depth(kScatterThreads);
    tiling_.threads = std::max(tiling_.depth, kLeastScatterThreads);
  }

  // A block takes fewer rows than a warp has lanes, if that lets their destinations fit.
  void spread_across_rows() {
    int rows = covering(fused_.rows(), kWarp);
    const std::int64_t bytes = entry_bytes(shape_.digits);
    if (fits(kLeastRowsAcross, bytes)) {
      while (!fits(rows, bytes)) rows /= 2;
    }
    tiling_.packs = packs_for(length_);
    choose_depth(kScatterThreads / rows);
    tiling_.threads = std::max(rows * tiling_.depth, kLeastScatterThreads);
  }

  // A part is a whole number of sweeps, a sweep being what a row's threads load at once.
  void cut_rows(std::int64_t least_sweeps) {
    const std::int64_t sweep = std::int64_t{tiling_.depth} * tiling_.packs * tiling_.width;
    // Each block ends by passing on what it holds in shared memory. The more that costs, the fewer
    // blocks there should be.
    const std::int64_t blocks_per_multiprocessor = counts_ ? 8 : shape_.digits == 0 ? 4 : 2;
    const std::int64_t wanted = blocks_per_multiprocessor * multiprocessors_ / tiling_.blocks;
    // A block counts in 32 bits.
    const std::int64_t least = ceil_divide<std::int64_t>(length_, INT32_MAX);
    const std::int64_t parts = std::max(least, std::min(wanted, length_ / (least_sweeps * sweep)));
    tiling_.part_length = round_up(ceil_divide(length_, parts), sweep);
    tiling_.parts = ceil_divide(length_, tiling_.part_length);
  }

  void choose_sharing() {
    constexpr std::int64_t kSweepsOfALongPart = 4;
    const std::int64_t rows = rows_per_block();
    const std::int64_t top_bytes = shape_.digits > 0 ? 4 : 0;
    const std::int64_t bytes = entry_bytes(shape_.digits);
    // The last digit of most floats is 0, so it can do without shared memory.
    const std::int64_t least_bytes = entry_bytes(shape_.digits - 1);

    cut_rows(counts_ ? kSweepsOfALongPart : 1);
    if (fits(rows, bytes + top_bytes) &&
        (tiling_.parts == 1 || rows * length_ <= kMostPointsOfOneBlock)) {
      tiling_.parts = 1;
      tiling_.part_length = length_;
      share(Sharing::whole_rows, bytes + top_bytes);
    } else if (fits(rows, least_bytes) && tiling_.part_length >= step_.size) {
      if (!fits(rows, bytes)) --shape_.shared_digits;
      share(Sharing::all, entry_bytes(shape_.shared_digits));
    } else if (length_ >= kShortestCachedRow && step_.size < INT32_MAX) {
      shape_.sharing = Sharing::cache;
      shape_.entries = std::max<std::int64_t>(kCacheEntries / rows, 1);
      tiling_.shared_bytes = static_cast<int>(shape_.entries * rows * (bytes + 4));
    }
  }

  // Makes as many copies of all destinations as fit, and as a block has updates to fill.
  void share(Sharing sharing, std::int64_t bytes) {
    const std::int64_t rows = rows_per_block();
    const std::int64_t copy_bytes = rows * entries_ * bytes;
    const std::int64_t threads_in_a_warp =
        shape_.across ? kWarp / rows : std::min(kWarp, tiling_.depth);
    const std::int64_t copies =
        std::max<std::int64_t>(1, std::min({threads_in_a_warp, kMostCopiedBytes / copy_bytes,
                                            tiling_.part_length / step_.size}));
    shape_.sharing = sharing;
    constexpr std::int64_t kMostLanesPerCopy = 4;
    if (sharing == Sharing::all && copies * kMostLanesPerCopy >= threads_in_a_warp)
      shape_.sharing = Sharing::per_lane;
    shape_.entries = entries_;
    shape_.log_copies = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(copies) / 2));
    tiling_.shared_bytes = static_cast<int>(copy_bytes << shape_.log_copies);
  }

  // The blocks of a stage that shares out this many items, of which a thread can take several.
  std::int64_t flat_blocks(std::int64_t items, std::int64_t most_per_multiprocessor = 64) const {
    return std::min(ceil_divide<std::int64_t>(items, tiling_.threads),
                    most_per_multiprocessor * multiprocessors_);
  }

  void choose_launches() {
    using enum ScatterStage;
    const auto on_the_tile = [this](ScatterStage stage) {
      shape_.launches.push_back({stage, tiling_.blocks, tiling_.parts, tiling_.shared_bytes});
    };
    if (shape_.sharing == Sharing::whole_rows) return on_the_tile(add);
    shape_.launches.push_back({clear, flat_blocks(shape_.results)});
    if (shape_.digits > 0) {
      shape_.scratch_bytes = kHeaderBytes + byte_size(i64, shape_.digits * shape_.results);
      shape_.guesses = fused_.space.count() >= kLeastGuessedPoints;
      if (shape_.guesses) {
        shape_.launches.push_back({sample, tiling_.blocks, tiling_.parts});
        on_the_tile(add_by_guess);
      }
      on_the_tile(measure);
    }
    on_the_tile(add);
    if (shape_.digits > 0 || step_.reducer != Reducer::sum)
      shape_.launches.push_back({finish, flat_blocks(shape_.results)});
  }

  // Lists take more launches, and a few random accesses for each index that the rows share.
  bool lists_pay() const {
    constexpr std::int64_t kLeastRows = 16;
    constexpr std::int64_t kLeastElements = 1 << 20;
    const bool is_shared = shape_.sharing != Sharing::none && shape_.sharing != Sharing::cache;
    if (shape_.digits == 0 || !shape_.across || is_shared || fused_.rows() < kLeastRows ||
        fused_.space.count() + shape_.results < kLeastElements ||
        std::max(length_, step_.size) > INT32_MAX / 2) {
      return false;
    }
    for (int axis = 0; axis < fused_.kept; ++axis) {
      if (steps_that_vary(fused_, axis)[fused_.steps.back().arguments[0]]) return false;
    }
    return true;
  }

  // These sizes mirror row_lists.cuh.
  void tile_lists() {
    using enum ScatterStage;
    constexpr std::int64_t kPieceLength = 32;
    constexpr std::int64_t kRecordBytes = 16;
    constexpr std::int64_t kBlocksOfLongLists = 16;
    constexpr int kListThreads = 128;
    constexpr std::size_t kMostStepsOfTwoPacks = 16;
    const Step& step = fused_.steps.back();
    const std::int64_t rows = fused_.rows();
    shape_.by_lists = true;
    shape_.sharing = Sharing::none;
    tiling_.shared_bytes = 0;
    tiling_.threads = kListThreads;
    tiling_.packs = fused_.steps.size() > kMostStepsOfTwoPacks ? 1 : 2;
    std::vector<Traffic> traffic = traffic_of(fused_);
    traffic.push_back({&step.map, static_cast<int>(size_of(step.dtype)), shape_.results, true});
    choose_width(tiled_, traffic);
    if (step_.stride % tiling_.width != 0) tiling_.width = 1;

    const std::int64_t slots = length_ / kPieceLength + 1;
    shape_.scratch_bytes = kHeaderBytes + static_cast<std::size_t>(
                                              kRecordBytes * (step_.size + 2 * slots) +
                                              8 * length_ + slots * rows * (8 * shape_.digits + 4));
    const std::int64_t packs = rows / tiling_.width;
    shape_.launches = {{clear, flat_blocks(step_.size)},
                       {count, flat_blocks(length_)},
                       {allocate, flat_blocks(step_.size)},
                       {place, flat_blocks(std::max(length_, slots * packs))},
                       {measure, flat_blocks((step_.size + slots) * packs)},
                       {add, flat_blocks(slots * packs, kBlocksOfLongLists)},
                       {finish, flat_blocks(slots * packs, kBlocksOfLongLists)}};
  }

  Tiled& tiled_;
  const Fused& fused_;
  Tiling& tiling_;
  ScatterShape& shape_;
  const step::Scatter& step_;
  std::int64_t length_;
  int multiprocessors_;
  bool counts_;
  std::int64_t entries_;
};

}  // namespace

void tile_scatter(Tiled& tiled, int multiprocessors) {
  ScatterTiler(tiled, multiprocessors).tile();
}

}  // namespace muricea::cuda
