#include "muricea/vm/run/replay.h"

#include <algorithm>
#include <set>
#include <utility>

#include "muricea/core/base/log.h"
#include "muricea/core/base/out_of_memory.h"
#include "muricea/core/base/text.h"

namespace muricea {
namespace {

constexpr std::size_t kMostRecordings = 8;
constexpr std::size_t kMostAddresses = 2;
// Another thread's CUDA call can spoil the capture of a library's call, so replay is given up only
// after this many failures in a row.
constexpr int kMostFailures = 3;

}  // namespace

void Replay::Binding::assign(const Operands& given) {
  inputs.assign(given.inputs.begin(), given.inputs.end());
  outputs.assign(given.outputs.begin(), given.outputs.end());
  scratch = given.scratch;
  fault = given.fault;
}

Operands Replay::Binding::operands() const {
  return {.inputs = inputs,
          .outputs = outputs,
          .scratch = scratch,
          .fault = fault,
          .is_recorded = true};
}

bool Replay::Binding::matches(const Operands& given) const {
  return std::ranges::equal(inputs, given.inputs) && std::ranges::equal(outputs, given.outputs) &&
         fault == given.fault;
}

Replay::Replay(const Program& program, const Plan& plan, Part part, Accelerator& accelerator,
               Counters& counters)
    : actions_(part == Part::last_action ? std::span(plan.actions).last(1)
                                         : plan.revocable_actions()),
      part_(part),
      accelerator_(accelerator),
      counters_(counters),
      warm_(part == Part::last_action) {
  std::set<ValueId> anchored;
  for (std::size_t i = 0; i < actions_.size(); ++i) {
    if (compute(i).kernel->rebindable()) continue;
    const Instruction& instruction = compute(i).work_in(program);
    anchored.insert(instruction.inputs.begin(), instruction.inputs.end());
    anchored.insert(instruction.outputs.begin(), instruction.outputs.end());
  }
  for (const auto& [value, offset] : plan.memory.device.intermediates) anchored.erase(value);
  anchored_.assign(anchored.begin(), anchored.end());
  for (const ValueId value : anchored_) addresses_seen_[value];
}

bool Replay::needs_staging(ValueId value, const void* address) {
  const auto found = addresses_seen_.find(value);
  if (found == addresses_seen_.end() || !warm_ || failures_ == kMostFailures) return false;
  std::vector<const void*>& seen = found->second;
  if (seen.size() <= kMostAddresses && std::ranges::find(seen, address) == seen.end()) {
    seen.push_back(address);
  }
  return seen.size() > kMostAddresses;
}

bool Replay::run(const Frame& frame, IndexFault* fault) {
  if (!std::exchange(warm_, true) || failures_ == kMostFailures) return false;
  try {
    Recorded& recorded = recorded_for(frame, fault);
    rebind(recorded, frame, fault);
    recorded.recording->launch();
    counters_.kernels += recorded.kernels;
  } catch (const Error& error) {
    if (accelerator_.lost()) throw;
    recordings_.clear();
    const bool for_good = ++failures_ == kMostFailures;
    const char* how = part_ == Part::last_action ? "writing updates into new memory, not in place"
                                                 : "launched kernel by kernel";
    log_message(for_good ? LogLevel::warn : LogLevel::info,
                format("{} {}: {}", for_good ? "a Machine's runs are from now on" : "a run is", how,
                       error.what()));
    return false;
  }
  failures_ = 0;
  if (part_ == Part::revocable_actions) ++counters_.graph_launches;
  return true;
}

Replay::Recorded& Replay::recorded_for(const Frame& frame, IndexFault* fault) {
  addresses_.assign(1, frame.arena());
  for (const ValueId value : anchored_) addresses_.push_back(frame.address(value));
  if (const auto found = std::ranges::find(recordings_, addresses_, &Recorded::anchors);
      found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
    return *found;
  }

  Recorded recorded = record(frame, fault);
  if (part_ == Part::revocable_actions) ++counters_.graph_captures;
  if (recordings_.size() == kMostRecordings) recordings_.pop_back();
  return recordings_.emplace_front(std::move(recorded));
}

Operands Replay::operands_of(std::size_t action, const Frame& frame, IndexFault* fault) {
  Operands operands = frame.operands(compute(action), fault, addresses_);
  operands.is_recorded = true;
  return operands;
}

// An action's first launch waits for the last launch of each action that it depends on. Each of its
// other launches waits for the one before it.
Replay::Recorded Replay::record(const Frame& frame, IndexFault* fault) {
  Recorded recorded{addresses_};
  std::vector<Launch> launches;
  for (std::size_t i = 0; i < actions_.size(); ++i) {
    const Operands operands = operands_of(i, frame, fault);
    recorded.actions.emplace_back(operands);
    std::vector<std::size_t> after;
    for (const std::size_t earlier : compute(i).after) {
      after.push_back(recorded.starts[earlier + 1] - 1);
    }
    compute(i).kernel->for_each_part(operands, [&](const Kernel& part, const Operands& own) {
      const Binding& kept = recorded.launches.emplace_back(own);
      launches.push_back({&part, kept.operands(), std::exchange(after, {launches.size()})});
      recorded.kernels += static_cast<std::uint64_t>(part.launches());
    });
    recorded.starts.push_back(launches.size());
  }
  recorded.recording = accelerator_.record(launches);
  return recorded;
}

void Replay::rebind(Recorded& recorded, const Frame& frame, IndexFault* fault) {
  for (std::size_t i = 0; i < recorded.actions.size(); ++i) {
    const Operands operands = operands_of(i, frame, fault);
    if (recorded.actions[i].matches(operands)) continue;
    recorded.actions[i].assign(operands);
    std::size_t next = recorded.starts[i];
    const auto rebind_part = [&](const Kernel&, const Operands& own) {
      const std::size_t launch = next++;
      if (recorded.launches[launch].matches(own)) return;
      recorded.recording->rebind(launch, own);
      recorded.launches[launch].assign(own);
    };
    compute(i).kernel->for_each_part(operands, std::ref(rebind_part));
  }
}

}  // namespace muricea
