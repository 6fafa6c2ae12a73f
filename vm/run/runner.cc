#include "muricea/vm/run/runner.h"

#include <algorithm>
#include <utility>

#include "muricea/core/base/log.h"
#include "muricea/core/tensor_data.h"
#include "muricea/vm/out_of_core/tiled_kernel.h"
#include "muricea/vm/progress.h"
#include "muricea/vm/run/journal.h"
#include "muricea/vm/run/recycling_heap.h"
#include "muricea/vm/run/replay.h"
#include "muricea/vm/run/stopwatch.h"
#include "muricea/vm/transfer.h"

namespace muricea {
namespace {

// Labels a scope in the vendor's profiler.
class NamedRange {
 public:
  NamedRange(Accelerator* accelerator, const char* name) : accelerator_(accelerator) {
    if (accelerator != nullptr) accelerator->begin_range(name);
  }
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() {
    if (accelerator_ != nullptr) accelerator_->end_range();
  }

 private:
  Accelerator* accelerator_;
};

std::vector<std::shared_ptr<BufferPool>> result_pools(const Program& program, const Plan& plan) {
  std::vector<std::shared_ptr<BufferPool>> pools;
  for (const ValueId output : std::span(program.outputs).first(program.result_count())) {
    pools.push_back(std::make_shared<BufferPool>(program.values[output].bytes(), plan.frugal));
  }
  return pools;
}

// An accelerator executes one run after another anyway, so a second large arena would gain nothing.
bool has_to_take_turns(const Plan& plan) {
  constexpr std::size_t kMostRepeatedBytes = std::size_t{32} << 20;
  return plan.frugal ||
         (!plan.uses(Side::host) && plan.memory.device.arena_bytes > kMostRepeatedBytes);
}

}  // namespace

struct Runner::Workspace {
  bool is_first = false;
  BySide<std::optional<Frame>> frames;
  std::optional<Replay> replay;
  std::optional<Replay> last_action;
  std::vector<std::byte*> addresses;
  RecyclingHeap heap;
  /// These are empty between runs.
  VariableValues variables;
  VariableValues latest;
  VariableValues updates;
};

class Runner::Run {
 public:
  Run(Runner& runner, Workspace& workspace, const RunCall& call)
      : runner_(runner),
        program_(*runner.program_),
        plan_(runner.plan_),
        counters_(runner.counters_),
        workspace_(workspace),
        call_(call),
        accelerator_(runner.uses_device_ ? runner.backends_.device.get() : nullptr),
        meter_(call.progress, runner.tile_needs_.tiles),
        streaming_{.counters = counters_, .on_tile = [this] { meter_.advance(); }} {}

  std::vector<Tensor> operator()() {
    try {
      run();
    } catch (...) {
      // Only the profile can fail once whole Variables are overwritten. The run stands without it.
      if (!has_overwritten_) {
        if (excludes_readers_) withdraw();
        throw;
      }
    }
    workspace_.variables.clear();
    frame(Side::host).end();
    if (accelerator_ != nullptr) frame(Side::device).end();
    if (!program_.updated.empty()) commit();
    if (!call_.targets.empty()) results_.clear();
    return std::move(results_);
  }

 private:
  void run() {
    const NamedRange range(accelerator_, "Muricea run");
    if (!program_.variables.empty()) read_variables();
    if (call_.profile != nullptr) {
      on(Side::device, std::nullopt, [&] {
        stopwatch_ = std::make_unique<Stopwatch>(program_, runner_.backends_, accelerator_);
      });
    }
    bind_operands();
    if (!replayed()) {
      for (const Action& action : plan_.revocable_actions()) {
        std::visit([this](const auto& each) { perform(each); }, action);
      }
    }
    for (std::size_t i = 0; i < program_.result_count(); ++i) {
      on(plan_.output_sides[i], std::nullopt, [&] { deliver(i); });
    }
    if (device_fault_ && !can_defer_fault())
      on(Side::device, std::nullopt, [&] { device_fault_->verify(); });
    if (plan_.ends_in_place) write_whole_variables();
    if (stopwatch_)
      on(Side::device, std::nullopt, [&] { *call_.profile = std::move(*stopwatch_).finish(); });
  }

