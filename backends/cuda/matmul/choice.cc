#include "muricea/backends/cuda/matmul/choice.h"

#include <algorithm>

#include "muricea/backends/cuda/matmul/chain_launches.h"
#include "muricea/vm/ir/blocking_rules.h"

namespace muricea::cuda {
namespace {

constexpr std::string_view kTuned = "tuned";

// The three estimates below lean towards cuBLAS. Their fixed costs were fitted on an H100.
constexpr double kMatmulStartSeconds = 4e-6;

double terms_per_second(const MatmulRates& rates, const Matmul& matmul) {
  const double flops_per_term = kind_of(matmul.dtype) == Kind::complex ? 8 : 2;
  return rates.of(matmul.dtype, matmul.precision) / flops_per_term;
}

// A call of cuBLAS takes one batch axis, so the other axes are a loop of calls.
double blas_seconds(const Matmul& matmul, const DeviceSpeed& speed) {
  const std::int64_t calls =
      sub_shape(matmul.batch, 0, std::max(matmul.batch.rank() - 1, 0)).count();
  const auto results = static_cast<double>(matmul.batch.count() * matmul.m * matmul.n);
  return kMatmulStartSeconds * static_cast<double>(calls) +
         results * static_cast<double>(matmul.k) / terms_per_second(speed.library_matmul, matmul);
}

// Tiles run in waves of one for each multiprocessor, and a partial wave takes as long as a full
// one.
double plain_seconds(const Matmul& matmul, const Blocking& blocking, int multiprocessors,
                     const DeviceSpeed& speed) {
  const std::int64_t tiles = matmul.batch.count() *
                             ceil_divide<std::int64_t>(matmul.m, blocking.rows) *
                             ceil_divide<std::int64_t>(matmul.n, blocking.columns);
  const auto results = static_cast<double>(round_up<std::int64_t>(tiles, multiprocessors) *
                                           blocking.rows * blocking.columns);
  return kMatmulStartSeconds +
         results * static_cast<double>(matmul.k) / terms_per_second(speed.plain_matmul, matmul);
}

double split_seconds(const Matmul& matmul, int multiprocessors, const DeviceSpeed& speed) {
  constexpr double kStartSeconds = 5e-6;
  constexpr double kTileSeconds = 5e-6;
  // Splitting reads the operands twice, and writes the parts once.
  constexpr double kPassesOverParts = 3;
  // Each term is three multiply-adds in f16. The main loop, which is priced without the start and
  // the end of a tile, runs above the rate of a whole matmul.
  constexpr double kFlopsPerTerm = 6;
  constexpr double kMainLoopGain = 1.155;
  const std::int64_t tiles =
      matmul.batch.count() * ceil_divide(matmul.m, kBand) * ceil_divide(matmul.n, kBand);
  const auto waves = static_cast<double>(ceil_divide<std::int64_t>(tiles, multiprocessors));
  const auto wave_terms = static_cast<double>(multiprocessors * kBand * kBand) *
                          static_cast<double>(round_up(matmul.k, kSplitDepth));
  const double main_loop = kFlopsPerTerm * wave_terms / (kMainLoopGain * speed.library_matmul.f16);
  return kStartSeconds + kPassesOverParts * part_bytes(matmul) / speed.memory_bytes_per_second +
         waves * (kTileSeconds + main_loop);
}

// Whether tiles would be mostly empty, or too few to share a long sum.
bool is_thin(const Matmul& matmul) {
  constexpr std::int64_t kShortestSide = 16;
  constexpr std::int64_t kResultsPerTerm = 16;
  return std::min(matmul.m, matmul.n) < kShortestSide ||
         matmul.batch.count() * matmul.m * matmul.n < kResultsPerTerm * matmul.k;
}

// Whether the matmul is so small that waiting for memory takes the time, and not arithmetic. With
// fewer rows than this, a warp's patch in dot_product.cuh would not be full.
bool has_few_short_rows(const Matmul& matmul) {
  constexpr std::int64_t kFewestRows = 8;
  constexpr std::int64_t kMostRows = 32;
  constexpr std::int64_t kLongestRow = 2048;
  constexpr std::int64_t kLargestRightOperand = 1 << 20;
  return matmul.m >= kFewestRows && matmul.m <= kMostRows && matmul.k <= kLongestRow &&
         matmul.batch.count() * matmul.n * std::max<std::int64_t>(matmul.k, 128) <=
             kLargestRightOperand;
}

// Whether the matmul is over in some microseconds, much of which cuBLAS would spend on starting up
// and on adding the parts of a split k. Tensor cores, and its kernels for vectors, do better.
bool is_brief(const Matmul& matmul, int multiprocessors) {
  constexpr std::int64_t kFewestColumns = 8;
  constexpr std::int64_t kLongestSide = 4096;
  constexpr std::int64_t kShortestSum = 64;
  constexpr std::int64_t kLongestSum = 2048;
  if (!matmul.batch.empty() || matmul.precision == Precision::tf32 || matmul.n < kFewestColumns ||
      std::max(matmul.m, matmul.n) > kLongestSide || matmul.k < kShortestSum ||
      matmul.k > kLongestSum) {
    return false;
  }
  // These two are for each multiprocessor. Loads of single elements are slower than those of packs.
  constexpr std::int64_t kMostResults = 1 << 11;
  const std::int64_t most_terms = alignment_of(matmul) >= kOperandAlignment ? 1 << 19 : 1 << 17;
  const std::int64_t largest_right_operand = matmul.m > 1 ? 1 << 22 : 1 << 20;
  const std::int64_t results = matmul.m * matmul.n;
  return results <= kMostResults * multiprocessors &&
         results * matmul.k <= most_terms * multiprocessors &&
         matmul.n * matmul.k <= largest_right_operand;
}

// Whether many results come from matrices that would fill only a corner of any tile. The loads that
// the `fused` method repeats are then served by the first-level cache.
bool has_tiny_matrices(const Matmul& matmul) {
  constexpr std::int64_t kFewestResults = 1 << 14;
  constexpr std::int64_t kFewestMatrices = 256;
  constexpr std::int64_t kMostResultsOfLongSums = 32;
  const std::int64_t matrices = matmul.batch.count();
  if (matrices * matmul.m * matmul.n < kFewestResults) return false;
  if (matmul.k <= kLongestUnrolledSum && matmul.n <= kLongestUnrolledSum) return true;
  return matrices >= kFewestMatrices &&
         (matmul.m * matmul.n <= kMostResultsOfLongSums ||
          (std::min(matmul.m, matmul.n) == 1 && matmul.m * matmul.n < kFewestMatrices));
}

// Whether a few results each have a very long sum, which cuBLAS spreads over too few blocks.
bool has_few_long_sums(const Matmul& matmul) {
  constexpr std::int64_t kShortestSum = 1 << 16;
  constexpr std::int64_t kMostResults = 1280;
  return (matmul.dtype == f32 || matmul.dtype == f64) && matmul.k >= kShortestSum &&
         std::min(matmul.m, matmul.n) > 1 &&
         matmul.batch.count() * matmul.m * matmul.n <= kMostResults;
}

// With so short a k, writing the results takes as long as computing them. Small tiles overlap the
// two better than cuBLAS does, and are a fifth to a third quicker on an H100.
constexpr Blocking kShallowBlocks = {64, 64, 8, 8, 8};

bool is_shallow(const Matmul& matmul) {
  constexpr std::int64_t kLongestSum = 64;
  constexpr std::int64_t kFewestResults = 1 << 22;
  return matmul.dtype == f32 && matmul.precision != Precision::tf32 && matmul.k <= kLongestSum &&
         matmul.batch.count() * matmul.m * matmul.n >= kFewestResults &&
         std::min(matmul.m, matmul.n) >= kShallowBlocks.columns;
}

// The built-in rules. Some of the variants that they list may not be able to run the matmul.
std::vector<MatmulVariant> from_the_table(const Matmul& matmul, int multiprocessors,
                                          const DeviceSpeed& speed) {
  // A lone row would keep one multiprocessor busy, and cuBLAS spreads it over several.
  constexpr std::int64_t kLargestForOneRow = 1 << 14;
  const MatmulVariant plain = {MatmulMethod::plain, usual_blocking(matmul, multiprocessors)};
  const double by_blas = blas_seconds(matmul, speed);
  std::vector<MatmulVariant> variants;
  if (matmul.m > 1 || matmul.n * matmul.k <= kLargestForOneRow)
    variants.push_back({MatmulMethod::rows});
  if (has_tiny_matrices(matmul) || has_few_long_sums(matmul))
    variants.push_back({MatmulMethod::fused});
  if (is_shallow(matmul)) variants.push_back({MatmulMethod::plain, kShallowBlocks});
  if (has_few_short_rows(matmul)) variants.push_back({MatmulMethod::dots});
  if (is_brief(matmul, multiprocessors)) variants.push_back({MatmulMethod::sliced});
  if (split_seconds(matmul, multiprocessors, speed) < by_blas)
    variants.push_back({MatmulMethod::split});
  if (plain_seconds(matmul, plain.blocking, multiprocessors, speed) < by_blas)
    variants.push_back(plain);
  variants.push_back({MatmulMethod::blas});
  if (is_thin(matmul)) variants.push_back({MatmulMethod::fused});
  variants.push_back(plain);
  return variants;
}

}  // namespace

std::vector<MatmulChoice> MatmulChooser::choices(const Matmul& matmul) const {
  if (policy.pinned) {
    check_blocking(*policy.pinned, matmul.dtype);
    return {{{MatmulMethod::plain, *policy.pinned}, "pinned"}};
  }
  std::vector<MatmulChoice> all;
  bool spared = false;
  const auto consider = [&](const MatmulVariant& variant, std::string_view origin) {
    if (!can_run(variant, matmul, architecture)) return;
    if (all.empty() && is_library(variant.method) && !has_blas()) return;
    if (policy.spare_memory && variant.method == MatmulMethod::split) {
      spared = spared || all.empty();
    } else {
      all.push_back({variant, spared ? "to spare memory" : origin, policy.spare_memory});
    }
  };
  for (const MatmulVariant& winner : tuned(matmul)) consider(winner, kTuned);
  for (const MatmulVariant& variant : from_the_table(matmul, multiprocessors, speed)) {
    consider(variant, {});
  }
  return all;
}

std::optional<MatmulChoice> MatmulChooser::choice(const MatmulChain& chain) const {
  // An epilogue's code is repeated for each of a thread's results, and its loads wait in registers,
  // so a long one is not merged. With sections, a thread has only one point.
  constexpr std::size_t kLongestEpilogue = 32;
  const auto is_long = [](const MatmulStage& stage) {
    return stage.epilogue.steps.size() >
           kLongestEpilogue * static_cast<std::size_t>(stage.sections);
  };
  if (std::ranges::any_of(chain.stages, is_long)) return std::nullopt;
  // The launches that a row chain saves are worth more than any tuning could gain.
  if (!policy.pinned && suits_row_chain(chain)) return MatmulChoice{{MatmulMethod::rows}};
  if (chain.stages.size() > 1) return std::nullopt;
  std::vector<MatmulChoice> all = choices(chain.stages[0].matmul);
  // These beat sliced tiles by less than the launch that those save by taking sections.
  if (chain.stages[0].sections > 1) {
    std::erase_if(all, [](const MatmulChoice& each) {
      return each.variant.method == MatmulMethod::rows || each.variant.method == MatmulMethod::dots;
    });
  }
  const std::size_t close_enough = all.size() > 1 && all[1].origin == kTuned ? 2 : 1;
  for (const MatmulChoice& each : std::span(all).first(close_enough)) {
    if (can_finish(each.variant.method, chain.stages[0], multiprocessors)) return each;
  }
  return std::nullopt;
}

Blocking usual_blocking(const Matmul& matmul, int multiprocessors) {
  const std::size_t value_bytes = size_of(compute_dtype(matmul.dtype));
  // Deeper slabs of 16-byte values would not fit shared memory.
  if (value_bytes > 8) return {};
  const std::int64_t large_tiles =
      matmul.batch.count() * (matmul.m / kLargeBlocks.rows) * (matmul.n / kLargeBlocks.columns);
  return value_bytes == 4 && large_tiles >= multiprocessors ? kLargeBlocks : Blocking{.depth = 16};
}

}  // namespace muricea::cuda
