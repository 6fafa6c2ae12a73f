#include "muricea/backends/cuda/tuner.h"

#include <algorithm>
#include <limits>

#include "muricea/core/blocking_rules.h"
#include "muricea/core/error.h"

namespace muricea::cuda {
namespace {

std::optional<Blocking> blocking_of(const ProductVariant& variant) {
  return variant.method == ProductMethod::plain ? std::optional(variant.blocking) : std::nullopt;
}

// For one that has no kernel to say more.
std::string name_of(const ProductVariant& variant) {
  switch (variant.method) {
    case ProductMethod::rows: return "row by row";
    case ProductMethod::split: return "split f32";
    case ProductMethod::plain: return "tiles of " + describe(variant.blocking);
    case ProductMethod::fused: return "elementwise";
    case ProductMethod::blas: return "cuBLAS";
    case ProductMethod::blas_lt: return "cuBLASLt";
  }
  return {};
}

ProductTrial attempt(const ProductVariant& variant, const TestBed& bed, const KernelMaker& make) {
  const auto failed = [&variant](const Error& error) {
    return ProductTrial{
        .method = name_of(variant), .blocking = blocking_of(variant), .rejection = error.what()};
  };
  try {
    return trial_of(variant, *make(variant), bed);
  } catch (const DeviceError& error) {
    return failed(error);
  } catch (const MemoryError& error) {
    return failed(error);
  }
}

double time_to_rank(const ProductTrial& trial) {
  return trial.rejection.empty() ? trial.seconds : std::numeric_limits<double>::infinity();
}

}  // namespace

ProductTrial trial_of(const ProductVariant& variant, const Kernel& kernel, const TestBed& bed) {
  ProductTrial trial = bed.try_out(kernel);
  trial.blocking = blocking_of(variant);
  return trial;
}

Ranking rank_variants(std::span<const ProductVariant> candidates, const TestBed& bed,
                      const KernelMaker& make, const TuningProgress& progress) {
  Ranking ranking;
  double best = std::numeric_limits<double>::infinity();
  for (const ProductVariant& candidate : candidates) {
    const ProductTrial& trial = ranking.trials.emplace_back(attempt(candidate, bed, make));
    if (time_to_rank(trial) < best) {
      best = trial.seconds;
      ranking.winner = candidate;
    }
    if (progress) progress(trial, ranking.trials.size(), candidates.size());
  }
  std::ranges::stable_sort(ranking.trials, {}, time_to_rank);
  return ranking;
}

}  // namespace muricea::cuda
