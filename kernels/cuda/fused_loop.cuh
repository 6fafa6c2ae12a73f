// All the steps of a loop in one kernel. It is quick because a thread keeps the states of its
// points in registers, so that a step costs only its arithmetic and the rows that it reads and
// writes.
#pragma once

#include "flat_tile.cuh"

namespace mu {

/// The kernel's second parameter, which backends/cuda/codegen/loop_source.cc packs.
template <int Pitches>
struct LoopArguments {
  i64 most_steps;
  /// If it is not null, the number of steps, which is clamped to `most_steps`.
  const i64* count;
  /// The check that fails if a condition outlasts `most_steps`, or 0.
  u64 check_plus_one;
  /// The bytes from one row of a stack to the next, for each input and then each output.
  i64 pitches[Pitches];
};

/// Counts the steps, and says which row of the stacks each one has.
template <bool Backwards>
class Stepper {
 public:
  template <class Arguments>
  __device__ explicit Stepper(const Arguments& loop)
      : steps_(loop.count == nullptr ? loop.most_steps
                                     : min(max(read(loop.count), i64(0)), loop.most_steps)) {}

  __device__ bool more() const { return step_ < steps_; }
  __device__ void advance() { ++step_; }

  /// The row of the step `ahead` steps later. Where there is no such step, it is some valid row.
  __device__ i64 row(int ahead = 0) const {
    const i64 step = step_ + ahead;
    return max(Backwards ? steps_ - 1 - step : min(step, steps_ - 1), i64(0));
  }

 private:
  i64 steps_;
  i64 step_ = 0;
};

/// Whether the run has met a bad index. What is computed from one might never let a loop end.
__device__ inline bool has_failed(const IndexFault* fault) {
  return fault != nullptr && *static_cast<const volatile u64*>(&fault->check_plus_one) != 0;
}

template <class Access>
__device__ Access moved(Access access, i64 bytes) {
  access.data = static_cast<char*>(access.data) + bytes;
  return access;
}

/// Gives a state its next value. Either may have one value for all points.
template <class State, class Values>
__device__ void assign(State& state, const Values& values) {
#pragma unroll
  for (int i = 0; i < State::kSize; ++i) state.values[i] = values[i];
}

/// Stores a value that all points share.
template <class T, class Tile, class Access, class Values>
__device__ void store_once(const Tile& tile, const Access& access, const Values& values) {
  if (tile.position(0) == 0)
    write(static_cast<T*>(access.data) + access.offset, convert<T>(values[0]));
}

}  // namespace mu
