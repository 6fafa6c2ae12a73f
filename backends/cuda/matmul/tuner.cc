#include "muricea/backends/cuda/matmul/tuner.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "muricea/core/base/error.h"
#include "muricea/vm/ir/blocking_rules.h"

namespace muricea::cuda {
namespace {

std::optional<Blocking> blocking_of(const MatmulVariant& variant) {
  return variant.method == MatmulMethod::plain ? std::optional(variant.blocking) : std::nullopt;
}

// Names a variant whose kernel could not be made, and so cannot describe itself.
std::string name_of(const MatmulVariant& variant) {
  switch (variant.method) {
    case MatmulMethod::rows: return "row by row";
    case MatmulMethod::sliced: return "sliced tiles";
    case MatmulMethod::split: return "split f32";
    case MatmulMethod::tensor: return "tensor tiles";
    case MatmulMethod::plain: return "tiles of " + describe(variant.blocking);
    case MatmulMethod::fused: return "elementwise";
    case MatmulMethod::blas: return "cuBLAS";
    case MatmulMethod::blas_lt: return "cuBLASLt";
  }
  return {};
}

ProductTrial failed(const MatmulVariant& variant, const Error& error) {
  return {.method = name_of(variant), .blocking = blocking_of(variant), .rejection = error.what()};
}

double time_to_rank(const ProductTrial& trial) {
  return trial.rejection.empty() ? trial.seconds : std::numeric_limits<double>::infinity();
}

// `trials` are those of the candidates, in their order.
Winners winners_of(std::span<const MatmulVariant> candidates, std::span<const ProductTrial> trials,
                   const TestBed& bed) {
  const Matmul& matmul = bed.matmul();
  const auto quickest = [&](bool with_an_epilogue, double limit) {
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (time_to_rank(trials[i]) >= limit ||
          (with_an_epilogue && !takes_any_epilogue(candidates[i].method)))
        continue;
      best = i;
      limit = trials[i].seconds;
    }
    return best;
  };
  const auto first = quickest(false, std::numeric_limits<double>::infinity());
  if (!first) return {};
  // If the winner cannot take an epilogue, that needs a kernel of its own, and the results are
  // stored and loaded once more. A template that loses by less than this is kept as a second
  // winner.
  constexpr double kShortestKernelSeconds = 2e-6;
  const auto bytes = static_cast<double>(
      byte_size(matmul.result_dtype(), {matmul.batch.count(), matmul.m, matmul.n}));
  const auto second = quickest(true, trials[*first].seconds + kShortestKernelSeconds +
                                         2 * bytes / bed.speed().memory_bytes_per_second);
  if (!second || second == first) return {candidates[*first]};
  return {candidates[*first], candidates[*second]};
}

}  // namespace

ProductTrial trial_of(const MatmulVariant& variant, const Kernel& kernel, const TestBed& bed) {
  ProductTrial trial = bed.try_out(kernel);
  trial.blocking = blocking_of(variant);
  return trial;
}

Ranking rank_variants(std::span<const MatmulVariant> candidates, const TestBed& bed,
                      const KernelMaker& make, const TuningProgress& progress) {
  Ranking ranking;
  for (const MatmulVariant& candidate : candidates) {
    try {
      ranking.trials.push_back(trial_of(candidate, *make(candidate), bed));
    } catch (const DeviceError& error) {
      ranking.trials.push_back(failed(candidate, error));
    } catch (const MemoryError& error) {
      ranking.trials.push_back(failed(candidate, error));
      ranking.is_final = false;
    }
    if (progress) progress(ranking.trials.back(), ranking.trials.size(), candidates.size());
  }
  ranking.winners = winners_of(candidates, ranking.trials, bed);
  std::ranges::stable_sort(ranking.trials, {}, time_to_rank);
  return ranking;
}

}  // namespace muricea::cuda
