#include "muricea/backends/cuda/runtime/graph_builder.h"

#include <algorithm>

namespace muricea::cuda {

GraphBuilder::~GraphBuilder() {
  cudaGraph_t abandoned = nullptr;
  if (is_capturing_) cudaStreamEndCapture(stream_, &abandoned);
  if (abandoned != nullptr) cudaGraphDestroy(abandoned);
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
}

GraphNodes GraphBuilder::add(const QueuedKernel& kernel, const Operands& operands,
                             const Settings& settings) {
  settings_ = settings;
  kernel.enqueue(operands, *this);
  end_capture();
  return std::exchange(added_, {});
}

cudaGraphConditionalHandle GraphBuilder::make_handle() const {
  cudaGraphConditionalHandle handle = 0;
  check(cudaGraphConditionalHandleCreate(&handle, graph_, 0, 0));
  return handle;
}

std::vector<cudaGraph_t> GraphBuilder::add_conditional(cudaGraphConditionalHandle handle,
                                                       cudaGraphConditionalNodeType type,
                                                       unsigned bodies) {
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional = {handle, type, bodies, nullptr};
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph_, last_.data(), nullptr, last_.size(), &parameters));
  last_ = {node};
  return {parameters.conditional.phGraph_out, parameters.conditional.phGraph_out + bodies};
}

void GraphBuilder::launch(const KernelCall& call) {
  end_capture();
  CUgraphEdgeData edge{};
  if (settings_.early && begins_early(call, context_) && follows_only_kernels()) {
    // The first port opens when all blocks have begun, and the second when they have ended.
    edge.from_port = settings_.overlaps && call.overlaps ? CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER
                                                         : CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  const std::vector edges(last_.size(), edge);
  CUgraphNodeParams parameters{};
  parameters.type = CU_GRAPH_NODE_TYPE_KERNEL;
  parameters.kernel = node_parameters<CUDA_KERNEL_NODE_PARAMS_v3>(call);
  cudaGraphNode_t node = nullptr;
  check(context_.driver().add_node(&node, graph_, last_.data(), edges.data(), last_.size(),
                                   &parameters));
  last_ = {added_.emplace_back(node)};
}

// The call is captured as a graph of its own, which becomes a child of ours. If it were captured
// straight into ours and another thread spoilt the capture, the driver would free our graph, even
// one that a conditional node still owns.
cudaStream_t GraphBuilder::stream() {
  if (stream_ == nullptr) check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  if (!is_capturing_) check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
  is_capturing_ = true;
  return stream_;
}

void GraphBuilder::end_capture() {
  if (!std::exchange(is_capturing_, false)) return;
  cudaGraph_t captured = nullptr;
  check(cudaStreamEndCapture(stream_, &captured));
  cudaGraphNode_t node = nullptr;
  const cudaError_t status =
      cudaGraphAddChildGraphNode(&node, graph_, last_.data(), last_.size(), captured);
  cudaGraphDestroy(captured);  // the node has a copy
  check(status);
  last_ = {node};
}

// Only an edge between two kernels can be programmatic.
bool GraphBuilder::follows_only_kernels() const {
  return std::ranges::all_of(last_, [this](cudaGraphNode_t node) {
    CUgraphNodeType type{};
    check(context_.driver().get_node_type(node, &type));
    return type == CU_GRAPH_NODE_TYPE_KERNEL;
  });
}

}  // namespace muricea::cuda
