#include "muricea/backends/cuda/queue.h"

namespace muricea::cuda {

void StreamQueue::launch(const KernelCall& call) {
  const auto& [function, grid, block, shared_bytes, parameters] = call;
  context_.check(context_.driver().launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                          block[2], shared_bytes, stream_, parameters, nullptr),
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
