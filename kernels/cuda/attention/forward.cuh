// Attention's forward pass. It is fast because the scores never leave the registers: each row keeps
// the largest score so far and a running total, and its sums shrink whenever that peak rises.
#pragma once

#include "attention/partial_results.cuh"

namespace mu::attention {

/// The state of a softmax along each of a thread's two rows, which four threads share.
class RunningSoftmax {
 public:
  /// A score times `scale` is the exponent.
  __device__ explicit RunningSoftmax(f32 scale) : scale_(scale) {}

  /// Turns scores into weights, and returns the factor for what was summed with earlier weights.
  template <int Size>
  __device__ Fragment<f32, 2> weigh(Fragment<f32, Size>& scores) {
    Fragment<f32, 2> peaks = peaks_;
#pragma unroll
    for (int i = 0; i < Size; ++i) peaks.values[row_of(i)] = fmaxf(peaks[row_of(i)], scores[i]);
    peaks =
        map<f32>([](f32 x) { return of_row(x, [](f32 a, f32 b) { return fmaxf(a, b); }); }, peaks);
    if (fmaxf(peaks[0], peaks[1]) > kLargest) {
      scores = map<f32>(at_most_largest, scores);
      peaks = map<f32>(at_most_largest, peaks);
    }

    // The peak is subtracted before the scale is applied, or its own exponent would not be 0.
    const f32 rate = scale_ * kLog2e;
    const auto bases = map<f32>(base_of, peaks);
    const auto factors =
        map<f32>([&](f32 old, f32 base) { return two_to((old - base) * rate); }, peaks_, bases);
    Fragment<f32, 2> totals = {};
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      scores.values[i] = two_to((scores[i] - bases[row_of(i)]) * rate);
      totals.values[row_of(i)] = i < 4 && i % 2 == 0 ? scores[i] : totals[row_of(i)] + scores[i];
    }
    peaks_ = peaks;
    totals_ = map<f32>([](f32 a, f32 b, f32 c) { return fmaf(a, b, c); }, totals_, factors, totals);
    return factors;
  }

  /// The peak is -∞ and the total 0 for a row that has seen nothing.
  __device__ f32 peak(int row) const { return peaks_[row] * scale_; }
  __device__ f32 total(int row) const {
    return of_row(totals_[row], [](f32 a, f32 b) { return a + b; });
  }

 private:
  template <class Combine>
  __device__ static f32 of_row(f32 x, Combine combine) {
    x = combine(x, __shfl_xor_sync(~0U, x, 1));
    return combine(x, __shfl_xor_sync(~0U, x, 2));
  }

  f32 scale_;
  Fragment<f32, 2> peaks_ = {hidden(), hidden()};
  Fragment<f32, 2> totals_ = {};
};

template <class Engine, class Change>
class Forward {
  using C = typename Engine::Config;
  static constexpr bool kChanges = !kSame<Change, NoChange>;

 public:
  __device__ Forward(Engine& engine, const Piece<C>& piece, const Change& change)
      : engine_(engine),
        piece_(piece),
        change_(change),
        rows_(piece, engine.warp()),
        softmax_(kChanges ? 1 : piece.problem.scale) {}

  __device__ void sweep() {
    engine_.await_own(piece_);
    engine_.await_step(piece_, step_);
    engine_.template start_scores<0>(scores_);
    engine_.template await_sums<0>(scores_);
    weigh();
    end_step();

    while (step_.tile < piece_.tiles) {
      engine_.await_step(piece_, step_);
      engine_.template start_scores<0>(scores_);
      engine_.template start_weighted_sum<1>(sums_, weights_);
      engine_.template await_sums<1>(scores_);
      const Fragment<f32, 2> factors = weigh();
      engine_.finish_first(scores_);
      engine_.template await_sums<0>(sums_);
      end_step();
#pragma unroll
      for (int i = 0; i < sums_.kSize; ++i) sums_.values[i] *= factors[row_of(i)];
    }
    engine_.release_own();

    engine_.await_step(piece_, step_);
    engine_.template start_weighted_sum<1>(sums_, weights_);
    engine_.template await_sums<0>(sums_);
    engine_.release_step();
  }

