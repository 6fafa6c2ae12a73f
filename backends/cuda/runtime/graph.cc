#include "muricea/backends/cuda/runtime/graph.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/runtime/queue.h"
#include "muricea/vm/gate.h"

namespace muricea::cuda {
namespace {

using GraphNodes = std::vector<cudaGraphNode_t>;

// Captures launches into a graph. It uses a non-blocking stream of its own, so that other threads'
// work goes on meanwhile.
class Capture final : public Queue {
 public:
  Capture(const Context& context, bool launches_early)
      : context_(context), launches_early_(launches_early) {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  ~Capture() override {
    cudaGraph_t abandoned = nullptr;
    if (capturing_) cudaStreamEndCapture(stream_, &abandoned);
    if (abandoned != nullptr && !is_nested_) cudaGraphDestroy(abandoned);
    cudaStreamDestroy(stream_);
  }

  void begin() {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal));
    capturing_ = true;
  }

  /// Begins to capture into the body of a conditional node, which owns that graph.
  void begin_in(cudaGraph_t body) {
    check(cudaStreamBeginCaptureToGraph(stream_, body, nullptr, nullptr, 0,
                                        cudaStreamCaptureModeThreadLocal));
    capturing_ = is_nested_ = true;
  }

  /// Makes the next launch wait for these nodes, and for nothing else.
  void continue_from(GraphNodes nodes) {
    check(cudaStreamUpdateCaptureDependencies(stream_, nodes.data(), nullptr, nodes.size(),
                                              cudaStreamSetCaptureDependencies));
  }

  /// Returns the nodes that the next launch would wait for, and their graph if that is asked for.
  GraphNodes last_nodes(cudaGraph_t* graph = nullptr) const {
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    check(cudaStreamGetCaptureInfo(stream_, &status, nullptr, graph, &nodes, &edges, &count));
    if (status != cudaStreamCaptureStatusActive) throw DeviceError("the capture was interrupted");
    return {nodes, nodes + count};
  }

  void launch(const KernelCall& call) override {
    KernelCall own = call;
    own.early = call.early && launches_early_ && !follows_a_conditional();
    StreamQueue(context_, stream_).launch(own);
    const GraphNodes added = last_nodes();
    if (added.size() != 1) throw DeviceError("a launch was not captured as one node");
    kernel_nodes_.push_back(added[0]);
  }
  cudaStream_t stream() const override { return stream_; }
  cudaGraphConditionalHandle conditional() const override { return conditional_; }

  /// Chooses the handle for the gates that are launched next: a new one, or that one.
  void make_conditional() {
    cudaGraph_t graph = nullptr;
    last_nodes(&graph);
    check(cudaGraphConditionalHandleCreate(&conditional_, graph, 0, 0));
  }
  void use_conditional(cudaGraphConditionalHandle handle) { conditional_ = handle; }

  /// Appends a conditional node with that handle, and returns its bodies, which are empty.
  std::vector<cudaGraph_t> add_conditional(cudaGraphConditionalNodeType type, unsigned bodies) {
    cudaGraph_t graph = nullptr;
    const GraphNodes earlier = last_nodes(&graph);
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional = {conditional_, type, bodies, nullptr};
    cudaGraphNode_t node = nullptr;
    check(cudaGraphAddNode(&node, graph, earlier.data(), nullptr, earlier.size(), &parameters));
    continue_from({conditional_nodes_.emplace_back(node)});
    return {parameters.conditional.phGraph_out, parameters.conditional.phGraph_out + bodies};
  }

  /// Returns the nodes that `launch` has added since the last call.
  GraphNodes take_kernel_nodes() { return std::exchange(kernel_nodes_, {}); }

  cudaGraph_t end() {
    cudaGraph_t graph = nullptr;
    capturing_ = false;
    check(cudaStreamEndCapture(stream_, &graph));
    return graph;
  }

 private:
  void check(cudaError_t status) const { context_.check(status, "capturing a CUDA Graph"); }

  // A launch can begin early only after another kernel.
  bool follows_a_conditional() const {
    return !conditional_nodes_.empty() &&
           std::ranges::any_of(last_nodes(), [this](cudaGraphNode_t node) {
             return std::ranges::count(conditional_nodes_, node) > 0;
           });
  }

  const Context& context_;
  bool launches_early_;
  cudaStream_t stream_ = nullptr;
  bool capturing_ = false;
  bool is_nested_ = false;
  GraphNodes kernel_nodes_;
  GraphNodes conditional_nodes_;
  cudaGraphConditionalHandle conditional_ = 0;
};

// The nodes of one launch, and the conditional that it controls if it is a gate.
struct Part {
  const QueuedKernel* kernel;
  GraphNodes nodes;
  cudaGraphConditionalHandle conditional;
};

// Updates an instantiated graph. Each launch of one kernel gives its arguments to the next of that
// kernel's nodes.
class Rebinding final : public Queue {
 public:
  Rebinding(const Context& context, cudaGraphExec_t executable, const Part& part)
      : context_(context), executable_(executable), part_(part) {}