  void write_whole_variables() {
    const auto& last = std::get<Compute>(plan_.actions.back());
    excludes_readers_ = has_the_latest_values() && runner_.in_place_.claim(runner_.updated_);
    if (excludes_readers_) {
      bind_writes();
      perform(last);
      if (has_overwritten_) return;
      excludes_readers_ = false;
      runner_.updated_.admit_readers();
    }
    bind_writes();
    perform(last);
  }

  // A callback may have assigned to a Variable, and others may then be reading its earlier value.
  bool has_the_latest_values() const {
    runner_.updated_.snapshot(workspace_.latest);
    const bool has_all = std::ranges::all_of(runner_.in_place_.writes(), [this](const auto& write) {
      return workspace_.latest[write.update] == workspace_.variables[write.variable];
    });
    workspace_.latest.clear();
    return has_all;
  }

  void commit() {
    if (std::exchange(excludes_readers_, false)) {
      for (const auto& [compute, update, variable] : runner_.in_place_.writes())
        workspace_.updates[update]->keep_only(runner_.devices_[compute->side]);
    } else {
      runner_.updated_.exclude_readers();
    }
    runner_.updated_.commit(workspace_.updates);
  }

  // Undoes the writes in place of a run that has failed, and lets the Variables be read again.
  void withdraw() {
    try {
      for (const auto& write : std::span(runner_.in_place_.writes()).first(patches_done_))
        runner_.in_place_.undo(write, frame(write.compute->side), workspace_.addresses);
    } catch (...) {
      runner_.updated_.admit_readers();
      throw;
    }
    runner_.updated_.admit_readers();
  }

  void read_variables() const {
    if (!call_.variables.empty()) {
      workspace_.variables.assign(call_.variables.begin(), call_.variables.end());
      return;
    }
    runner_.read_.snapshot(workspace_.variables);
    runner_.precomputed_.fill_in(workspace_.variables);
  }

  void bind_operands() {
    bind_givens(Side::host);
    if (accelerator_ != nullptr) on(Side::device, std::nullopt, [&] { bind_givens(Side::device); });
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      on(plan_.output_sides[i], std::nullopt,
         [&] { i < program_.result_count() ? bind_result(i) : bind_update(i); });
    }
    if (accelerator_ != nullptr) {
      on(Side::device, std::nullopt, [&] { open_device_checks(); });
      streaming_.room = frame(Side::device).arena();
    }
    if (runner_.in_place_.has_patches()) bind_patches();
  }

  void bind_patches() {
    // The callback for progress may read a Variable.
    const bool reports =
        call_.progress != nullptr && *call_.progress && runner_.tile_needs_.tiles > 0;
    excludes_readers_ = !reports && runner_.in_place_.claim(runner_.updated_);
    bind_writes();
  }

  void bind_writes() const {
    for (const InPlaceUpdates::Write& write : runner_.in_place_.writes())
      on(write.compute->side, std::nullopt, [&] { bind_write(write); });
  }

  void bind_write(const InPlaceUpdates::Write& write) const {
    const Side side = write.compute->side;
    const ValueId output = program_.outputs[program_.result_count() + write.update];
    VariableState& variable = *program_.updated[write.update];
    std::shared_ptr<VariableValue>& next = workspace_.updates[write.update];
    next = workspace_.variables[write.variable];
    bool copied = false;
    const Tensor current = next->on(runner_.devices_[side], variable, allocator_on(side), copied);
    if (!excludes_readers_) {
      next = variable.new_value(runner_.devices_[side], allocator_on(side));
      if (runner_.in_place_.has_patches()) copy(output, current, next->first());
    }
    frame(side).bind(output, excludes_readers_ ? current : next->first());
  }

  void bind_givens(Side side) {
    if (!workspace_.frames[side]) {
      workspace_.frames[side].emplace(program_, plan_, side, runner_.backends_, counters_,
                                      workspace_.is_first);
    }
    frame(side).begin();
    bind_inputs(side);
    if (!program_.variables.empty()) bind_variables(side);
  }

