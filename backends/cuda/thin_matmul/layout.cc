#include "muricea/backends/cuda/thin_matmul/layout.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "muricea/backends/cuda/codegen/traffic.h"
#include "muricea/backends/cuda/thin_matmul/weights_source.h"

namespace muricea::cuda {
namespace {

// The threads that a multiprocessor gets.
constexpr int kThinThreads = 512;
constexpr int kFirstWithTensorEngine = 80;
// Without tensor cores, more rows than this make arithmetic take longer than memory.
constexpr std::int64_t kMostRowsInF32 = 8;
constexpr std::int64_t kMostSumBytes = 16 << 10;

bool has_plain_weights(const ThinMatmul& matmul) {
  return std::ranges::all_of(matmul.weights, is_one_load, &ThinMatmul::Weights::values);
}

std::int64_t points_of(const ThinMatmul::Part& part) {
  return part.epilogue.space.count() / part.epilogue.space[0];
}

std::int64_t columns_of(const ThinMatmul& matmul) {
  std::int64_t columns = 0;
  for (const ThinMatmul::Part& part : matmul.parts)
    columns += points_of(part) * std::ssize(part.sections);
  return columns;
}

// The kernel's own indices have 32 bits, and its code grows with each part and each step.
bool is_within_limits(const ThinMatmul& matmul) {
  constexpr std::int64_t kLongestSide = 1 << 22;
  constexpr std::size_t kMostParts = 4;
  constexpr std::size_t kMostSteps = 96;
  const auto is_small = [](const Fused& fused) {
    return fused.steps.size() <= kMostSteps &&
           std::ranges::none_of(fused.steps, &Step::is<step::Bin>);
  };
  const auto is_alike = [&](const ThinMatmul::Weights& weights) {
    return weights.has_columns == matmul.weights[0].has_columns &&
           weights.values.space.count() <= kLongestSide * matmul.k && is_small(weights.values);
  };
  return matmul.k <= kLongestSide && matmul.parts.size() <= kMostParts && is_small(matmul.left) &&
         !needs_wide_indices(matmul.left) && std::ranges::all_of(matmul.weights, is_alike) &&
         std::ranges::all_of(matmul.parts, is_small, &ThinMatmul::Part::epilogue);
}

// A few columns of a long sum would leave most of the card idle. Plain f32 weights that are small
// stay in the L2 cache, where the methods of backends/cuda/matmul do well.
bool is_worth_streaming(const ThinMatmul& matmul) {
  constexpr std::int64_t kMostTermsPerColumn = 32;
  constexpr std::int64_t kFewestPlainF32 = 1 << 18;
  if (matmul.m > (has_plain_weights(matmul) ? kMostThinRows : kMostRowsOfComputedWeights))
    return false;
  const std::int64_t columns = columns_of(matmul);
  const bool is_plain_f32 = matmul.dtype == f32 && has_plain_weights(matmul);
  return columns * matmul.k >= (is_plain_f32 ? kFewestPlainF32 : kFewestThinWeights) &&
         matmul.k <= kMostTermsPerColumn * columns && matmul.k >= std::int64_t{2} * kWarp;
}

class ThinPlanner {
 public:
  ThinPlanner(const ThinMatmul& matmul, int architecture, int multiprocessors)
      : matmul_(matmul), architecture_(architecture), multiprocessors_(multiprocessors) {
    // A small matrix takes less time than a block's start. Blocks of half the size can start
    // beside those of the matmul before.
    constexpr std::int64_t kFewestLargeWeights = 3 << 20;
    layout_.threads = kThinThreads / (columns_of(matmul) * matmul.k < kFewestLargeWeights ? 2 : 1);
  }

  std::optional<ThinLayout> run() && {
    if (!choose_engine() || !choose_run() || !place_left()) return std::nullopt;
    share_out();
    // The sums of a single tile with several sections can exceed `kMostSumBytes`.
    if (layout_.shared_bytes > most_shared_bytes(architecture_)) return std::nullopt;
    return std::move(layout_);
  }

 private:
  bool choose_engine() {
    const bool has_tensor_cores = is_half(matmul_.dtype) && matmul_.precision != Precision::ieee &&
                                  architecture_ >= kFirstWithTensorEngine;
    layout_.engine = !matmul_.weights[0].has_columns ? ThinEngine::rows
                     : has_tensor_cores              ? ThinEngine::tensor
                                                     : ThinEngine::columns;
    layout_.rows = covering(matmul_.m, kMostRowsOfComputedWeights);
    if (layout_.engine != ThinEngine::tensor) return matmul_.m <= kMostRowsInF32;
    layout_.rows = std::max(layout_.rows, kThinLinesAtOnce);
    return true;
  }

