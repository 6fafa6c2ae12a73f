// Attention's backward passes. Each computes the weights again from the forward pass's statistics,
// so they are never stored. Where the own rows are keys, all tiles are the transposes of those in
// the formulas.
#pragma once

#include "attention/scores.cuh"
#include "base/dependent_launch.cuh"

namespace mu::attention {

template <class Engine, class Change>
class Backward {
  using C = typename Engine::Config;
  /// The first result is dq or dk, and the second dv.
  static constexpr bool kMakesFirst = C::kPass != Pass::values;
  static constexpr bool kMakesSecond = C::kPass >= Pass::values;
  using TileWeights = Weights<typename C::Element, C::kTileRows>;

 public:
  __device__ Backward(Engine& engine, const Piece<C>& piece, const Change& change)
      : engine_(engine), piece_(piece), change_(change), rows_(piece, engine.warp()) {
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
      TileWeights weights;
      TileWeights score_gradients;
      engine_.await_step(piece_, step_);
      engine_.await_turn();
      engine_.template start_scores<0>(scores);
      if constexpr (kMakesFirst) engine_.template start_scores<1>(gradients);
      engine_.pass_turn();
      engine_.template await_sums<kMakesFirst>(scores);
      weigh(scores, weights);
      if constexpr (kMakesSecond) engine_.template start_weighted_sum<1>(second_, weights);
      if constexpr (kMakesFirst) {
        if constexpr (!kMakesSecond) engine_.finish_first(scores);
        engine_.template await_sums<kMakesSecond>(gradients);
#pragma unroll
        for (int i = 0; i < scores.kSize; ++i)
          scores.values[i] *= gradients[i] - statistic(delta, i);
        score_gradients.set(scores);
        engine_.template start_weighted_sum<0>(first_, score_gradients);
      }
      engine_.template await_sums<0>(first_, second_);
      engine_.release_step();
    }
    engine_.release_own();
  }

  __device__ void store() const {
    const Problem& problem = piece_.problem;
    if constexpr (kMakesFirst)
      rows_.store(0, problem.widths[0], first_, {problem.scale, problem.scale});
    if constexpr (kMakesSecond) rows_.store(1, problem.widths[1], second_, {1, 1});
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
    return two_to(fmaf(score - statistic(peak, i), kLog2e, -statistic(log2_total, i)));
  }

  // Finds the weights, and leaves them in `scores` too, times their slopes.
  __device__ void weigh(Sums<C::kTileRows>& scores, TileWeights& weights) const {
    const int first = piece_.first_position(step_, 0);
    if constexpr (kSame<Change, NoChange>) {
#pragma unroll
      for (int i = 0; i < scores.kSize; ++i)
        scores.values[i] = weight_of(at_most_largest(scores[i]) * piece_.problem.scale, i);
      rows_.hide(scores, first, 0);
      weights.set(scores);
    } else {
#pragma unroll
      for (int i = 0; i < scores.kSize; i += 4) {
        Changed changed = rows_.change(change_, scores, i, step_);
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          f32& value = changed.scores.values[k];
          value = rows_.meets(i + k, first) ? weight_of(at_most_largest(value), i + k) : 0;
          scores.values[i + k] = value == 0 ? 0 : value * changed.slopes[k];
        }
        weights.set(i, changed.scores.values);
      }
    }
  }

  Engine& engine_;
  const Piece<C>& piece_;
  const Change& change_;
  Rows<C> rows_;
  typename Piece<C>::Step step_;
  f32 own_statistics_[kStatistics][2];
  Fragment<f32, kMakesFirst ? Engine::columns(0) / 2 : 1> first_ = {};
  Fragment<f32, kMakesSecond ? Engine::columns(1) / 2 : 1> second_ = {};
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
