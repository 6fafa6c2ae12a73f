#include "muricea/vm/replay.h"

#include <algorithm>
#include <set>
#include <utility>

#include "muricea/core/error.h"
#include "muricea/core/log.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

constexpr std::size_t kMostRecordings = 8;
constexpr std::size_t kMostAddresses = 2;
// Another thread's call can spoil a capture, so only this many failures in a row are the end.
constexpr int kMostFailures = 3;

}  // namespace

Replay::Replay(const Program& program, const Plan& plan, Accelerator& accelerator,
               Counters& counters)
    : plan_(plan), accelerator_(accelerator), counters_(counters) {
  std::set<ValueId> anchored;
  for (std::size_t i = 0; i < plan.actions.size(); ++i) {
    kernels_ += static_cast<std::uint64_t>(compute(i).kernel->launches());
    if (compute(i).kernel->rebindable()) continue;
    const Instruction& instruction = program.instructions[compute(i).instruction];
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
  } catch (const Error& error) {
    if (accelerator_.lost()) throw;
    recordings_.clear();
    const bool for_good = ++failures_ == kMostFailures;
    log_message(for_good ? LogLevel::warn : LogLevel::info,
                format("{} launched kernel by kernel: {}",
                       for_good ? "a Machine's runs are from now on" : "a run is", error.what()));
    return false;
  }
  failures_ = 0;
  counters_.kernels += kernels_;
  ++counters_.graph_launches;
  return true;
}

Replay::Recorded& Replay::recorded_for(const Frame& frame, IndexFault* fault) {
  addresses_.clear();
  for (const ValueId value : anchored_) addresses_.push_back(frame.address(value));
  if (const auto found = std::ranges::find(recordings_, addresses_, &Recorded::anchors);
      found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
    return *found;
  }

  Recorded recorded{addresses_, std::vector<Binding>(plan_.actions.size()), nullptr};
  std::vector<Launch> launches;
  for (Binding& binding : recorded.bindings) {
    const Compute& next = compute(launches.size());
    launches.push_back(
        {next.kernel.get(), frame.operands(next, fault, binding.addresses), next.after});
    binding.fault = launches.back().operands.fault;
  }
  recorded.recording = accelerator_.record(launches);
  ++counters_.graph_captures;
  if (recordings_.size() == kMostRecordings) recordings_.pop_back();
  return recordings_.emplace_front(std::move(recorded));
}

void Replay::rebind(Recorded& recorded, const Frame& frame, IndexFault* fault) {
  for (std::size_t i = 0; i < recorded.bindings.size(); ++i) {
    Binding& binding = recorded.bindings[i];
    const Operands operands = frame.operands(compute(i), fault, addresses_);
    if (binding.addresses == addresses_ && binding.fault == operands.fault) continue;
    recorded.recording->rebind(i, operands);
    binding.addresses = addresses_;
    binding.fault = operands.fault;
  }
}

}  // namespace muricea
