// Applies the user's change to the scores. backends/cuda/attention/change_source.h prints it as a
// type with these members:
//
//   Index             the type of the indices of its loads
//   kHasSlope         whether it also gives the derivatives of the changed scores
//   for_rows(points)  does the work that is the same for all tiles of a thread's own rows, and
//                     returns a function from the `Points` and the sums of four scores to `Changed`
#pragma once

#include "attention/scores.cuh"

namespace mu::attention {

struct Changed {
  Fragment<f32, 4> scores;
  Fragment<f32, 4> slopes;
  /// A forward pass may leave a positive factor of the scores to its softmax, where it costs
  /// nothing.
  f32 scale = 1;

  template <class Scores, class Slopes = Fragment<f32, 1>>
  __device__ explicit Changed(const Scores& s, const Slopes& d = {1})
      : scores{s[0], s[1], s[2], s[3]}, slopes{d[0], d[1], d[2], d[3]} {}

  __device__ Changed times(Fragment<f32, 1> factor) && {
    scale = factor[0];
    return *this;
  }
};

/// With this the scale, which is then positive, is applied only in the exponent.
struct NoChange {
  using Index = i32;
  static constexpr bool kHasSlope = false;

  template <class Points>
  __device__ NoChange for_rows(const Points&) const {
    return {};
  }
};

/// The hardware's approximations. `tanh` is the least accurate, and a cap magnifies its error, so
/// bench/attention_errors.py has a case with scores as large as their cap.
namespace quick {

__device__ inline f32 reciprocal(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline f32 sqrt(f32 x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline f32 tanh(f32 x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ inline f32 log(f32 x) { return __logf(x); }
__device__ inline f32 exp(f32 x) { return two_to(x * kLog2e); }
__device__ inline f32 sigmoid(f32 x) { return reciprocal(1 + exp(-x)); }
__device__ inline f32 divide(f32 a, f32 b) { return __fdividef(a, b); }

}  // namespace quick

/// How far a map moves from one column of a tile to the next.
enum class Stride { none, one, any };

/// Two neighbouring columns of a thread's two rows. If a map is the same
/// in both rows, only the first counts, and its fragment broadcasts.
template <class C, class IndexType, bool ByRow = true, Stride S = Stride::any>
struct Points {
  using Index = IndexType;
  static constexpr int kWidth = 1;
  static constexpr int kPacks = ByRow ? 4 : S != Stride::none ? 2 : 1;

  template <bool OtherByRow, Stride Other>
  __device__ Points<C, Index, OtherByRow, Other> varying() const {
    return {problem, rows, member, first, further};
  }
  /// The same rows, with the thread's first column in the tile in place of both columns.
  __device__ Points first_column() const { return {problem, rows, member, first, {0, 0}}; }
  __device__ Fragment<f32, 2> distances() const { return {f32(further[0]), f32(further[1])}; }
  __device__ Fragment<f32, 1> scale() const { return {problem.scale}; }

  __device__ Index index(const Access<5>& access, int u, int) const {
    return start(access, u) + further[u] * step(access);
  }

  /// A column past the end gives 0.
  template <class T>
  __device__ auto load(const Access<5>& access) const {
    const int columns = (C::kOwnsKeys ? problem.queries : problem.keys) - first;
    Fragment<Computed<T>, kPacks> values = {};
#pragma unroll
    for (int u = 0; u < kPacks; ++u) {
      const T* row = static_cast<const T*>(access.data) + start(access, u);
      // Otherwise the compiler finds the row's address again behind the test of each column.
      asm("" : "+l"(row));
      if (S == Stride::none || further[u] < columns)
        values.values[u] = widen(read(row + further[u] * step(access)));
    }
    return values;
  }

  __device__ static Index step(const Access<5>& access) {
    return S == Stride::any ? Index(access.strides[C::kOwnsKeys ? 3 : 4]) : S == Stride::one;
  }
  __device__ Index start(const Access<5>& access, int u) const {
    const auto along = [&](int axis, int at) { return Index(at) * Index(access.strides[axis]); };
    const Row& row = rows[row_of(u)];
    return Index(access.offset) + along(0, row.at.item) + along(1, row.at.head) +
           along(2, C::kOwnsKeys ? member : row.at.member) +
           (ByRow ? along(C::kOwnsKeys ? 4 : 3, row.position) : 0) + first * step(access);
  }

  const Problem& problem;
  const Rows<C>& rows;
  int member;
  /// The position of the thread's first column in the tile.
  int first;
  /// How far the two columns are beyond that. These are constants once the loops are unrolled.
  Fragment<int, 2> further;
};

/// The change for a thread's two rows.
template <class C, class Change>
class RowsChange {
  using Tile = Points<C, typename Change::Index>;

 public:
  __device__ RowsChange(const Piece<C>& piece, const Rows<C>& rows, const Change& change)
      : piece_(piece), apply_(change.for_rows(Tile{piece.problem, rows, 0, 0, {}})) {}

  /// Scales and changes the four scores from i on.
  __device__ Changed operator()(const Rows<C>& rows, const Sums<C::kTileRows>& sums, int i,
                                typename Piece<C>::Step step) const {
    const int first = piece_.first_of_warp(step) + column_of(0);
    return apply_(Tile{piece_.problem, rows, step.member, first, {2 * i, 2 * i + 1}},
                  Fragment<f32, 4>{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
  }

 private:
  template <class T>
  __device__ static const T& some();

  const Piece<C>& piece_;
  decltype(some<Change>().for_rows(some<Tile>())) apply_;
};

}  // namespace mu::attention
