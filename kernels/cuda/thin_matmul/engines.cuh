// The arithmetic of a thin matmul. A warp takes a *chunk* of weights at a time: four runs of each
// of eight lines, with one run in each lane. An engine holds the warp's sums for one tile of
// columns:
//
//   kHasColumns                 whether the lines are columns, so that a run lies along k
//   kColumns                    the columns of a tile
//   add(weights, left, chunk)   adds the products of a chunk, given the lane's run of weights
//   store(sums, m)              writes the sums of the first m rows, as [m, kColumns]
#pragma once

#include "matmul/ampere.cuh"
#include "thin_matmul/left.cuh"
#include "thin_matmul/weights.cuh"

namespace mu::thin {

inline constexpr int kLinesAtOnce = 8;

/// A lane's place in a chunk.
__device__ inline u32 lanes_line() { return threadIdx.x % 32 / kRunsAtOnce; }
__device__ inline u32 lanes_run() { return threadIdx.x % kRunsAtOnce; }

/// Multiplies 16-bit floats with `mma.sync`, for which eight rows cost as much as one. A chunk's
/// lanes are already those of the instruction's right operand. Its order along k is another, but
/// any order serves that both operands share.
template <class T, int Rows, int Run>
class TensorEngine {
 public:
  static constexpr bool kHasColumns = true;
  static constexpr int kColumns = kLinesAtOnce;

  template <class Left>
  __device__ void add(const Halves<T, Run>& weights, const Left& left, u32 chunk) {
    const u32 run = chunk * kRunsAtOnce + lanes_run();
#pragma unroll
    for (int i = 0; i < Run / 8; ++i) {
#pragma unroll
      for (int row = 0; row < Rows; row += 8)
        multiply(sums_[row / 8], left.pack(row + lanes_line(), run, i), weights.words + 4 * i);
    }
  }

  __device__ void store(f32* sums, u32 m) const {
#pragma unroll
    for (int i = 0; i < Rows / 4; ++i) {
      const u32 row = i / 2 * 8 + lanes_line();
      if (row < m)
        sums[row * kColumns + 2 * lanes_run() + i % 2] =
            sums_[i / 2].even[i % 2] + sums_[i / 2].odd[2 + i % 2];
    }
  }

 private:
  struct Sums {
    f32 even[4];
    f32 odd[4];
  };

  // The instruction takes a pack's even words for eight rows, and its odd words for eight others.
  // Here both are of the same rows, which saves moving the words to other registers. So one
  // instruction multiplies each by its own weights, and the other half of its sums is not used.
  __device__ static void multiply(Sums& sums, uint4 pack, const u32* weights) {
    ampere::multiply<T>(sums.even, bit_cast<ampere::Four>(pack), weights[0], weights[2]);
    ampere::multiply<T>(sums.odd, bit_cast<ampere::Four>(pack), weights[1], weights[3]);
  }

  /// For each eight rows.
  Sums sums_[Rows / 8] = {};
};

/// Adds up a value over the lanes that are `First`, 2 · `First`, … up to `Last` apart.
template <int First, int Last>
__device__ f32 across_lanes(f32 x) {
#pragma unroll
  for (int distance = First; distance <= Last; distance *= 2)
    x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

/// Multiplies in f32, with a dot product for each row and column.
template <class T, int Rows, int Run>
class ColumnEngine {
 public:
  static constexpr bool kHasColumns = true;
  static constexpr int kColumns = kLinesAtOnce;

  template <class Left>
  __device__ void add(const Fragment<f32, Run>& weights, const Left& left, u32 chunk) {
    using Pack = Fragment<T, 16 / sizeof(T)>;
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      // Summing each run by itself keeps the chain of roundings short.
      f32 sum = 0;
#pragma unroll
      for (int i = 0; i < Run; i += Pack::kSize) {
        const auto pack =
            bit_cast<Pack>(left.pack(row, chunk * kRunsAtOnce + lanes_run(), i / Pack::kSize));
#pragma unroll
        for (int v = 0; v < Pack::kSize; ++v) sum = fma(widen(pack[v]), weights[i + v], sum);
      }
      sums_[row] += sum;
    }
  }

  __device__ void store(f32* sums, u32 m) const {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const f32 sum = across_lanes<1, kRunsAtOnce / 2>(sums_[row]);
      if (row < m && lanes_run() == 0) sums[row * kColumns + lanes_line()] = sum;
    }
  }

 private:
  f32 sums_[Rows] = {};
};

/// Multiplies in f32, for weights whose lines are rows. A lane has a sum for each column of its
/// run.
template <class T, int Rows, int Run>
class RowEngine {
 public:
  static constexpr bool kHasColumns = false;
  static constexpr int kColumns = kRunsAtOnce * Run;

  template <class Left>
  __device__ void add(const Fragment<f32, Run>& weights, const Left& left, u32 chunk) {
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      const f32 factor = left.element(row, chunk * kLinesAtOnce + lanes_line());
#pragma unroll
      for (int v = 0; v < Run; ++v) sums_[row][v] = fma(factor, weights[v], sums_[row][v]);
    }
  }

  __device__ void store(f32* sums, u32 m) const {
#pragma unroll
    for (int i = 0; i < Rows * Run; ++i) {
      const f32 sum = across_lanes<kRunsAtOnce, 16>(sums_[i / Run][i % Run]);
      if (i / Run < m && lanes_line() == 0)
        sums[i / Run * kColumns + lanes_run() * Run + i % Run] = sum;
    }
  }

 private:
  f32 sums_[Rows][Run] = {};
};

}  // namespace mu::thin
