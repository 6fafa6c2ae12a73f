// Builds a CUDA Graph node by node. Capturing a stream would be simpler, but for as long as a
// capture lasts, CUDA refuses `cudaDeviceSynchronize` from every thread of the program. So only a
// library's call, whose kernels we cannot name, is captured.
#pragma once

#include <utility>
#include <vector>

#include "muricea/backends/cuda/runtime/queue.h"

namespace muricea::cuda {

using GraphNodes = std::vector<cudaGraphNode_t>;

/// Describes a launch, for adding a node or for updating one.
template <class Parameters>
Parameters node_parameters(const KernelCall& call) {
  Parameters parameters{};
  parameters.func = call.function;
  parameters.gridDimX = call.grid[0];
  parameters.gridDimY = call.grid[1];
  parameters.gridDimZ = call.grid[2];
  parameters.blockDimX = call.block[0];
  parameters.blockDimY = call.block[1];
  parameters.blockDimZ = call.block[2];
  parameters.sharedMemBytes = call.shared_bytes;
  parameters.kernelParams = call.parameters;
  return parameters;
}

/// Appends nodes to a graph that it does not own. Each waits for the one before it, unless
/// `continue_from` says otherwise. It needs a Context::Scope for as long as it lives.
class GraphBuilder final : private Queue {
 public:
  GraphBuilder(const Context& context, cudaGraph_t graph) : context_(context), graph_(graph) {}
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder() override;

  /// The nodes that the next one waits for.
  const GraphNodes& last_nodes() const { return last_; }
  void continue_from(GraphNodes nodes) { last_ = std::move(nodes); }

  struct Settings {
    /// Whether the launches may begin early: see dependent_launch.cuh.
    bool early;
    /// Whether `KernelCall::overlaps` applies too.
    bool overlaps = false;
    /// The handle that the kernel sets, if it is a gate.
    cudaGraphConditionalHandle conditional = 0;
  };
  /// Appends a kernel's launches. Returns their nodes, except for those of a library.
  GraphNodes add(const QueuedKernel& kernel, const Operands& operands, const Settings& settings);

  cudaGraphConditionalHandle make_handle() const;
  /// Appends a conditional node, and returns its bodies, which are empty.
  std::vector<cudaGraph_t> add_conditional(cudaGraphConditionalHandle handle,
                                           cudaGraphConditionalNodeType type, unsigned bodies);

 private:
  void launch(const KernelCall& call) override;
  /// Begins a capture, which lasts until the next launch of ours or the end of the kernel.
  cudaStream_t stream() override;
  cudaGraphConditionalHandle conditional() const override { return settings_.conditional; }

  void end_capture();
  bool follows_only_kernels() const;
  template <class Status>
  void check(Status status) const {
    context_.check(status, "building a CUDA Graph");
  }

  const Context& context_;
  cudaGraph_t graph_;
  GraphNodes last_;
  Settings settings_{};
  GraphNodes added_;
  /// It is made on first need, and is non-blocking so that other threads' work goes on.
  cudaStream_t stream_ = nullptr;
  bool is_capturing_ = false;
};

}  // namespace muricea::cuda
