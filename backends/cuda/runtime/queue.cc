#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {

bool begins_early(const KernelCall& call, const Context& context) {
  constexpr int kFirstToLaunchEarly = 90;
  return call.early && context.architecture() >= kFirstToLaunchEarly;
}

void StreamQueue::launch(const KernelCall& call) {
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config = {.gridDimX = call.grid[0],
                                 .gridDimY = call.grid[1],
                                 .gridDimZ = call.grid[2],
                                 .blockDimX = call.block[0],
                                 .blockDimY = call.block[1],
                                 .blockDimZ = call.block[2],
                                 .sharedMemBytes = call.shared_bytes,
                                 .hStream = stream_,
                                 .attrs = &early,
                                 .numAttrs = begins_early(call, context_) ? 1U : 0U};
  context_.check(context_.driver().launch(&config, call.function, call.parameters, nullptr),
                 "launching a kernel");
}

void QueuedKernel::run(const Operands& operands) const {
  const Context::Scope scope(context_);
  StreamQueue queue(context_, context_.stream());
  enqueue(operands, queue);
}

unsigned grid_size(std::int64_t blocks) {
  if (blocks > INT32_MAX) throw DeviceError("the work needs too many blocks for a grid");
  return static_cast<unsigned>(blocks);
}

}  // namespace muricea::cuda
