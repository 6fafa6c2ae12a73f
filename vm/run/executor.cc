#include "muricea/vm/run/executor.h"

#include <utility>

#include "muricea/core/tensor_data.h"
#include "muricea/vm/run/journal.h"

namespace muricea {
namespace {

bool passes_through(const RunCall& call) {
  // With less data than this, running in tiles costs more than overlapping the copies saves.
  constexpr std::size_t kLeastBytes = std::size_t{64} << 20;
  std::size_t bytes = 0;
  for (const auto list : {call.inputs, call.targets}) {
    for (const Tensor* tensor : list) {
      if (!tensor->device().is_cpu()) return false;
      bytes += TensorData::of(*tensor).bytes();
    }
  }
  return !call.targets.empty() && bytes >= kLeastBytes;
}

}  // namespace

Executor::Executor(std::shared_ptr<const Program> program, Backends backends, Planner planner,
                   std::shared_ptr<Counters> counters)
    : program_(std::move(program)),
      backends_(std::move(backends)),
      planner_(std::move(planner)),
      counters_(std::move(counters)) {
  adopt({.input_sides = std::vector(program_->input_count, Side::host)});
}

std::vector<Tensor> Executor::run(RunCall call) {
  Journal journal;
  // Each recoverable error takes work or memory off the accelerator, so this loop ends.
  while (true) {
    const std::shared_ptr<Runner> runner = runner_for(call);
    if (runner->uses_device()) call.journal = &journal;
    try {
      std::vector<Tensor> results = runner->run(call);
      ++counters_->runs;
      return results;
    } catch (const RecoverableError& recoverable) {
      if (backends_.device->lost() || !runner->uses_device()) throw DeviceError(recoverable.what());
      fall_back(*runner, recoverable);
      journal.rewind();
    }
  }
}

void Executor::give_back() {
  const std::scoped_lock lock(mutex_);
  for (const Side side : {Side::host, Side::device}) runner_->give_back(side);
}

std::shared_ptr<const Plan> Executor::plan() const {
  const std::scoped_lock lock(mutex_);
  return {runner_, &runner_->plan()};
}

std::shared_ptr<Runner> Executor::runner_for(const RunCall& call) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(has_run_, true)) {
    PlanConstraints seen{.input_sides = {}, .passes_through = passes_through(call)};
    for (const Tensor* input : call.inputs) {
      seen.input_sides.push_back(input->device().is_cpu() ? Side::host : Side::device);
    }
    if (seen.input_sides != constraints_.input_sides || seen.passes_through) adopt(std::move(seen));
  }
  if (runner_->uses_device() && backends_.device->lost()) adopt(constraints_);
  return runner_;
}

void Executor::fall_back(const Runner& failed, const RecoverableError& recoverable) {
  const std::scoped_lock lock(mutex_);
  if (runner_.get() != &failed) return;  // another thread has already fallen back
  if (recoverable.out_of_memory && adopt_leaner_plan()) {
    if (runner_->plan().fallbacks() > failed.plan().fallbacks()) {
      backends_.device->report_failure(recoverable.what());
    }
    return;
  }
  PlanConstraints constraints = constraints_;
  if (recoverable.instruction) {
    constraints.failed_instructions.emplace(*recoverable.instruction, recoverable.what());
  } else {
    constraints.device_failure = recoverable.what();
  }
  adopt(std::move(constraints));
  backends_.device->report_failure(recoverable.what());
}

bool Executor::adopt_leaner_plan() {
  const std::size_t peak = runner_->plan().memory.device.peak_bytes;
  const auto is_leaner = [&] { return runner_->plan().memory.device.peak_bytes < peak; };
  PlanConstraints constraints = constraints_;
  constraints.short_of_memory = true;
  adopt(constraints);
  if (is_leaner()) return true;
  constraints.most_bytes = peak / 2;
  adopt(std::move(constraints));
  return is_leaner();
}

// If the planner throws, nothing has changed, and the next run tries the old plan again.
void Executor::adopt(PlanConstraints constraints) {
  runner_ =
      std::make_shared<Runner>(program_, planner_(constraints, *counters_), backends_, *counters_);
  constraints_ = std::move(constraints);
}

}  // namespace muricea