  int pack() const { return kPackBytes / static_cast<int>(size_of(matmul_.dtype)); }
  std::int64_t tile_columns() const {
    return layout_.engine == ThinEngine::rows ? std::int64_t{kThinRunsAtOnce} * layout_.run
                                              : kThinLinesAtOnce;
  }

  // Takes the longest run that a lane loads in about one instruction. Along rows, each element of a
  // run needs sums of its own, and long runs make few tiles.
  bool choose_run() {
    constexpr int kWeightsInFlight = 64;
    constexpr int kMostRunBytes = kPackBytes + kPackBytes / 2;
    const bool along_rows = layout_.engine == ThinEngine::rows;
    const bool has_many_tiles = columns_of(matmul_) >= std::int64_t{kWarp} * multiprocessors_;
    const int longest = !along_rows ? kWarp : has_many_tiles ? 8 : 4;
    const int shortest = along_rows ? 4 : pack();
    for (layout_.run = longest; layout_.run >= shortest; layout_.run /= 2) {
      if (!(along_rows ? has_whole_runs()
                       : matmul_.k % (std::int64_t{kThinRunsAtOnce} * layout_.run) == 0) ||
          !cut_into_runs()) {
        continue;
      }
      for (const WeightRuns& each : layout_.weights)
        run_bytes_ = std::max(run_bytes_, WeightsSource(matmul_, each, false).loaded_bytes());
      if (run_bytes_ <= (layout_.run > shortest ? kMostRunBytes : 2 * kPackBytes)) {
        layout_.batch =
            std::min(kWeightsInFlight / layout_.run, run_bytes_ > kMostRunBytes ? 4 : 8);
        return true;
      }
      run_bytes_ = 0;
    }
    return false;
  }

  // Whether the neighbouring points that a lane takes are a run of each section.
  bool has_whole_runs() const {
    const auto is_whole = [&](std::int64_t count) { return count % layout_.run == 0; };
    return matmul_.k % kThinLinesAtOnce == 0 &&
           std::ranges::all_of(matmul_.parts, [&](const ThinMatmul::Part& part) {
             const Shape& space = part.epilogue.space;
             return is_whole(space[-1]) &&
                    std::ranges::all_of(part.sections, [&](ThinMatmul::Section section) {
                      IndexMap& map = section.columns;
                      return std::exchange(map.strides[space.rank() - 1], 0) == 1 &&
                             is_whole(map.offset) && std::ranges::all_of(map.strides, is_whole);
                    });
           });
  }

  // The sections of a part run the same code, with arguments of their own.
  bool cut_into_runs() {
    layout_.weights.clear();
    for (const ThinMatmul::Weights& weights : matmul_.weights) {
      std::optional<WeightRuns> runs = in_runs(weights, layout_.run);
      if (!runs || !WeightsSource::suits(*runs)) return false;
      layout_.weights.push_back(std::move(*runs));
    }
    const auto source = [&](const ThinMatmul::Section& section) {
      return WeightsSource(matmul_, layout_.weights[section.weights],
                           layout_.engine == ThinEngine::tensor)
          .source("");
    };
    return std::ranges::all_of(matmul_.parts, [&](const ThinMatmul::Part& part) {
      return std::ranges::all_of(part.sections, [&](const ThinMatmul::Section& section) {
        return section.weights == part.sections[0].weights ||
               source(section) == source(part.sections[0]);
      });
    });
  }

  // Every block repeats the work on the left operand, so beyond some size a launch of its own is
  // quicker. Reading it in place is slower than a copy, but better than storing computed weights.
  bool place_left() {
    constexpr std::int64_t kMostComputedBytes = 16 << 10;
    // An odd number of half cache lines puts the packs of two rows in different banks.
    const std::int64_t half_line = std::int64_t{kThinRunsAtOnce} * pack();
    layout_.left_pitch = round_up(matmul_.k, 2 * half_line) + half_line;
    if (!is_one_load(matmul_.left) && bytes_of_rows(matmul_.k) > kMostComputedBytes) return false;
    if (bytes_of_rows(layout_.left_pitch) + 2 * kMostSumBytes <= most_shared_bytes(architecture_)) {
      layout_.staging = staging();
      return true;
    }
    const Fused& left = matmul_.left;
    const IndexMap& map = left.steps[0].map;
    layout_.left_pitch = matmul_.k;
    return !has_plain_weights(matmul_) && map.is_contiguous(left.space) &&
           left.stores[0].map.is_contiguous(left.space) && map.offset % pack() == 0;
  }

  std::int64_t bytes_of_rows(std::int64_t length) const {
    return static_cast<std::int64_t>(byte_size(matmul_.dtype, matmul_.m * length));
  }

