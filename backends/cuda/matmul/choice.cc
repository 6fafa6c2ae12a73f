#include "muricea/backends/cuda/matmul/choice.h"

#include <algorithm>

#include "muricea/backends/cuda/matmul/chain_launches.h"
#include "muricea/backends/cuda/matmul/estimates.h"
#include "muricea/backends/cuda/matmul/tensor_launches.h"
#include "muricea/vm/ir/blocking_rules.h"

namespace muricea::cuda {
namespace {

constexpr std::string_view kTuned = "tuned";

// Whether tiles would be mostly empty, or too few to share a long sum.
bool is_thin(const Matmul& matmul) {
  constexpr std::int64_t kShortestSide = 16;
  constexpr std::int64_t kResultsPerTerm = 16;
  return std::min(matmul.m, matmul.n) < kShortestSide ||
         matmul.batch.count() * matmul.m * matmul.n < kResultsPerTerm * matmul.k;
}

// Whether the matmul is a linear layer, or a batch of them, so small that waiting for memory takes
// the time, and not arithmetic.
bool has_few_short_rows(const Matmul& matmul) {
  constexpr std::int64_t kFewestRows = 8;
  constexpr std::int64_t kMostRows = 32;
  constexpr std::int64_t kLongestRow = 2048;
  constexpr std::int64_t kLargestRightOperand = 1 << 20;
  return !matmul.a.transposed && matmul.b.transposed && matmul.m >= kFewestRows &&
         matmul.m <= kMostRows && matmul.k <= kLongestRow &&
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

bool needs_much_scratch(MatmulMethod method, const Matmul& matmul) {
  return method == MatmulMethod::split ||
         (method == MatmulMethod::tensor && repacked_bytes(matmul) > 0);
}

// An epilogue's code is repeated for each of a thread's results, and its loads wait in registers,
// so a long one is not merged. With sections, a thread of sliced tiles has only one point. Tensor
// tiles run their epilogue in a loop.
bool is_too_long(MatmulMethod method, const MatmulStage& stage) {
  const std::size_t most =
      method == MatmulMethod::tensor ? 64 : 32 * static_cast<std::size_t>(stage.sections);
  return stage.epilogue.steps.size() > most;
}

// The built-in rules. Some of the variants that they list may not be able to run the matmul.
std::vector<MatmulVariant> from_the_table(const Matmul& matmul, const MatmulChooser& card) {
  const int multiprocessors = card.multiprocessors;
  const DeviceSpeed& speed = card.speed;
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
  if (is_brief(matmul, multiprocessors) || has_few_short_rows(matmul))
    variants.push_back({MatmulMethod::sliced});
  if (split_seconds(matmul, multiprocessors, speed) < by_blas)
    variants.push_back({MatmulMethod::split});
  const bool has_tensor_tiles = suits_tensor_cores(matmul, card.architecture);
  if (has_tensor_tiles &&
      tensor_seconds(matmul, card.architecture, multiprocessors, speed) < by_blas)
    variants.push_back({MatmulMethod::tensor});
  if (plain_seconds(matmul, plain.blocking, multiprocessors, speed) < by_blas)
    variants.push_back(plain);
  variants.push_back({MatmulMethod::blas});
  if (is_thin(matmul)) variants.push_back({MatmulMethod::fused});
  if (has_tensor_tiles && is_half(matmul.dtype)) variants.push_back({MatmulMethod::tensor});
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
    if (policy.spare_memory && needs_much_scratch(variant.method, matmul)) {
      spared = spared || all.empty();
    } else {
      all.push_back({variant, spared ? "to spare memory" : origin, policy.spare_memory});
    }
  };
  for (const MatmulVariant& winner : tuned(matmul)) consider(winner, kTuned);
  for (const MatmulVariant& variant : from_the_table(matmul, *this)) {
    consider(variant, {});
  }
  return all;
}

std::optional<MatmulChoice> MatmulChooser::choice(const MatmulChain& chain) const {
  const auto is_short = [](const MatmulStage& stage) {
    return !is_too_long(MatmulMethod::rows, stage);
  };
  // The launches that a row chain saves are worth more than any tuning could gain.
  if (!policy.pinned && suits_row_chain(chain) && std::ranges::all_of(chain.stages, is_short))
    return MatmulChoice{{MatmulMethod::rows}};
  if (chain.stages.size() > 1) return std::nullopt;
  const MatmulStage& stage = chain.stages[0];
  const auto finishes = [&](MatmulMethod method) {
    return !is_too_long(method, stage) && can_finish(method, stage, multiprocessors);
  };
  std::vector<MatmulChoice> all = choices(stage.matmul);
  // A row chain beats sliced tiles by less than the launch that those save by taking sections.
  if (stage.sections > 1) {
    std::erase_if(
        all, [](const MatmulChoice& each) { return each.variant.method == MatmulMethod::rows; });
  }
  const std::size_t close_enough = all.size() > 1 && all[1].origin == kTuned ? 2 : 1;
  for (const MatmulChoice& each : std::span(all).first(close_enough)) {
    if (finishes(each.variant.method)) return each;
  }
  // Tensor tiles may lose to cuBLAS by less than they save on the epilogue.
  const auto tensor =
      std::ranges::find(all, MatmulVariant{MatmulMethod::tensor}, &MatmulChoice::variant);
  const bool wins = tensor != all.end() && is_library(all[0].variant.method) &&
                    all[0].origin != kTuned && finishes(MatmulMethod::tensor) &&
                    tensor_seconds(stage.matmul, architecture, multiprocessors, speed) -
                            seconds_saved_by_merging(stage, multiprocessors, speed) <
                        blas_seconds(stage.matmul, speed);
  return wins ? std::optional(*tensor) : std::nullopt;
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
