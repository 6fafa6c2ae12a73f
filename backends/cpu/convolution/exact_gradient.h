// The gradient of a convolution's input has only the terms y[p] · w[k] whose p exists. The kernels
// are quicker for sliding over y with zeros around it, which adds nothing unless a weight is
// infinite or NaN. The NaNs that they then give are computed again here, term by term.
#pragma once

#include <cstddef>
#include <cstdint>

#include "muricea/backends/cpu/convolution/geometry.h"

namespace muricea::cpu {

class ExactInputGradient {
 public:
  /// The operands are the convolution's own. All arguments must outlive this object.
  ExactInputGradient(const Convolution& convolution, const std::byte* w, const std::byte* y)
      : convolution_(convolution), axes_(sliding_axes(convolution)), w_(w), y_(y) {}

  /// If `sum` is NaN, replaces it with the gradient at that position in a plane of x.
  void mend(std::byte* sum, std::int64_t image, std::int64_t channel, std::int64_t position) const;

 private:
  double at(std::int64_t image, std::int64_t channel, std::int64_t position) const;

  const Convolution& convolution_;
  SlidingAxes axes_;
  const std::byte* w_;
  const std::byte* y_;
};

}  // namespace muricea::cpu