  Tiled staging() const {
    const int most_packs = is_one_load(matmul_.left) ? 4 : 2;
    Tiled tiled{matmul_.left,
                {.kind = matmul_.left.reduces() ? Template::rows : Template::flat,
                 .threads = layout_.threads}};
    Tiling& tiling = tiled.tiling;
    choose_width(tiled, traffic_of(tiled.fused));
    const std::int64_t rows = tiled.fused.reduces() ? tiled.fused.rows() : 1;
    const std::int64_t length = tiled.fused.space.count() / rows;
    while (length % tiling.width != 0) tiling.width /= 2;
    const std::int64_t packs = length / tiling.width;
    tiling.depth = tiled.fused.reduces()
                       ? covering(packs, tiling.threads / covering(rows, tiling.threads))
                       : tiling.threads;
    tiling.packs = covering(ceil_divide<std::int64_t>(packs, tiling.depth), most_packs);
    tiling.resident = packs <= std::int64_t{tiling.depth} * tiling.packs;
    tiling.is_latency_bound = tiling.resident && tiling.packs == 1;
    return tiled;
  }

  // Each part gets blocks in proportion to its weights.
  void share_out() {
    constexpr std::int64_t kPrefetchedBytes = 4 << 20;
    const std::int64_t all_blocks = std::int64_t{multiprocessors_} * kThinThreads / layout_.threads;
    const std::int64_t bytes_at_once = all_blocks * layout_.threads * std::max(run_bytes_, 1);
    const std::int64_t chunk_length = layout_.engine == ThinEngine::rows
                                          ? kThinLinesAtOnce
                                          : std::int64_t{kThinRunsAtOnce} * layout_.run;
    for (const ThinMatmul::Part& part : matmul_.parts) {
      const std::int64_t sections = std::ssize(part.sections);
      ThinShares& shares = layout_.shares.emplace_back();
      shares.m = matmul_.m;
      shares.points = points_of(part);
      shares.tiles = ceil_divide(shares.points, tile_columns());
      shares.chunks = matmul_.k / chunk_length;
      shares.blocks = std::clamp<std::int64_t>(
          all_blocks * shares.points * sections / columns_of(matmul_), 1, shares.tiles);
      shares.first_block = std::exchange(layout_.blocks, layout_.blocks + shares.blocks);
      const std::int64_t tiles = ceil_divide(shares.tiles, shares.blocks);
      shares.log_slices = log_slices(tiles * sections, shares.chunks);
      const auto tile_bytes = static_cast<std::int64_t>(
          byte_size(f32, (sections << shares.log_slices) * matmul_.m * tile_columns()));
      shares.tiles_at_once = std::min<std::int64_t>(
          tiles,
          std::bit_floor<std::uint64_t>(std::max<std::int64_t>(kMostSumBytes / tile_bytes, 1)));
      shares.prefetched_chunks = ceil_divide(kPrefetchedBytes, bytes_at_once);
      shares.loads_early =
          std::ranges::all_of(matmul_.weights, &ThinMatmul::Weights::is_fixed) ? 1 : 0;
      layout_.sum_bytes = std::max(layout_.sum_bytes, shares.tiles_at_once * tile_bytes);
    }
    layout_.shared_bytes =
        layout_.sum_bytes + (layout_.staging ? bytes_of_rows(layout_.left_pitch) : 0);
  }

  // Cuts the sums so that the busiest warp has the least to do. Besides its chunks, it pays for
  // each batch, whose loads it waits for, and for each unit.
  std::int64_t log_slices(std::int64_t sums, std::int64_t chunks) const {
    const std::int64_t warps = layout_.threads / kWarp;
    std::int64_t best = 0;
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (std::int64_t log = 0; 1 << log <= std::min(warps, chunks); ++log) {
      const std::int64_t each = ceil_divide(chunks, std::int64_t{1} << log);
      const std::int64_t cost = ceil_divide(sums << log, warps) *
                                (each + round_up<std::int64_t>(each, layout_.batch) + 1);
      if (cost < least) best = log;
      least = std::min(least, cost);
    }
    return best;
  }

  const ThinMatmul& matmul_;
  int architecture_;
  int multiprocessors_;
  int run_bytes_ = 0;
  ThinLayout layout_{};
};

}  // namespace

std::optional<ThinLayout> thin_layout(const ThinMatmul& matmul, int architecture,
                                      int multiprocessors) {
  if (!is_worth_streaming(matmul) || !is_within_limits(matmul)) return std::nullopt;
  return ThinPlanner(matmul, architecture, multiprocessors).run();
}

}  // namespace muricea::cuda
