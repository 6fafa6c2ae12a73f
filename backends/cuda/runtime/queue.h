// A kernel sends its launches to a Queue. So the same code launches it on the GPU, adds it to
// a CUDA Graph, or updates its nodes in a graph.
#pragma once

#include <array>
#include <cstdint>

#include "muricea/backends/cuda/runtime/context.h"
#include "muricea/vm/backend.h"

namespace muricea::cuda {

struct KernelCall {
  CUfunction function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  /// Whether the kernel waits for earlier kernels itself, and so may be launched early: see
  /// dependent_launch.cuh.
  bool early = false;
  /// Whether it may even start beside all of the kernel before it. It must not use the read-only
  /// cache then.
  bool overlaps = false;
};

/// Whether the call may be launched early, and the GPU can do that.
bool begins_early(const KernelCall& call, const Context& context);

/// Its functions need a Context::Scope.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void launch(const KernelCall& call) = 0;
  /// Returns a stream for a library to launch on. For a graph this begins a capture, so ask for it
  /// as late as possible.
  virtual cudaStream_t stream() = 0;
  /// In a graph, the handle of the conditional node that a gate controls.
  virtual cudaGraphConditionalHandle conditional() const {
    throw InternalError("a gate is launched outside a CUDA Graph");
  }
};

class StreamQueue : public Queue {
 public:
  StreamQueue(const Context& context, cudaStream_t stream) : context_(context), stream_(stream) {}

  void launch(const KernelCall& call) override;
  cudaStream_t stream() override { return stream_; }

 private:
  const Context& context_;
  cudaStream_t stream_;
};

/// The base of every kernel of this backend.
class QueuedKernel : public Kernel {
 public:
  explicit QueuedKernel(const Context& context) : context_(context) {}

  /// It must launch the same functions in the same order, whatever the operands' addresses are.
  virtual void enqueue(const Operands& operands, Queue& queue) const = 0;
  void run(const Operands& operands) const final;
  /// Whether it prefetches much before its wait, so that a graph gains from launching it early.
  virtual bool prefetches() const { return false; }

 private:
  const Context& context_;
};

/// Narrows a number of blocks for a launch. Throws a DeviceError if no grid can be that large.
unsigned grid_size(std::int64_t blocks);

}  // namespace muricea::cuda
