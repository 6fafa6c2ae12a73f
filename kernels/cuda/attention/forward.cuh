// Attention's forward pass. It is fast because the scores never leave the registers: each row keeps
// the largest score so far and a running total, and its sums shrink whenever that peak rises.
#pragma once

#include "attention/change.cuh"
#include "attention/partial_results.cuh"

namespace mu::attention {

/// The state of a softmax along each of a thread's two rows, which four threads share.
template <class T>
class RunningSoftmax {
 public:
  /// Turns values into weights, and returns the factor for what was summed with earlier weights.
  /// A score is `scale` · value. The scale is positive, and the same in every call.
  template <int Size>
  __device__ Fragment<f32, 2> weigh(Fragment<f32, Size>& values, f32 scale) {
    Fragment<f32, 2> peaks;
#pragma unroll
    for (int i = 0; i < Size; ++i)
      peaks.values[row_of(i)] =
          i < 4 && i % 2 == 0 ? values[i] : fmaxf(peaks[row_of(i)], values[i]);
    peaks = map<f32>(
        [](f32 old, f32 peak) { return at_most_largest(fmaxf(old, highest_of_row(peak))); }, peaks_,
        peaks);
    const auto bases = map<f32>(base_of, peaks);
    auto offsets = map<f32>([](f32 base) { return -base; }, bases);

    // One multiply-add gives an exponent, but the rounding of a large offset would show in it. Such
    // an offset is added first, and so is any for f32, whose peak needs a weight of exactly 1.
    const f32 rate = scale * kLog2e;
    const auto is_large = [rate](f32 x) { return sizeof(T) == 4 || fabsf(x * rate) > 0x1p10F; };
    if (is_large(offsets[0]) || is_large(offsets[1])) {
      const auto early = map<f32>([&](f32 x) { return is_large(x) ? x : 0; }, offsets);
#pragma unroll
      for (int i = 0; i < Size; ++i)
        values.values[i] = at_most_largest(values[i]) + early[row_of(i)];
      offsets = map<f32>([&](f32 x) { return is_large(x) ? 0 : x; }, offsets);
    }
    Fragment<f32, 2> totals = {};
#pragma unroll
    for (int i = 0; i < Size; ++i) {
      values.values[i] = two_to(fmaf(values[i], rate, offsets[row_of(i)] * rate));
      totals.values[row_of(i)] = i < 4 && i % 2 == 0 ? values[i] : totals[row_of(i)] + values[i];
    }
    const auto factors =
        map<f32>([&](f32 old, f32 base) { return two_to((old - base) * rate); }, peaks_, bases);
    scale_ = scale;
    peaks_ = peaks;
    totals_ = map<f32>([](f32 a, f32 b, f32 c) { return fmaf(a, b, c); }, totals_, factors, totals);
    return factors;
  }

  /// The peak is -∞ and the total 0 for a row that has seen nothing.
  __device__ f32 peak(int row) const {
    return peaks_[row] == kLargest ? kLargest : at_most_largest(peaks_[row] * scale_);
  }
  __device__ f32 total(int row) const {
    return of_row(totals_[row], [](f32 a, f32 b) { return a + b; });
  }

 private:
  f32 scale_ = 1;
  Fragment<f32, 2> peaks_ = {hidden(), hidden()};
  Fragment<f32, 2> totals_ = {};
};

/// A thread's two rows in one band, with their softmax.
template <class C, class Change>
class Band {
 public:
  __device__ Band(const Piece<C>& piece, const Change& change, int number)
      : piece_(piece), number_(number), rows_(piece, number), change_(piece, rows_, change) {}

  /// As `RunningSoftmax::weigh`, for the sums of a step's matmul.
  __device__ Fragment<f32, 2> weigh(Sums<C::kTileRows>& scores, typename Piece<C>::Step step) {
    f32 scale = piece_.problem.scale;
    if constexpr (!kSame<Change, NoChange>) {
#pragma unroll
      for (int i = 0; i < scores.kSize; i += 4) {
        const Changed changed = change_(rows_, scores, i, step);
#pragma unroll
        for (int k = 0; k < 4; ++k) scores.values[i + k] = changed.scores[k];
        scale = changed.scale;
      }
    }
    rows_.hide(scores, piece_.first_of_warp(step), hidden());
    return softmax_.weigh(scores, scale);
  }

