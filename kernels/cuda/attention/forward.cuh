// Attention's forward pass. It is fast because the scores never leave the registers: each row keeps
// the largest score so far and a running total, and its sums shrink whenever that peak rises.
#pragma once

#include "attention/scores.cuh"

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

  __device__ static f32 base_of(f32 peak) { return peak == hidden() ? 0 : peak; }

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

/// Stores a query's statistics, if they are wanted, and returns the factor for its sums.
__device__ inline f32 conclude(const Problem& problem, i64 query, bool stores, f32 top, f32 total) {
  if (total == 0) total = problem.blind_total;
  if (stores && problem.statistics[peak] != nullptr) {
    problem.statistics[peak][query] = RunningSoftmax::base_of(top);
    problem.statistics[log2_total][query] = log2f(total);
  }
  return 1 / total;
}

/// What one part of the keys leaves for a query: its peak, its total, and then its sums.
__device__ inline f32* partial_result(const Problem& problem, i64 query, int part) {
  return problem.partial_results + (query * problem.parts + part) * (2 + problem.widths[1]);
}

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

  __device__ void store_part() const {
    const Problem& problem = piece_.problem;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const f32 total = softmax_.total(r);
      if (!rows_[r].exists) continue;
      f32* part =
          partial_result(problem, problem.number_of(rows_[r].at, rows_[r].position), blockIdx.y);
      if (threadIdx.x % 4 < 2)
        part[threadIdx.x % 4] = threadIdx.x % 4 == 0 ? softmax_.peak(r) : total;
#pragma unroll
      for (int i = 0; i < sums_.kSize; ++i) {
        if (row_of(i) == r && column_of(i) < problem.widths[1]) part[2 + column_of(i)] = sums_[i];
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
    rows_.hide(scores_, piece_.first_position(step_, 0), hidden());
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

template <class Engine, bool InParts, class Change>
__device__ void forward(const Problem& problem, const Change& change) {
  Engine::run(problem, [&](Engine& engine, const auto& piece) {
    Forward<Engine, Change> pass(engine, piece, change);
    if (piece.tiles > 0) pass.sweep();
    InParts ? pass.store_part() : pass.store();
  });
}

/// Combines the parts of the keys, in their order. A block takes one query.
template <class T>
__device__ void combine_parts(const Problem& problem) {
  const u32 query = blockIdx.x;
  const u32 head = query / problem.queries / problem.group;
  const Head at = {int(head / problem.heads), int(head % problem.heads),
                   int(query / problem.queries % problem.group)};
  const int column = min(int(threadIdx.x), problem.widths[1] - 1);
  f32 top = hidden();
#pragma unroll 8
  for (int i = 0; i < problem.parts; ++i) top = fmaxf(top, partial_result(problem, query, i)[0]);
  f32 total = 0;
  f32 sum = 0;
#pragma unroll 8
  for (int i = 0; i < problem.parts; ++i) {
    const f32* part = partial_result(problem, query, i);
    const f32 factor = two_to((part[0] - RunningSoftmax::base_of(top)) * kLog2e);
    total = fmaf(part[1], factor, total);
    sum = fmaf(part[2 + column], factor, sum);
  }
  sum *= conclude(problem, query, threadIdx.x == 0, top, total);
  if (column == threadIdx.x)
    problem.results[0].row<T>(at, query % problem.queries)[column] = convert<T>(sum);
}

}  // namespace mu::attention