  void launch(const KernelCall& call) override {
    CUDA_KERNEL_NODE_PARAMS parameters{};
    parameters.func = call.function;
    std::tie(parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) =
        std::tuple_cat(call.grid);
    std::tie(parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ) =
        std::tuple_cat(call.block);
    parameters.sharedMemBytes = call.shared_bytes;
    parameters.kernelParams = call.parameters;
    context_.check(context_.driver().set_node(executable_, part_.nodes.at(next_++), &parameters),
                   "updating a CUDA Graph");
  }

  cudaStream_t stream() const override {
    throw InternalError("a library call cannot be given new addresses");
  }
  cudaGraphConditionalHandle conditional() const override { return part_.conditional; }

 private:
  const Context& context_;
  cudaGraphExec_t executable_;
  const Part& part_;
  std::size_t next_ = 0;
};

// Whether each launch waits for the one before it, so that the graph has no parallel branches.
bool is_one_line(std::span<const Launch> launches) {
  for (std::size_t i = 1; i < launches.size(); ++i) {
    if (std::ranges::count(launches[i].after, i - 1) == 0) return false;
  }
  return true;
}

bool ends_a_body(const Kernel& kernel) {
  return kernel.gate() != nullptr && !kernel.gate()->begins();
}

// Whether the body that these launches begin with is followed by another.
bool has_else(std::span<const Launch> launches) {
  int depth = 0;
  for (const Launch& launch : launches) {
    const Gate* gate = launch.kernel->gate();
    if (gate == nullptr) continue;
    const bool is_else = gate->role == Gate::Role::begin_else;
    if (depth == 0 && !gate->begins()) return is_else;
    depth += gate->begins() ? 1 : is_else ? 0 : -1;
  }
  return false;
}

class GraphRecording final : public Recording {
 public:
  explicit GraphRecording(const Context& context) : context_(context) {}
  GraphRecording(const GraphRecording&) = delete;
  GraphRecording& operator=(const GraphRecording&) = delete;

  // CUDA lets a launch that is in flight finish first.
  ~GraphRecording() override {
    context_.release([this] {
      if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
      if (graph_ != nullptr) cudaGraphDestroy(graph_);
    });
  }

  void capture(std::span<const Launch> launches) {
    const Context::Scope scope(context_);
    // Programmatic dependent launch makes a graph with parallel branches slower.
    Capture capture(context_, /*launches_early=*/is_one_line(launches));
    capture.begin();
    std::vector<GraphNodes> ends(launches.size());
    while (parts_.size() < launches.size()) {
      GraphNodes earlier;
      for (const std::size_t i : launches[parts_.size()].after) {
        earlier.insert(earlier.end(), ends[i].begin(), ends[i].end());
      }
      capture.continue_from(std::move(earlier));
      capture_next(launches, capture);
      ends[parts_.size() - 1] = capture.last_nodes();
    }
    graph_ = capture.end();
    context_.check(cudaGraphInstantiate(&executable_, graph_, 0), "preparing a CUDA Graph");
  }

  void rebind(std::size_t launch, const Operands& operands) override {
    const Context::Scope scope(context_);
    Rebinding rebinding(context_, executable_, parts_[launch]);
    parts_[launch].kernel->enqueue(operands, rebinding);
  }

  void launch() override {
    const Context::Scope scope(context_);
    context_.check(cudaGraphLaunch(executable_, context_.stream()), "launching a CUDA Graph");
  }

 private:
  // Captures the next launch. If that is a gate that begins a loop or a branch, it captures all of
  // that, up to the gate that ends it.
  // NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
  void capture_next(std::span<const Launch> launches, Capture& capture) {
    const Gate* gate = launches[parts_.size()].kernel->gate();
    if (gate != nullptr) capture.make_conditional();
    capture_one(launches, capture);
    if (gate == nullptr) return;

    const bool repeats = gate->role == Gate::Role::begin_while;
    for (cudaGraph_t graph :
         capture.add_conditional(repeats ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf,
                                 has_else(launches.subspan(parts_.size())) ? 2 : 1)) {
      Capture body(context_, /*launches_early=*/true);
      body.begin_in(graph);
      while (!ends_a_body(*launches[parts_.size()].kernel)) capture_next(launches, body);
      body.use_conditional(capture.conditional());
      capture_one(launches, body);
      body.end();
    }
  }

  void capture_one(std::span<const Launch> launches, Capture& capture) {
    const Launch& launch = launches[parts_.size()];
    const auto* kernel = static_cast<const QueuedKernel*>(launch.kernel);
    kernel->enqueue(launch.operands, capture);
    parts_.push_back({kernel, capture.take_kernel_nodes(), capture.conditional()});
  }

  const Context& context_;
  /// The graph is kept because its nodes are the handles by which the executable is updated.
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<Recording> record_graph(const Context& context, std::span<const Launch> launches) {
  auto recording = std::make_unique<GraphRecording>(context);
  recording->capture(launches);
  return recording;
}

}  // namespace muricea::cuda
