// Attention's backward passes. Each computes the weights again from the forward pass's statistics,
// so they are never stored. Where the own rows are keys, all tiles are the transposes of those in
// the formulas.
#pragma once

#include "attention/change.cuh"
#include "attention/running_scale.cuh"
#include "base/dependent_launch.cuh"

namespace mu::attention {

template <class Engine, class Change>
class Backward {
  using C = typename Engine::Config;
  /// The first result is dq or dk, and the second dv.
  static constexpr bool kMakesFirst = C::kPass != Pass::values;
  static constexpr bool kMakesSecond = C::kPass >= Pass::values;
  static constexpr bool kTakesSlopes = Change::kHasSlope && kMakesFirst;
  using T = typename C::Element;
  static_assert(C::kBands == 1);

 public:
  __device__ Backward(Engine& engine, const Piece<C>& piece, const Change& change)
      : engine_(engine), piece_(piece), rows_(piece, engine.warp()), change_(piece, rows_, change) {
    if constexpr (!C::kOwnsKeys) {
      const Problem& problem = piece.problem;
#pragma unroll
      for (int i = 0; i < 2 * kStatistics; ++i) {
        const Row& row = rows_[i % 2];
        own_statistics_[i / 2][i % 2] =
            problem.statistics[i / 2][problem.number_of(row.at, row.position)];
      }
    }
  }

  __device__ void sweep() {
    engine_.await_own(piece_);
    for (; step_.number < piece_.steps(); piece_.advance(step_)) {
      Sums<C::kTileRows> scores;
      Sums<C::kTileRows> gradients;
      Weights<T, C::kTileRows> weights;
      Weights<T, C::kTileRows> score_gradients;
      engine_.await_step(piece_, step_);
      engine_.await_turn();
      engine_.template start_scores<0>(&scores);
      if constexpr (kMakesFirst) engine_.template start_scores<1>(&gradients);
      engine_.pass_turn();
      if constexpr (kTakesSlopes) {
        engine_.template await_sums<0>(scores, gradients);
      } else {
        engine_.template await_sums<kMakesFirst>(scores);
      }
      weigh(scores, gradients);
      if constexpr (kMakesSecond) {
        second_scale_.narrow(weights, scores, second_);
        engine_.template start_weighted_sum<1>(&second_, &weights);
      }
      if constexpr (kMakesFirst) {
        if constexpr (!kTakesSlopes) {
          if constexpr (!kMakesSecond) engine_.finish_first(scores);
          engine_.template await_sums<kMakesSecond>(gradients);
        }
#pragma unroll
        for (int i = 0; i < scores.kSize; ++i)
          scores.values[i] = score_gradient(scores[i], gradients[i], i);
        first_scale_.narrow(score_gradients, scores, first_);
        engine_.template start_weighted_sum<0>(&first_, &score_gradients);
      }
      engine_.template await_sums<0>(first_, second_);
      engine_.release_step();
    }
    engine_.release_own();
  }

  __device__ void store() const {
    const Problem& problem = piece_.problem;
    const auto scaled = [&](f32 x) { return x * problem.scale; };
    if constexpr (kMakesFirst)
      rows_.store(0, problem.widths[0], first_, map<f32>(scaled, first_scale_.inverses()));
    if constexpr (kMakesSecond)
      rows_.store(1, problem.widths[1], second_, second_scale_.inverses());
  }

 private:
  // That of the query of value i.
  __device__ f32 statistic(Statistic kind, int i) const {
    if constexpr (!C::kOwnsKeys) return own_statistics_[kind][row_of(i)];
    const auto pair =
        *reinterpret_cast<const float2*>(engine_.statistics().values[kind] + column_of(i - i % 2));
    return i % 2 == 0 ? pair.x : pair.y;
  }

  __device__ f32 weight_of(f32 score, int i) const {
    return two_to(
        fmaf(at_most_largest(score) - statistic(peak, i), kLog2e, -statistic(log2_total, i)));
  }

  // Turns the scores into weights. There are no registers to keep any slopes in, so they go into
  // the gradients at once.
  __device__ void weigh(Sums<C::kTileRows>& scores, Sums<C::kTileRows>& gradients) const {
    if constexpr (kSame<Change, NoChange>) {
#pragma unroll
      for (int i = 0; i < scores.kSize; ++i)
        scores.values[i] = weight_of(scores[i] * piece_.problem.scale, i);
    } else {
#pragma unroll
      for (int first = 0; first < scores.kSize; first += 4) {
        const Changed changed = change_(rows_, scores, first, step_);
#pragma unroll
        for (int i = first; i < first + 4; ++i) {
          scores.values[i] = weight_of(changed.scores[i], i);
          if constexpr (kTakesSlopes)
            gradients.values[i] = (gradients[i] - statistic(delta, i)) * changed.slopes[i];
        }
      }
    }
    rows_.hide(scores, piece_.first_position(step_, 0), 0);
  }

  // The slope of a hidden score may be anything, even NaN.
  __device__ f32 score_gradient(f32 weight, f32 gradient, int i) const {
    if constexpr (kTakesSlopes) return weight == 0 ? 0 : weight * gradient;
    return weight * (gradient - statistic(delta, i));
  }

  Engine& engine_;
  const Piece<C>& piece_;
  Rows<C> rows_;
  RowsChange<C, Change> change_;
  typename Piece<C>::Step step_;
  f32 own_statistics_[kStatistics][2];
  Fragment<f32, kMakesFirst ? Engine::columns(0) / 2 : 1> first_ = {};
  Fragment<f32, kMakesSecond ? Engine::columns(1) / 2 : 1> second_ = {};
  RunningScale<T> first_scale_;
  RunningScale<T> second_scale_;
};

template <class Engine, class Change>
__device__ void backward(const Problem& problem, const Change& change) {
  await_earlier_kernels();
  Engine::run(problem, [&](Engine& engine, const auto& piece) {
    Backward<Engine, Change> pass(engine, piece, change);
    if (piece.tiles > 0) pass.sweep();
    pass.store();
  });
}

}  // namespace mu::attention
