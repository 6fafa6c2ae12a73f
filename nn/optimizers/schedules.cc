#include "muricea/nn/optimizers/schedules.h"

#include <cmath>
#include <numbers>
#include <string_view>

#include "muricea/nn/support.h"

namespace muricea::nn {

double warmup_cosine(std::int64_t step, const WarmupCosineOptions& options) {
  constexpr std::string_view kCaller = "warmup_cosine";
  const DefaultFloatMode mode;
  const double peak = not_negative(kCaller, "the peak", options.peak);
  const double end = not_negative(kCaller, "the end", options.end);
  const std::int64_t warmup = options.warmup_steps;
  const std::int64_t total = options.total_steps;
  if (total < 1 || warmup < 0 || warmup > total) {
    fail<Error>(
        "{}: total_steps is {} and warmup_steps {}; the total has to be positive, and to include "
        "the warm-up",
        kCaller, total, warmup);
  }
  if (step < 0) fail<Error>("{}: the step {} is negative", kCaller, step);

  if (step >= total) return end;
  if (step < warmup) return peak * static_cast<double>(step) / static_cast<double>(warmup);
  const double done = static_cast<double>(step - warmup) / static_cast<double>(total - warmup);
  return std::lerp(end, peak, (1 + std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace muricea::nn
