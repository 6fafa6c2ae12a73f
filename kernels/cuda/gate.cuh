// Decides, on the GPU, whether a conditional node of a CUDA Graph runs its body. vm/gate.h
// describes gates, and the structs here mirror its own.
#pragma once

#include "fused_loop.cuh"

extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long handle,
                                                                      unsigned value);

namespace mu {

struct GateRecord {
  i64 step;
  i64 row;
  i64 set;
  i64 has_stopped;
};

struct GateArguments {
  u64 conditional;
  const char* input;
  GateRecord* record;
  IndexFault* fault;
  i64 steps;
  i64 most_steps;
  u64 check_plus_one;
  i64 backwards;
  i64 sets;
  i64 condition_pitch;
};

/// One warp runs it, so that the conditions of all steps are loaded together. Lane i asks whether
/// the loop goes on after i + 1 more steps, or at its start.
template <int Threads>
__device__ void gate(const GateArguments& args) {
  static_assert(Threads == 32);
  const GateRecord before = args.steps > 0 ? *args.record : GateRecord{};
  const i64 first = before.step + (args.steps > 0 ? 1 : 0);
  const int asked = max(int(args.steps), 1);
  const i64 step = first + threadIdx.x;
  i64 count = args.most_steps;
  bool holds = true;
  if (args.condition_pitch == 0) {
    if (args.input != nullptr)
      count = min(max(*reinterpret_cast<const i64*>(args.input), i64(0)), count);
  } else if (threadIdx.x < asked && before.has_stopped == 0) {
    holds = args.input[step % args.sets * args.condition_pitch] != 0 && !has_failed(args.fault);
  }
  const unsigned stops = __ballot_sync(~0U, threadIdx.x < asked && !(holds && step < count));
  if (threadIdx.x != (stops != 0 ? __ffs(stops) : asked) - 1) return;

  if (before.has_stopped == 0) {
    *args.record = {step, args.backwards != 0 ? count - 1 - step : step, step % args.sets,
                    stops != 0};
    if (stops != 0 && holds && args.check_plus_one != 0)
      raise(args.fault, args.check_plus_one, args.most_steps);
  }
  cudaGraphSetConditional(args.conditional, before.has_stopped == 0 && stops == 0);
}

}  // namespace mu
