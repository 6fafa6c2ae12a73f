// The weights of a backward pass can be of any size, and f16 holds only a narrow range. So each own
// row keeps a power of two that its weights, and therefore its sums, are multiplied by. Like the
// peak of a running softmax, it follows the largest weights so far.
#pragma once

#include "attention/scores.cuh"

namespace mu::attention {

/// The other dtypes have the range of f32, and need no scale.
template <class T>
struct RunningScale {
  template <int Columns, class Totals>
  __device__ void narrow(Weights<T, Columns>& weights, const Sums<Columns>& values, Totals&) {
    weights.set(values);
  }
  __device__ Fragment<f32, 2> inverses() const { return {1, 1}; }
};

template <>
class RunningScale<f16> {
 public:
  /// Scales the values and rounds them. If a row's scale has to fall for that, so do its sums.
  template <int Columns, class Totals>
  __device__ void narrow(Weights<f16, Columns>& weights, Sums<Columns> values, Totals& sums) {
    // A sum of magnitudes bounds the largest well enough, and takes half the time to find.
    Fragment<f32, 2> bounds = {};
#pragma unroll
    for (int i = 0; i < values.kSize; ++i) {
      const f32 size = fabsf(values[i]);
      bounds.values[row_of(i)] = i < 4 && i % 2 == 0 ? size : bounds[row_of(i)] + size;
    }
    if (__any_sync(~0U, fmaxf(bounds[0] * scales_[0], bounds[1] * scales_[1]) > kLimit)) {
      const auto lower = map<f32>(fitted, scales_, map<f32>(highest_of_row, bounds));
      const auto ratios = map<f32>([](f32 a, f32 b) { return a * b; }, lower, inverses());
#pragma unroll
      for (int i = 0; i < sums.kSize; ++i) sums.values[i] *= ratios[row_of(i)];
      scales_ = lower;
    }
#pragma unroll
    for (int i = 0; i < values.kSize; ++i) values.values[i] *= scales_[row_of(i)];
    weights.set(values);
  }

  __device__ Fragment<f32, 2> inverses() const { return map<f32>(inverse_of, scales_); }

 private:
  static constexpr f32 kLimit = 0x1p15F;
  /// A new scale leaves room for weights this many times larger, so that it seldom changes again.
  static constexpr f32 kRoom = 16;

  __device__ static f32 inverse_of(f32 power) {
    return __uint_as_float((254 << 23) - __float_as_uint(power));
  }
  __device__ static f32 fitted(f32 scale, f32 bound) {
    const f32 power = __uint_as_float(__float_as_uint(fminf(bound, 0x1p126F)) & 0x7f800000);
    return bound * scale > kLimit ? inverse_of(power) * (kLimit / kRoom / 2) : scale;
  }

  Fragment<f32, 2> scales_ = {0x1p126F, 0x1p126F};
};

}  // namespace mu::attention
