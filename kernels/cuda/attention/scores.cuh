// A thread's share of a tile of scores or results. Both engines hold them as tensor cores do: a
// warp has a *band* of 16 own rows, and a thread two neighbouring columns out of every eight, in
// two rows.
#pragma once

#include "attention/problem.cuh"
#include "base/access.cuh"

namespace mu::attention {

inline constexpr f32 kLog2e = 1.4426950408889634F;
inline constexpr f32 kLargest = 0x1.fffffep127F;
__device__ inline f32 hidden() { return __uint_as_float(0xff800000); }

/// Scores of +∞ become the largest float, so that they share the weight.
__device__ inline f32 at_most_largest(f32 x) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(kLargest));
  return x;
}

__device__ inline f32 two_to(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <int Columns>
using Sums = Fragment<f32, Columns / 2>;

/// Which of the thread's two rows value i is in, and its column.
__device__ constexpr int row_of(int i) { return i / 2 % 2; }
__device__ inline int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }
/// The number of one of those rows among the block's own.
__device__ inline int own_row_of(int band, int row) {
  return 16 * band + threadIdx.x % 32 / 4 + 8 * row;
}

/// Combines the values of the four threads that share a row.
template <class Combine>
__device__ f32 of_row(f32 x, Combine combine) {
  x = combine(x, __shfl_xor_sync(~0U, x, 1));
  return combine(x, __shfl_xor_sync(~0U, x, 2));
}
__device__ inline f32 highest_of_row(f32 x) {
  return of_row(x, [](f32 a, f32 b) { return fmaxf(a, b); });
}

/// A tile of scores as the left operand of a matmul. Its layout in registers is that of the sums,
/// so nothing moves between threads.
template <class T, int Columns>
struct Weights {
  static constexpr int kEach = 4 / sizeof(T);
  u32 words[Columns / 2 / kEach];

  __device__ void set(const Sums<Columns>& sums) {
#pragma unroll
    for (int i = 0; i < sums.kSize; i += kEach)
      words[i / kEach] =
          kEach == 1 ? __float_as_uint(sums[i]) : round_pair<T>(sums[i], sums[i + kEach - 1]);
  }
};

/// A thread's two own rows.
template <class C>
class Rows {
 public:
  __device__ Rows(const Piece<C>& piece, int band) : piece_(piece) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      rows_[i] = piece.row(own_row_of(band, i));
      spans_[i] = piece.span_of(rows_[i].position);
    }
  }

  __device__ const Row& operator[](int i) const { return rows_[i]; }

  /// Sets the values whose query does not see their key, in the tile that starts at `first`. Few
  /// tiles have any.
  __device__ void hide(Sums<C::kTileRows>& values, int first, f32 with) const {
    const bool is_whole = first >= spans_[1].begin && first + C::kTileRows <= spans_[0].end;
    if (__all_sync(~0U, is_whole)) return;
#pragma unroll
    for (int i = 0; i < values.kSize; ++i) values.values[i] = meets(i, first) ? values[i] : with;
  }

  /// Stores the rows of a result, each times its factor.
  template <int Size>
  __device__ void store(int operand, int width, const Fragment<f32, Size>& sums,
                        Fragment<f32, 2> factors) const {
    using T = typename C::Output;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      T* row = piece_.problem.results[operand].template row<T>(rows_[r].at, rows_[r].position);
      const int end = rows_[r].exists ? width : 0;
      const bool is_past_length = C::kOwnsKeys && rows_[r].position >= piece_.length;
#pragma unroll
      for (int i = 2 * r; i < Size; i += 8) {
        Fragment<f32, 4> four = {sums[i], sums[i + 1], sums[i + 4], sums[i + 5]};
#pragma unroll
        for (f32& value : four.values) value = is_past_length ? 0 : value * factors[r];
        store_sixteen(row + i / 4 * 8, end - i / 4 * 8, four);
      }
    }
  }

 private:
  __device__ bool meets(int i, int first) const {
    const int further = i / 4 * 8 + i % 2;
    first += column_of(0);
    return further >= spans_[row_of(i)].begin - first && further < spans_[row_of(i)].end - first;
  }

  // Four threads store 16 columns, of which `count` exist. With 16-bit elements, neighbours first
  // swap a pair, so that one instruction fills a whole sector.
  template <class T>
  __device__ static void store_sixteen(T* first, int count, Fragment<f32, 4> four) {
    const int column = column_of(0);
    if constexpr (!C::kAligned) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int at = column + i / 2 * 8 + i % 2;
        if (at < count) first[at] = convert<T>(four[i]);
      }
    } else if constexpr (sizeof(T) == 4) {
      if (column < count) write(first + column, Fragment<f32, 2>{four[0], four[1]});
      if (column + 8 < count) write(first + column + 8, Fragment<f32, 2>{four[2], four[3]});
    } else {
      const bool is_odd = threadIdx.x % 2 != 0;
      const u32 low = round_pair<T>(four[0], four[1]);
      const u32 high = round_pair<T>(four[2], four[3]);
      const u32 other = __shfl_xor_sync(~0U, is_odd ? low : high, 1);
      const int at = is_odd ? column + 6 : column;
      if (at < count)
        write(first + at, Fragment<u32, 2>{is_odd ? other : low, is_odd ? high : other});
    }
  }

  const Piece<C>& piece_;
  Row rows_[2];
  Span spans_[2];
};

}  // namespace mu::attention