  // Whether the check for bad indices can wait until a result is read. That needs a result on the
  // device to carry the check. It also needs the updates to be guarded against bad indices, which
  // they are not for indices inside a loop, or for those that follow from a patch.
  bool can_defer_fault() const {
    const auto sides = std::span(plan_.output_sides).first(program_.result_count());
    const auto checks_in_a_loop = [](const Instruction& instruction) {
      return instruction.checks_indices && loop_in(instruction.operation) != nullptr;
    };
    return std::ranges::count(sides, Side::device) > 0 &&
           !runner_.in_place_.has_unguarded_patches() &&
           (program_.updated.empty() ||
            std::ranges::none_of(program_.instructions, checks_in_a_loop));
  }

  Frame& frame(Side side) const { return *workspace_.frames[side]; }
  Backend& backend(Side side) const { return runner_.backends_[side]; }
  Allocator allocator_on(Side side) const { return allocator(backend(side), counters_); }
  IndexFault* fault_address() const { return device_fault_ ? device_fault_->address() : nullptr; }

  template <class Copy>
  void timed_copy(ValueId value, Device from, Device to, const Copy& work) const {
    stopwatch_ ? stopwatch_->time_copy(value, from, to, work) : work();
  }
  void copy(ValueId value, const Tensor& from, const Tensor& to) const {
    timed_copy(value, from.device(), to.device(),
               [&] { copy_tensor(from, to, *runner_.backends_.device, counters_); });
  }

  bool serves_in_place(const Tensor& tensor, ValueId value, Side side) const {
    return usable_in_place(tensor, runner_.devices_[side]) &&
           (!workspace_.replay || suits_replay(tensor, value, side));
  }

  bool suits_replay(const Tensor& tensor, ValueId value, Side side) const {
    if (!workspace_.replay->needs_staging(value, tensor.data())) return true;
    try {
      frame(side).staging(value);
      return false;
    } catch (const MemoryError& error) {
      log_message(LogLevel::info, std::string("there is no room to replay: ") + error.what());
      workspace_.replay.reset();
      return true;
    }
  }

  void bind_inputs(Side side) const {
    for (const ValueId value : plan_.memory[side].inputs) {
      const Tensor& given = *call_.inputs[value];
      const bool is_streamed = accelerator_ != nullptr && plan_.streamed_inputs.contains(value) &&
                               given.device() == runner_.devices_[Side::device] &&
                               TensorData::of(given).contiguous;
      const Tensor& used =
          is_streamed || serves_in_place(given, value, side) ? given : frame(side).staging(value);
      if (&used != &given) copy(value, given, used);
      frame(side).bind(value, used);
    }
  }

  void bind_variables(Side side) const {
    for (const ValueId id : plan_.memory[side].variables) {
      const Value& value = program_.values[id];
      const std::size_t number = value.variable.value();
      bool copied = false;
      frame(side).bind(
          id, workspace_.variables[number]->on(runner_.devices_[side], *program_.variables[number],
                                               allocator_on(side), copied));
      if (copied) counters_.count_transfer(value.bytes());
    }
  }

  // The tensor that a result ends up in after any staging: a new tensor if one was made, and
  // otherwise the caller's target. On the host, a target that kernels cannot write gets no new
  // tensor, since the staging buffer serves and is allocated only once.
  const Tensor& home_of(std::size_t i) const {
    return i < results_.size() && !TensorData::is_absent(results_[i]) ? results_[i]
                                                                      : *call_.targets[i];
  }

  void bind_result(std::size_t i) {
    const ValueId value = program_.outputs[i];
    const Side side = plan_.output_sides[i];
    if (call_.targets.empty() ||
        (side == Side::device && !usable_in_place(*call_.targets[i], runner_.devices_[side]))) {
      const TensorType& type = program_.values[value].type;
      results_.resize(program_.result_count());
      results_[i] =
          dense_tensor(type.dtype, type.shape, runner_.result_pools_[i]->take(allocator_on(side)));
    }
    frame(side).bind(
        value, serves_in_place(home_of(i), value, side) ? home_of(i) : frame(side).staging(value));
  }

  void bind_update(std::size_t i) const {
    if (runner_.in_place_.contains(i - program_.result_count())) {
      workspace_.updates.emplace_back();
      return;
    }
    const Side side = plan_.output_sides[i];
    VariableState& variable = *program_.updated[i - program_.result_count()];
    workspace_.updates.push_back(variable.new_value(runner_.devices_[side], allocator_on(side)));
    frame(side).bind(program_.outputs[i], workspace_.updates.back()->first());
  }

