#include "muricea/backends/cuda/runtime/graph.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "muricea/backends/cuda/runtime/graph_builder.h"
#include "muricea/vm/gate.h"

namespace muricea::cuda {
namespace {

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
    const auto parameters = node_parameters<CUDA_KERNEL_NODE_PARAMS>(call);
    context_.check(context_.driver().set_node(executable_, part_.nodes.at(next_++), &parameters),
                   "updating a CUDA Graph");
  }

  cudaStream_t stream() override {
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

// Whether a large share of the launches prefetch, as in a model's step at a small batch.
bool prefetches_often(std::span<const Launch> launches) {
  constexpr std::ptrdiff_t kMostLaunchesPerPrefetch = 6;
  const auto prefetches = [](const Launch& launch) {
    return static_cast<const QueuedKernel*>(launch.kernel)->prefetches();
  };
  return std::ranges::count_if(launches, prefetches) * kMostLaunchesPerPrefetch >=
         std::ssize(launches);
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

  void build(std::span<const Launch> launches) {
    const Context::Scope scope(context_);
    context_.check(cudaGraphCreate(&graph_, 0), "building a CUDA Graph");
    GraphBuilder builder(context_, graph_);
    // Programmatic dependent launch makes a graph with parallel branches slower, as a rule.
    const bool early = is_one_line(launches) || prefetches_often(launches);
    std::vector<GraphNodes> ends(launches.size());
    while (parts_.size() < launches.size()) {
      GraphNodes earlier;
      for (const std::size_t i : launches[parts_.size()].after) {
        // A launch without nodes hands on those that it waits for, and no edge may be repeated.
        std::ranges::copy_if(ends[i], std::back_inserter(earlier), [&](cudaGraphNode_t node) {
          return std::ranges::count(earlier, node) == 0;
        });
      }
      builder.continue_from(std::move(earlier));
      add_next(launches, builder, {.early = early, .overlaps = true});
      ends[parts_.size() - 1] = builder.last_nodes();
    }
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
  // Adds the next launch. If that is a gate that begins a loop or a branch, it adds all of that, up
  // to the gate that ends it.
  // NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
  void add_next(std::span<const Launch> launches, GraphBuilder& builder,
                GraphBuilder::Settings settings) {
    const Gate* gate = launches[parts_.size()].kernel->gate();
    const cudaGraphConditionalHandle handle = gate != nullptr ? builder.make_handle() : 0;
    settings.conditional = handle;
    add_one(launches, builder, settings);
    if (gate == nullptr) return;

    const bool repeats = gate->role == Gate::Role::begin_while;
    for (cudaGraph_t graph :
         builder.add_conditional(handle, repeats ? cudaGraphCondTypeWhile : cudaGraphCondTypeIf,
                                 has_else(launches.subspan(parts_.size())) ? 2 : 1)) {
      GraphBuilder body(context_, graph);
      while (!ends_a_body(*launches[parts_.size()].kernel))
        add_next(launches, body, {.early = true});
      add_one(launches, body, {.early = true, .conditional = handle});
    }
  }

  void add_one(std::span<const Launch> launches, GraphBuilder& builder,
               const GraphBuilder::Settings& settings) {
    const Launch& launch = launches[parts_.size()];
    const auto* kernel = static_cast<const QueuedKernel*>(launch.kernel);
    parts_.push_back(
        {kernel, builder.add(*kernel, launch.operands, settings), settings.conditional});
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
  recording->build(launches);
  return recording;
}

}  // namespace muricea::cuda