  template <int Size>
  __device__ void store(const Fragment<f32, Size>& sums) const {
    const Problem& problem = piece_.problem;
    Fragment<f32, 2> factors;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const Row& row = rows_[r];
      factors.values[r] =
          conclude(problem, problem.number_of(row.at, row.position),
                   row.exists && threadIdx.x % 4 == 0, softmax_.peak(r), softmax_.total(r));
    }
    rows_.store(0, problem.widths[1], sums, factors);
  }

  template <int Size, class Place>
  __device__ void store_partial(const Fragment<f32, Size>& sums, const Place& place) const {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const f32 total = softmax_.total(r);
      if (!rows_[r].exists) continue;
      f32* part = place(rows_[r], own_row_of(number_, r));
      if (threadIdx.x % 4 < 2)
        part[threadIdx.x % 4] = threadIdx.x % 4 == 0 ? softmax_.peak(r) : total;
#pragma unroll
      for (int i = 0; i < Size; ++i) {
        if (row_of(i) == r && column_of(i) < piece_.problem.widths[1])
          part[2 + column_of(i)] = sums[i];
      }
    }
  }

 private:
  const Piece<C>& piece_;
  int number_;
  Rows<C> rows_;
  RowsChange<C, Change> change_;
  RunningSoftmax<typename C::Element> softmax_;
};

template <class Engine, class Change>
class Forward {
  using C = typename Engine::Config;
  static constexpr int kBands = C::kBands;
  using Bands = Fragment<Band<C, Change>, kBands>;

 public:
  __device__ Forward(Engine& engine, const Piece<C>& piece, const Change& change)
      : engine_(engine), piece_(piece), bands_(bands_of(piece, change, engine.warp())) {}

  __device__ void sweep() {
    engine_.await_own(piece_);
    engine_.await_step(piece_, step_);
    engine_.template start_scores<0>(scores_);
    engine_.template await_sums<0>(scores_[0]);
    weigh();
    end_step();

    while (step_.tile < piece_.tiles) {
      engine_.await_step(piece_, step_);
      // Two bands have no registers for the last step's weights beside this step's scores.
      if constexpr (kBands > 1) start_adding_values();
      engine_.await_turn();
      engine_.template start_scores<0>(scores_);
      if constexpr (kBands == 1) start_adding_values();
      engine_.pass_turn();
      engine_.template await_sums<1>(scores_[0]);
      weigh();
      engine_.finish_first(scores_[0]);
      engine_.template await_sums<0>(sums_[0]);
      end_step();
      if constexpr (Engine::kIsAsynchronous) rescale();
    }
    engine_.release_own();

    engine_.await_step(piece_, step_);
    start_adding_values();
    engine_.template await_sums<0>(sums_[0]);
    engine_.release_step();
  }

  __device__ void store() const {
#pragma unroll
    for (int b = 0; b < kBands; ++b) bands_.values[b].store(sums_[b]);
  }

  /// `place` gives a row's partial result, from the row and its number in the tile.
  template <class Place>
  __device__ void store_partial(const Place& place) const {
#pragma unroll
    for (int b = 0; b < kBands; ++b) bands_.values[b].store_partial(sums_[b], place);
  }

 private:
  __device__ static Bands bands_of(const Piece<C>& piece, const Change& change, int warp) {
    const auto band = [&](int b) { return Band<C, Change>(piece, change, warp * kBands + b); };
    if constexpr (kBands == 1) {
      return {band(0)};
    } else {
      return {band(0), band(1)};
    }
  }

  __device__ void weigh() {
#pragma unroll
    for (int b = 0; b < kBands; ++b) factors_[b] = bands_.values[b].weigh(scores_[b], step_);
  }

  __device__ void rescale() {
#pragma unroll
    for (int b = 0; b < kBands; ++b) {
#pragma unroll
      for (int i = 0; i < sums_[b].kSize; ++i) sums_[b].values[i] *= factors_[b][row_of(i)];
    }
  }

  // With synchronous matmuls, rescaling only now lets the compiler interleave the two.
  __device__ void start_adding_values() {
    if constexpr (!Engine::kIsAsynchronous) rescale();
    engine_.template start_weighted_sum<1>(sums_, weights_);
  }

  __device__ void end_step() {
    engine_.release_step();
    piece_.advance(step_);
#pragma unroll
    for (int b = 0; b < kBands; ++b) weights_[b].set(scores_[b]);
  }

  Engine& engine_;
  const Piece<C>& piece_;
  Bands bands_;
  typename Piece<C>::Step step_;
  Sums<C::kTileRows> scores_[kBands];
  Weights<typename C::Element, C::kTileRows> weights_[kBands];
  Fragment<f32, 2> factors_[kBands];
  Sums<Engine::columns(1)> sums_[kBands] = {};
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
