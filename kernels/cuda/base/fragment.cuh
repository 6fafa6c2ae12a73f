// A fragment holds, in registers, one step's values at all the points that a thread works on.
// Generated code only maps fragments to fragments. A tile class decides which points those are, so
// the same generated lines serve in every kernel template.
#pragma once

#include "base/complex_math.cuh"
#include "base/fast_divide.cuh"
#include "base/math.cuh"

namespace mu {

template <class T, int N>
struct Fragment {
  static constexpr int kSize = N;
  T values[N];

  /// The index wraps, so that a shorter fragment, such as a row's value or a constant, broadcasts
  /// against a longer one.
  __device__ T operator[](int i) const { return values[i % N]; }
};

__device__ constexpr int largest(int a, int b = 0, int c = 0) {
  return a > b && a > c ? a : b > c ? b : c;
}

/// Applies `function` at each point, and holds the results as `Result`. If the function returns a
/// FastResult and any point is not sure, all points are computed again exactly.
template <class Result, class Function, class... Operands>
__device__ auto map(Function function, const Operands&... operands) {
  Fragment<Result, largest(Operands::kSize...)> result;
  if constexpr (requires { function(operands[0]...).sure; }) {
    bool sure = true;
#pragma unroll
    for (int i = 0; i < result.kSize; ++i) {
      const auto fast = function(operands[i]...);
      result.values[i] = fast.value;
      sure &= fast.sure;
    }
    if (!sure) {
#pragma unroll
      for (int i = 0; i < result.kSize; ++i) result.values[i] = function(operands[i]...).exact();
    }
  } else {
#pragma unroll
    for (int i = 0; i < result.kSize; ++i) result.values[i] = function(operands[i]...);
  }
  return result;
}

/// Reads a constant from the bits of a `T` among the kernel's arguments.
template <class T>
__device__ Fragment<Computed<T>, 1> constant(const u64* words) {
  T value;
  memcpy(&value, words, sizeof(T));
  return {widen(value)};
}

}  // namespace mu
