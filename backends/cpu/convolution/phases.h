// The gradient of a convolution's input, as convolutions of the output's gradient.
//
// With a stride s, the elements of x whose positions have the same remainder by s meet the same few
// taps. Each such *phase* is a convolution of y with those taps flipped, and with a stride of 1. So
// no product is wasted on zeros between the elements of y.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "muricea/kernels/cpu/convolution/loops.h"

namespace muricea::cpu {

struct Phase {
  /// They slide over y, and have a place for each of the phase's elements of x.
  SlidingAxes axes;
  /// The coordinates in x of its first element.
  std::array<std::int64_t, 3> first = {};
  /// For each of its taps, the position in the original kernel.
  std::vector<std::int64_t> taps = {0};
};

/// The phases that have both elements and taps. Any other element's gradient is 0.
std::vector<Phase> phases_of(const SlidingAxes& axes);

}  // namespace muricea::cpu