  __device__ void store() const {
    const Problem& problem = piece_.problem;
    Fragment<f32, 2> factors;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const Row& row = rows_[r];
      factors.values[r] =
          conclude(problem, problem.number_of(row.at, row.position),
                   row.exists && threadIdx.x % 4 == 0, softmax_.peak(r), softmax_.total(r));
    }
    rows_.store(0, problem.widths[1], sums_, factors);
  }

  /// `place` gives a row's partial result, from the row and its number in the tile.
  template <class Place>
  __device__ void store_partial(const Place& place) const {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const f32 total = softmax_.total(r);
      if (!rows_[r].exists) continue;
      f32* part = place(rows_[r], own_row_of(engine_.warp(), r));
      if (threadIdx.x % 4 < 2)
        part[threadIdx.x % 4] = threadIdx.x % 4 == 0 ? softmax_.peak(r) : total;
#pragma unroll
      for (int i = 0; i < sums_.kSize; ++i) {
        if (row_of(i) == r && column_of(i) < piece_.problem.widths[1])
          part[2 + column_of(i)] = sums_[i];
      }
    }
  }

 private:
  __device__ void end_step() {
    engine_.release_step();
    piece_.advance(step_);
    weights_.set(scores_);
  }

  __device__ Fragment<f32, 2> weigh() {
    if constexpr (kChanges) {
#pragma unroll
      for (int i = 0; i < scores_.kSize; i += 4) {
        const Changed changed = rows_.change(change_, scores_, i, step_);
#pragma unroll
        for (int k = 0; k < 4; ++k) scores_.values[i + k] = changed.scores[k];
      }
    }
    rows_.hide(scores_, piece_.first_of_warp(step_), hidden());
    return softmax_.weigh(scores_);
  }

  Engine& engine_;
  const Piece<C>& piece_;
  const Change& change_;
  Rows<C> rows_;
  RunningSoftmax softmax_;
  typename Piece<C>::Step step_;
  Sums<C::kTileRows> scores_;
  Weights<typename C::Element, C::kTileRows> weights_;
  Sums<Engine::columns(1)> sums_ = {};
};

/// Asks for a block's first keys and values to be brought into the L2 cache.
template <class C>
__device__ void prefetch_streamed(const Piece<C>& piece) {
  using T = typename C::Element;
  constexpr int kMostSteps = 2;
  constexpr int kLine = 128 / sizeof(T);
  const int rows =
      min(min(piece.tiles, kMostSteps) * C::kStepRows, piece.length - piece.first_streamed);
  for (int i = threadIdx.x; i < rows; i += blockDim.x) {
#pragma unroll
    for (int operand = 0; operand < 2; ++operand) {
      const T* row = piece.problem.streamed[operand].template row<T>(piece.streamed_head({}),
                                                                     piece.first_streamed + i);
      for (int column = 0; column < piece.problem.widths[operand]; column += kLine)
        prefetch_into_l2(row + column);
    }
  }
}

/// With slices, a block may start long before its operands are ready (dependent_launch.cuh). They
/// are mostly a cache that does not change, so it prefetches them meanwhile.
template <class Engine, Merge M, class Change>
__device__ void forward(const Problem& problem, const Change& change) {
  using C = typename Engine::Config;
  if constexpr (C::kSlices == 1) await_earlier_kernels();
  Engine::run(problem, [&](Engine& engine, Piece<C> piece) {
    if constexpr (C::kSlices > 1) {
      prefetch_streamed(piece);
      await_earlier_kernels();
      piece.find_tiles();
    }
    Forward<Engine, Change> pass(engine, piece, change);
    if (piece.tiles > 0) pass.sweep();
    if constexpr (C::kSlices > 1) {
      __syncthreads();  // other warps may still be reading their tiles
      pass.store_partial(
          [](const Row&, int row) { return SlicedResults<C>::place(C::slice(), row); });
      __syncthreads();
      SlicedResults<C>(piece).template merge<M>();
    } else if constexpr (M == Merge::in_memory) {
      pass.store_partial(
          [&](const Row& row, int) { return place_in_memory(problem, row, blockIdx.y); });
    } else {
      pass.store();
    }
  });
}

}  // namespace mu::attention
