#include "muricea/backends/cpu/convolution/phases.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "muricea/core/layout.h"

namespace muricea::cpu {
namespace {

// The phase, continued along one more axis with the elements at `first` + i · stride.
Phase continued(Phase phase, int number, const SlidingAxis& axis, std::int64_t first) {
  // Tap k meets those elements from place i + (first + before - k · dilation) / stride.
  const auto distance = [&](std::int64_t k) { return first + axis.before - k * axis.dilation; };
  std::vector<std::int64_t> own;
  for (std::int64_t k = axis.taps - 1; k >= 0; --k) {
    if (distance(k) % axis.stride == 0) own.push_back(k);
  }
  phase.first[number] = first;
  phase.axes[number] = {.length = axis.places,
                        .places = ceil_divide(axis.length - first, axis.stride),
                        .taps = std::ssize(own),
                        .dilation = axis.dilation / std::gcd(axis.dilation, axis.stride),
                        .before = own.empty() ? 0 : -distance(own[0]) / axis.stride};
  for (const std::int64_t earlier : std::exchange(phase.taps, {})) {
    for (const std::int64_t k : own) phase.taps.push_back(earlier * axis.taps + k);
  }
  return phase;
}

}  // namespace

std::vector<Phase> phases_of(const SlidingAxes& axes) {
  std::vector<Phase> phases(1);
  for (int i = 0; i < 3; ++i) {
    for (const Phase& phase : std::exchange(phases, {})) {
      for (std::int64_t first = 0; first < std::min(axes[i].stride, axes[i].length); ++first) {
        Phase next = continued(phase, i, axes[i], first);
        if (!next.taps.empty()) phases.push_back(std::move(next));
      }
    }
  }
  return phases;
}

}  // namespace muricea::cpu
