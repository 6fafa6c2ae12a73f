// The parameter of every convolution kernel. backends/cuda/convolution/problem.cc packs it, and
// must agree with the layouts here. ops/convolution/channels_last.h says how the tensors lie.
//
// The kernels take a generated struct C, which holds all that is compiled in.
#pragma once

#include "matmul/common.cuh"

namespace mu::convolution {

enum class Pass { output, input_gradient, weight_gradient };

__device__ inline i32 quotient(i32 n, const Axis& axis) {
  return Space<i32, 1, 1>::divide(n, axis);
}

/// Returns n % size, and leaves n / size in n.
__device__ inline i32 split_off(i32& n, const Axis& axis) {
  const i32 whole = n;
  n = quotient(whole, axis);
  return whole - n * i32(axis.size);
}

struct SpatialAxis {
  /// The sizes of x, y and w.
  i64 length;
  i64 places;
  i64 taps;
  i64 dilation;
  i64 before;
  Axis stride;
  /// How many windows the work has along this axis, in one phase. Along the last axis, a depthwise
  /// kernel counts strips of them.
  Axis windows;
  /// From one tap of a phase to the next: in the weight, and in the source.
  i64 weight_step;
  i64 source_step;
  /// The least coordinate in the source that a first window reads, in any phase.
  i64 lowest;
};

/// With a stride, a position of the input's gradient meets only some of the taps. Which ones
/// depends on its remainder by the stride, which is its *phase*. The other passes have one phase.
struct Phase {
  Axis taps;
  i32 first_tap;
  /// Where that tap of the first window lies in the source.
  i32 origin;
};

template <class C>
struct Problem {
  static constexpr bool kGivesX = C::kPass == Pass::input_gradient;
  static constexpr bool kGivesW = C::kPass == Pass::weight_gradient;

  /// The tensor that the windows slide over: y for the input's gradient, and otherwise x.
  const typename C::Element* source;
  /// The other operand: y for the weight's gradient, and otherwise w.
  const typename C::Element* other;
  /// Where parts that are not a cluster leave their sums, one whole result after another.
  f32* partial_sums;
  i64 results;
  /// These count the channels of one group. An operand has the padded number.
  i64 inputs;
  i64 outputs;
  Axis padded_inputs;
  Axis padded_outputs;
  /// Those of one of the user's groups, of which a group may be several merged.
  Axis own_inputs;
  Axis own_outputs;
  Axis groups;
  /// The windows of all items, in one phase.
  i64 windows;
  /// The sums are cut into parts of so many steps.
  Axis parts;
  i64 part_steps;
  /// The tiles side by side in one group, or the packs of channels of a depthwise kernel.
  Axis across;
  SpatialAxis axes[C::kRank];
  /// Those of each axis in turn.
  Phase phases[C::kPhaseEntries];

  __device__ i32 source_length(int axis) const {
    return kGivesX ? axes[axis].places : axes[axis].length;
  }
  __device__ const Axis& source_channels() const {
    return kGivesX ? padded_outputs : padded_inputs;
  }
  __device__ i32 source_pitch() const { return i32(groups.size) * i32(source_channels().size); }
  __device__ i32 other_pitch() const { return i32(groups.size) * i32(padded_outputs.size); }
  /// The results of one group that lie side by side.
  __device__ i32 columns() const { return kGivesX ? inputs : outputs; }
};

/// The whole parameter of a kernel that finishes its results.
template <class C, class Epilogue>
struct Finishing {
  Problem<C> problem;
  Epilogue epilogue;
};

}  // namespace mu::convolution