  void deliver(std::size_t i) const {
    const ValueId value = program_.outputs[i];
    Frame& made_in = frame(plan_.output_sides[i]);
    const Tensor& home = home_of(i);
    if (&made_in.buffer(value) != TensorData::of(home).buffer.get())
      copy(value, made_in.staging(value), home);
    attach_checks(home);
    if (call_.targets.empty() || &home == call_.targets[i]) return;
    copy(value, home, *call_.targets[i]);
    attach_checks(*call_.targets[i]);
  }

  void open_device_checks() {
    inherited_checks_ = open_checks(call_.inputs);
    // Values from an earlier run's bad index must not reach the Variables, nor reach the host
    // through tiles, so those checks cannot be deferred.
    const bool streams = runner_.tile_needs_.room_bytes > 0;
    if (!program_.updated.empty() || streams) {
      for (const auto& check : std::exchange(inherited_checks_, {})) check->verify();
    }
    if (program_.index_checks.empty() || streams) return;
    device_fault_ = runner_.faults_.next(allocator_on(Side::device));
  }

  void attach_checks(const Tensor& result) const {
    if (TensorData::of(result).buffer->device().is_cpu()) return;
    DeferredChecks checks = inherited_checks_;
    if (device_fault_) checks.push_back(device_fault_);
    TensorData::of(result).buffer->set_checks(std::move(checks));
  }

  bool replayed() {
    if (!workspace_.replay || stopwatch_) return false;
    bool done = false;
    on(Side::device, std::nullopt,
       [&] { done = workspace_.replay->run(frame(Side::device), fault_address()); });
    if (done && runner_.in_place_.has_patches()) patches_done_ = runner_.in_place_.writes().size();
    return done;
  }

  void perform(const Compute& compute) {
    IndexFault host_fault;
    Operands operands =
        frame(compute.side)
            .operands(compute, compute.side == Side::host ? &host_fault : fault_address(),
                      workspace_.addresses);
    operands.streaming = &streaming_;
    operands.heap = &workspace_.heap;
    const Instruction& instruction = compute.work_in(program_);
    const NamedRange range(accelerator_, instruction.label.c_str());
    const bool overwrites = plan_.ends_in_place && excludes_readers_;
    const auto work = [&] {
      // A failure between two launches would leave some Variables overwritten. So the accelerator
      // gets them as one recording, of which it launches all or nothing. The host's elementwise
      // kernels never fail.
      if (overwrites && compute.side == Side::device) {
        has_overwritten_ = workspace_.last_action->run(frame(Side::device), fault_address());
        return;
      }
      const bool is_journalled =
          call_.journal != nullptr && compute.side == Side::host && has_effects(instruction);
      if (is_journalled && call_.journal->recall(operands.outputs)) return;
      launch(*compute.kernel, operands, counters_);
      has_overwritten_ = overwrites;
      if (instruction.in_place) ++patches_done_;
      if (is_journalled) call_.journal->keep(program_, instruction, operands.outputs);
    };
    on(compute.side, compute.instruction,
       [&] { stopwatch_ ? stopwatch_->time(compute, work) : work(); });
    throw_if_faulted(host_fault, program_.index_checks);
  }

  void perform(const Transfer& transfer) {
    std::byte* on_host = frame(Side::host).address(transfer.value);
    std::byte* on_device = frame(Side::device).address(transfer.value);
    Buffer& buffer = frame(Side::device).buffer(transfer.value);
    const std::size_t bytes = program_.values[transfer.value].bytes();
    const auto work = [&] {
      if (transfer.to == Side::device) {
        buffer.write(on_host, on_device, bytes);
        return;
      }
      // The host must never see a value that came from a bad index.
      for (const auto& check : inherited_checks_) check->verify();
      if (device_fault_) device_fault_->verify_so_far();
      buffer.read(on_device, on_host, bytes);
    };
    const Device from = backend(transfer.to == Side::host ? Side::device : Side::host).device();
    on(Side::device, std::nullopt,
       [&] { timed_copy(transfer.value, from, runner_.devices_[transfer.to], work); });
    counters_.count_transfer(bytes);
  }

