// The main loops, which bring the steps of a tile through a few stages in shared memory. A pipeline
// is made before the kernel waits for those before it, and so may not load anything until `run`.
#pragma once

#include "convolution/engines.cuh"
#include "matmul/ring.cuh"

namespace mu::convolution {

/// All threads copy with `cp.async`. A copy takes one pack of channels, so this serves any settings
/// and any number of channels, and padding is a copy that reads nothing.
template <class C, class Engine>
class ThreadPipeline {
  static constexpr int kAhead = C::kStages - 1 - Engine::kLag;

 public:
  __device__ ThreadPipeline(const Tile<C>& tile, char* memory)
      : tile_(tile), loader_(tile), stages_(reinterpret_cast<Stage<C>*>(memory)) {}

  __device__ __forceinline__ void run(Sums<C>& sums) const {
#pragma unroll 1
    for (u32 step = 0; step < kAhead; ++step) start_copies(step);
    Engine::begin(sums);
#pragma unroll 1
    for (u32 step = 0; step < tile_.steps(); ++step) {
      ampere::await_copy_groups<kAhead - 1>();
      Engine::publish();
      __syncthreads();
      Engine::multiply(sums, stages_[step % C::kStages],
                       tile_.end - tile_.begin - step * Tile<C>::kDepth,
                       [&] { start_copies(step + kAhead); });
    }
    Engine::finish(sums);
  }

 private:
  __device__ __forceinline__ void start_copies(u32 step) const {
    if (step < tile_.steps())
      loader_.start(stages_[step % C::kStages], tile_.begin + step * Tile<C>::kDepth);
    ampere::end_copy_group();
  }

  const Tile<C>& tile_;
  Loader<C> loader_;
  Stage<C>* stages_;
};

/// Hopper's copy engine brings whole steps, and gathers the windows itself. That needs each step to
/// lie within one tap. The warps take turns at starting the copies.
template <class C>
class TmaPipeline {
  using Engine = WgmmaEngine<C, 1>;
  using Ring = hopper::Ring<Stage<C>, C::kStages>;
  using Window = typename Patches<C>::Window;
  using Term = typename Patches<C>::Term;
  static constexpr bool kGivesX = Problem<C>::kGivesX;
  static constexpr bool kGivesW = Problem<C>::kGivesW;
  static constexpr int kWarps = C::kThreads / 32;
  static constexpr int kSide = Tile<C>::kDepth;

 public:
  /// The maps are those of the source and of the other operand.
  __device__ TmaPipeline(const Tile<C>& tile, char* memory, const hopper::OperandMaps& maps)
      : tile_(tile), maps_(maps), ring_(*reinterpret_cast<Ring*>(memory)) {
    if (threadIdx.x == 32) maps.a.prefetch();
    if (threadIdx.x == 64) maps.b.prefetch();
    ring_.set_up(kWarps);
  }

  __device__ __forceinline__ void run(Sums<C>& sums) const {
    // The shuffle tells the compiler that all threads of a warp take the same branch.
    const u32 warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    const u32 steps = tile_.steps();
#pragma unroll 1
    for (u32 step = warp; step < min(steps, C::kStages); step += kWarps) start_copies(step);
    Engine::begin(sums);
#pragma unroll 1
    for (u32 step = 0; step < steps; ++step) {
      const auto refill = [&](u32 done) {
        if (done + C::kStages < steps && done % kWarps == warp) start_copies(done + C::kStages);
      };
      // With stages to spare, a warp refills an older one, for which it need not wait, and does so
      // while the tensor cores have two steps to work on.
      constexpr bool kHasSpare = C::kStages > 3;
      Engine::multiply(sums, ring_.await(turn_of(step)), kSide, [&] {
        if (kHasSpare && step >= 2) refill(step - 2);
      });
      if (step == 0) continue;
      ring_.release(turn_of(step - 1).stage);
      if (!kHasSpare) refill(step - 1);
    }
    Engine::finish(sums);
  }

 private:
  __device__ static typename Ring::Turn turn_of(u32 step) {
    return {step % C::kStages, step / C::kStages % 2};
  }

  __device__ __forceinline__ void start_copies(u32 step) const {
    const Patches<C>& patches = tile_.patches;
    const Problem<C>& problem = tile_.problem;
    const i32 k = tile_.begin + step * kSide;
    const Window window = patches.window(kGivesW ? k : tile_.top);
    const Term term = patches.term(k);
    const i32 group_start = patches.group() * i32(problem.padded_outputs.size);
    if (threadIdx.x % 32 == 0) {
      ring_.fill(turn_of(step), [&](Stage<C>& stage, hopper::Barrier& filled) {
#pragma unroll
        for (int p = 0; p < stage.a.kPanels; ++p) {
          // A panel past the last term repeats the first, and none of its sums is stored.
          const i32 row = tile_.top + p * kSide < patches.terms() ? tile_.top + p * kSide : 0;
          copy_patches(stage.a.panels[p], filled, window, kGivesW ? patches.term(row) : term);
        }
#pragma unroll
        for (int p = 0; p < stage.b.kPanels; ++p) {
          const i32 column = group_start + (kGivesX ? term.channel : tile_.left + p * kSide);
          const i32 row = kGivesX ? term.tap * i32(problem.padded_inputs.size) + tile_.left : k;
          filled.copy_box(stage.b.panels[p], &maps_.b, {column, row});
        }
      });
    }
    __syncwarp();
  }

  __device__ __forceinline__ void copy_patches(void* panel, hopper::Barrier& filled,
                                               const Window& window, const Term& term) const {
    const Problem<C>& problem = tile_.problem;
    int corner[5] = {tile_.patches.group() * i32(problem.source_channels().size) + term.channel};
    u16 offsets[3] = {};
#pragma unroll
    for (int a = 0; a < C::kRank; ++a) {
      const i32 above_lowest = tile_.patches.origin(a) - i32(problem.axes[a].lowest);
      corner[C::kRank - a] = window.at[a] - above_lowest;
      offsets[C::kRank - 1 - a] = term.at[a] + above_lowest;
    }
    if constexpr (C::kIsPointwise) {
      filled.copy_box(panel, &maps_.a, corner);
    } else {
      corner[C::kRank + 1] = window.item;
      filled.copy_pixels<C::kRank>(panel, &maps_.a, corner, offsets);
    }
  }

  const Tile<C>& tile_;
  const hopper::OperandMaps& maps_;
  Ring& ring_;
};

}  // namespace mu::convolution
