#include "muricea/vm/run/precomputed_values.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "muricea/core/tensor_data.h"
#include "muricea/vm/run/runner.h"
#include "muricea/vm/transfer.h"

namespace muricea {
namespace {

// Large arenas are shared, but many middling ones would add up, for work that seldom runs.
bool holds_idle_arena(const Plan& plan) {
  constexpr std::size_t kMostKeptBytes = std::size_t{32} << 10;
  const std::size_t bytes = plan.memory.host.arena_bytes + plan.memory.device.arena_bytes;
  return !plan.real_time && bytes > kMostKeptBytes && bytes < kLargeBufferBytes;
}

}  // namespace

PrecomputedValues::PrecomputedValues(const Program& program, const Plan& plan,
                                     const Backends& backends, Counters& counters)
    : program_(program),
      backends_(backends),
      counters_(counters),
      variables_read_(program.variables) {
  std::unordered_map<const VariableState*, std::pair<std::size_t, std::size_t>> placeholders;
  entries_.reserve(program.precomputations.size());
  for (std::size_t i = 0; i < program.precomputations.size(); ++i) {
    const Precomputation& each = *program.precomputations[i];
    const PlannedPrecomputation& planned = plan.precomputations[i];
    // A real-time run may neither take another Machine's lock, nor leave its first work to another.
    entries_.push_back(
        {.precomputation = &each,
         .planned = &planned,
         .first_source = variables_read_.size(),
         .places = {},
         .results =
             plan.real_time && planned.side == Side::host
                 ? std::make_shared<PrecomputedResults>()
                 : each.results_on(planned.side == Side::host ? nullptr : backends.device.get())});
    const VariableStates& sources = each.program->variables;
    variables_read_.insert(variables_read_.end(), sources.begin(), sources.end());
    for (std::size_t result = 0; result < each.placeholders.size(); ++result)
      placeholders[each.placeholders[result].get()] = {i, result};
  }
  for (std::size_t place = 0; place < program.variables.size(); ++place) {
    const auto found = placeholders.find(program.variables[place].get());
    if (found == placeholders.end()) continue;
    const auto [entry, result] = found->second;
    entries_[entry].places.emplace_back(result, place);
    variables_read_[place] = nullptr;
  }
}

void PrecomputedValues::fill_in(VariableValues& snapshot) {
  for (Entry& entry : entries_) {
    const Sources sources = Sources(snapshot).subspan(
        entry.first_source, entry.precomputation->program->variables.size());
    PrecomputedResults& results = *entry.results;
    const std::scoped_lock lock(results.mutex);
    if (!results.is_valid ||
        !std::ranges::equal(results.versions, sources, {}, {}, &VariableValue::version)) {
      on(entry.planned->side, entry.planned->reader, [&] { compute(entry, sources); });
    }
    for (const auto& [result, place] : entry.places) snapshot[place] = results.values[result];
  }
  // Other Machines may now write the sources in place. An accelerator keeps its work in order.
  snapshot.resize(program_.variables.size());
}

void PrecomputedValues::compute(Entry& entry, Sources sources) {
  PrecomputedResults& results = *entry.results;
  results.is_valid = false;
  make_room(entry);
  if (!entry.run) {
    entry.run = [runner = std::make_shared<Runner>(entry.precomputation->program,
                                                   *entry.planned->plan, backends_, counters_)](
                    const RunCall& call) { runner->run(call); };
  }
  entry.run({.targets = entry.targets, .variables = sources});
  // Work on constants alone is never repeated, so their copies on the device can go.
  if (sources.empty() || holds_idle_arena(*entry.planned->plan)) entry.run = nullptr;
  results.versions.resize(sources.size());
  std::ranges::transform(sources, results.versions.begin(), &VariableValue::version);
  results.is_valid = true;
}

// A result that no run is reading is overwritten. It then keeps its address, which a recording
// relies on, and a real-time run allocates nothing.
void PrecomputedValues::make_room(Entry& entry) {
  const VariableStates& placeholders = entry.precomputation->placeholders;
  VariableValues& values = entry.results->values;
  values.resize(placeholders.size());
  entry.targets.resize(placeholders.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].use_count() == 1) {
      // `use_count` gives no memory ordering. Dropping a copy does.
      std::shared_ptr<VariableValue>(values[i]).reset();
      values[i]->keep_only(values[i]->origin());
    } else {
      const auto& [dtype, shape] = placeholders[i]->type();
      const Allocator allocate = allocator(backends_[entry.planned->side], counters_);
      values[i] = std::make_shared<VariableValue>(
          dense_tensor(dtype, shape, allocate(byte_size(dtype, shape))));
    }
    entry.targets[i] = &values[i]->first();
  }
}

}  // namespace muricea
