// A ring of stages in shared memory, which one thread fills through the copy engine while whole
// warps multiply what is already there.
#pragma once

#include "matmul/hopper.cuh"

namespace mu::hopper {

template <class Stage, int Stages>
class Ring {
 public:
  /// A thread's position in the ring.
  struct Turn {
    u32 stage = 0;
    u32 parity = 0;

    __device__ void advance() {
      if (++stage < Stages) return;
      stage = 0;
      parity ^= 1;
    }
    __device__ void skip(u32 count) {
      parity ^= (stage + count) / Stages % 2;
      stage = (stage + count) % Stages;
    }
  };

  /// All threads call this first. So many warps read each stage.
  __device__ void set_up(u32 warps) {
    if (threadIdx.x < Stages) {
      filled_[threadIdx.x].set_up(1);
      emptied_[threadIdx.x].set_up(warps);
    }
    __syncthreads();
  }

  /// Waits until the stage is free, and calls `start_copies(stage, barrier)` to fill all of it.
  template <class Copies>
  __device__ void fill(Turn turn, const Copies& start_copies) {
    emptied_[turn.stage].wait(turn.parity ^ 1);
    filled_[turn.stage].arrive_expecting(sizeof(Stage));
    start_copies(stages_[turn.stage], filled_[turn.stage]);
  }

  /// A warp may multiply a stage between these two calls.
  __device__ const Stage& await(Turn turn) const {
    filled_[turn.stage].wait(turn.parity);
    return stages_[turn.stage];
  }
  __device__ void release(u32 stage) {
    if (threadIdx.x % 32 == 0) emptied_[stage].arrive();
  }

 private:
  Stage stages_[Stages];
  Barrier filled_[Stages];
  Barrier emptied_[Stages];
};

}  // namespace mu::hopper
