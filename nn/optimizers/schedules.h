// Learning rates as functions of the step, for `Optimizer::set_learning_rate`.
#pragma once

#include <cstdint>

#include "muricea/core/base/by_name.h"

#pragma GCC visibility push(default)
namespace muricea::nn {

/// Options of `warmup_cosine`. New fields are only ever added at the end.
struct WarmupCosineOptions {
  detail::NameTheFields _ = {};
  /// The rate at the end of the warm-up.
  double peak = 1e-3;
  /// The length of the warm-up.
  std::int64_t warmup_steps = 0;
  /// The length of the whole schedule, with the warm-up.
  std::int64_t total_steps = 0;
  /// The rate from `total_steps` on.
  double end = 0;
};

/// The rate for a step, counted from 0. It rises in a straight line from 0 to the peak, and then
/// falls along half a cosine wave.
double warmup_cosine(std::int64_t step, const WarmupCosineOptions& options);

}  // namespace muricea::nn
#pragma GCC visibility pop
