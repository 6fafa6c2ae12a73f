#include "muricea/api/jit.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>

#include "muricea/api/machine_state.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/idle_memory.h"
#include "muricea/core/base/text.h"
#include "muricea/graph/node.h"

namespace muricea::detail {

struct Parameter {
  TensorType type;
  /// Whether the argument is a C++ number. Its input then keeps double precision, as a number
  /// written in the function would.
  bool weak;

  bool operator==(const Parameter&) const = default;
};

namespace {

constexpr std::size_t kMostMachines = 32;
constexpr std::size_t kMostStaleBytes = std::size_t{32} << 20;

using Signature = std::vector<Parameter>;

Parameter parameter_for(const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument)) {
    return {{tensor->dtype(), tensor->shape()}, false};
  }
  const DType dtype = Scalar(std::get<Number>(argument)).dtype();
  return {{dtype, {}}, dtype != u64};
}

std::vector<Expr> inputs_for(const Signature& signature) {
  std::vector<Expr> inputs;
  for (const auto& [type, weak] : signature) {
    inputs.push_back(
        Node{op::Input{}, type.dtype, type.shape, {}, format("arg{}", inputs.size()), weak}
            .into_expr());
  }
  return inputs;
}

// Estimates the memory that a Machine keeps between runs, apart from the shared working space.
std::size_t kept_bytes(const Machine& machine) {
  const MachineState& state = MachineState::of(machine);
  const Program& program = *state.lowered.program;
  const std::shared_ptr<const Plan> plan = state.executor.plan();
  std::size_t bytes = 0;
  const auto add = [&bytes](std::size_t buffer) {
    bytes += buffer >= kLargeBufferBytes ? buffer : 0;
  };
  for (const ValueId result : std::span(program.outputs).first(program.result_count())) {
    add(program.values[result].bytes());
  }
  if (plan->frugal) add(plan->memory.device.peak_bytes);
  // With a GPU the host arena may be pinned, and is then not shared.
  if (plan->uses(Side::device)) add(plan->memory.host.arena_bytes);
  return bytes;
}

}  // namespace

struct MachineCache::State {
  struct Entry {
    Signature signature;
    Machine machine;
    std::size_t kept_bytes;
    /// Whether the Machine has been told to free those bytes since it was last used.
    bool is_trimmed = false;
  };

  Options options;
  /// Held while a Machine is compiled. It is separate from `mutex`, so that calls that already have
  /// a Machine do not wait.
  std::recursive_mutex tracing = {};
  std::mutex mutex = {};
  /// The most recently used entry comes first.
  std::list<Entry> entries = {};

  std::optional<Machine> use(const Signature& signature) {
    std::unique_lock lock(mutex);
    const auto found = std::ranges::find(entries, signature, &Entry::signature);
    if (found == entries.end()) return std::nullopt;
    if (found == entries.begin()) return found->machine;
    entries.splice(entries.begin(), entries, found);
    found->is_trimmed = false;
    Machine machine = found->machine;
    trim(std::move(lock));
    return machine;
  }

  void add(Entry entry) {
    // Freeing a Machine's memory may wait for a GPU, so this is destroyed after the lock is
    // released.
    std::list<Entry> dropped;
    std::unique_lock lock(mutex);
    entries.push_front(std::move(entry));
    if (entries.size() > kMostMachines) dropped.splice(dropped.end(), entries, --entries.end());
    trim(std::move(lock));
  }

  // Frees the spare buffers of Machines that have not been used lately. The two most recently used
  // keep theirs, and the others keep theirs only up to a small total.
  void trim(std::unique_lock<std::mutex> lock) {
    std::vector<Machine> stale;
    std::size_t position = 0;
    std::size_t bytes = 0;
    for (Entry& entry : entries) {
      if (position++ < 2 || entry.is_trimmed || entry.kept_bytes == 0) continue;
      bytes += entry.kept_bytes;
      if (bytes <= kMostStaleBytes) continue;
      stale.push_back(entry.machine);
      entry.is_trimmed = true;
    }
    lock.unlock();
    for (const Machine& machine : stale) MachineState::of(machine).variants.give_back();
  }
};

MachineCache::MachineCache(const Options& options) : state_(new State{options}) {}

Machine MachineCache::find(const std::vector<Argument>& arguments, const Tracer& trace) const {
  if (!state_) throw Error("a jit function is used that was moved from");
  Signature signature(arguments.size());
  std::ranges::transform(arguments, signature.begin(), parameter_for);
  if (const auto known = state_->use(signature)) return *known;

  const std::scoped_lock lock(state_->tracing);
  if (const auto made_meanwhile = state_->use(signature)) return *made_meanwhile;
  const std::vector<Expr> inputs = inputs_for(signature);
  Traced traced = trace(inputs);
  Machine machine =
      MachineState::make(Graph(inputs, std::move(traced.outputs), std::move(traced.updates)),
                         state_->options, {.of_jit = true});
  state_->add({std::move(signature), machine, kept_bytes(machine)});
  return machine;
}

}  // namespace muricea::detail