  Runner& runner_;
  const Program& program_;
  const Plan& plan_;
  Counters& counters_;
  Workspace& workspace_;
  const RunCall& call_;
  /// Null if the plan does not use the accelerator.
  Accelerator* accelerator_;
  std::unique_ptr<Stopwatch> stopwatch_;
  std::vector<Tensor> results_;
  ProgressMeter meter_;
  Streaming streaming_;
  DeferredChecks inherited_checks_;
  std::shared_ptr<DeviceFault> device_fault_;
  /// Whether it writes into the Variables' current values, and how far it has come with that.
  bool excludes_readers_ = false;
  bool has_overwritten_ = false;
  std::size_t patches_done_ = 0;
};

Runner::Runner(std::shared_ptr<const Program> program, Plan plan, Backends backends,
               Counters& counters)
    : program_(std::move(program)),
      plan_(std::move(plan)),
      backends_(std::move(backends)),
      devices_{backends_.host->device(), backends_.device->device()},
      counters_(counters),
      uses_device_(plan_.uses(Side::device)),
      tile_needs_(plan_.tile_needs()),
      result_pools_(result_pools(*program_, plan_)),
      faults_(program_),
      takes_turns_(has_to_take_turns(plan_)),
      precomputed_(*program_, plan_, backends_, counters),
      read_(precomputed_.variables_read()),
      updated_(program_->updated),
      in_place_(*program_, plan_),
      idle_memory_([this](Device device) {
        return (device.is_cpu() || device == devices_.device) &&
               give_back(device.is_cpu() ? Side::host : Side::device);
      }) {
  for (const auto& variable : program_->updated) variable->add_updater();
}

Runner::~Runner() {
  for (const auto& variable : program_->updated) variable->remove_updater();
}

std::unique_ptr<Runner::Workspace> Runner::make_workspace(bool is_first) {
  auto workspace = std::make_unique<Workspace>();
  workspace->is_first = is_first;
  const auto record = [this](std::optional<Replay>& replay, Replay::Part part) {
    replay.emplace(*program_, plan_, part, *backends_.device, counters_);
  };
  if (plan_.replayed) record(workspace->replay, Replay::Part::revocable_actions);
  if (plan_.ends_in_place && uses_device_)
    record(workspace->last_action, Replay::Part::last_action);
  return workspace;
}

// Work may still be in flight in a workspace that is returned to the pool, but the accelerator
// orders the next run's work after it. A workspace whose run has failed is dropped.
std::vector<Tensor> Runner::run(const RunCall& call) {
  // The locks come first, so that runs that take turns share one workspace.
  const std::scoped_lock turn(updated_);
  std::unique_lock alone(running_, std::defer_lock);
  if (takes_turns_) alone.lock();
  if (!first_is_taken_.exchange(true, std::memory_order_acquire)) return run_in_first(call);
  std::unique_ptr<Workspace> workspace = others_.take();
  if (!workspace) workspace = make_workspace(/*is_first=*/false);
  std::vector<Tensor> results = Run(*this, *workspace, call)();
  if (!plan_.frugal) others_.put(std::move(workspace));
  return results;
}

std::vector<Tensor> Runner::run_in_first(const RunCall& call) {
  try {
    if (!first_) first_ = make_workspace(/*is_first=*/true);
    std::vector<Tensor> results = Run(*this, *first_, call)();
    first_is_taken_.store(false, std::memory_order_release);
    return results;
  } catch (...) {
    first_.reset();
    first_is_taken_.store(false, std::memory_order_release);
    throw;
  }
}

bool Runner::give_back(Side side) {
  bool any = false;
  for (std::size_t i = 0; i < result_pools_.size(); ++i) {
    const bool is_large = program_->values[program_->outputs[i]].bytes() >= kLargeBufferBytes;
    if (is_large && plan_.output_sides[i] == side) any |= result_pools_[i]->clear();
  }
  if (first_is_taken_.exchange(true, std::memory_order_acquire)) return any;
  if (first_ && first_->frames[side] && first_->frames[side]->holds_much()) {
    first_.reset();
    any = true;
  }
  first_is_taken_.store(false, std::memory_order_release);
  return any;
}

}  // namespace muricea
