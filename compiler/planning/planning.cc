#include "muricea/compiler/planning/planning.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/out_of_core/price.h"
#include "muricea/compiler/planning/budget.h"
#include "muricea/compiler/planning/dependencies.h"
#include "muricea/compiler/planning/in_tiles.h"
#include "muricea/compiler/planning/place_precomputations.h"
#include "muricea/compiler/planning/plan_memory.h"
#include "muricea/compiler/planning/transfers.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/precomputation.h"
#include "muricea/vm/out_of_core/tiled_work.h"

namespace muricea {
namespace {

// Tiles would write some parts of a Variable while others can still fail.
bool can_end_in_place(const Program& program, const Plan& plan) {
  return !program.overwritable.empty() && !std::get<Compute>(plan.actions.back()).merged;
}

bool can_replay(const Plan& plan, const PlanOptions& options) {
  // A recording costs time and memory for each launch, so loops must not add too many launches.
  constexpr double kMostLaunchesFromLoops = 10'000;
  const double from_loops = plan.part_count() - static_cast<double>(plan.actions.size());
  // A replay may need staging memory beyond the plan's peak, which a memory limit does not allow.
  return options.replay && options.device_memory_limit == 0 && !plan.uses(Side::host) &&
         plan.part_count() > (plan.ends_in_place ? 2 : 1) && from_loops <= kMostLaunchesFromLoops;
}

std::set<ValueId> inputs_only_streamed(const Program& program, const Plan& plan) {
  std::set<ValueId> inputs;
  for (ValueId input = 0; input < program.input_count; ++input) inputs.insert(input);
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || (compute->tiled && compute->tiled->side == Side::device)) continue;
    for (const ValueId input : compute->work_in(program).inputs) inputs.erase(input);
  }
  return inputs;
}

// The time without tiles, when all inputs are copied first and all results last. It uses the same
// model as the price of tiles.
double seconds_without_overlap(const Program& program, const DeviceSpeed& speed) {
  double seconds = 0;
  for (const Instruction& each : program.instructions)
    seconds += out_of_core::work_seconds(each.work, speed);
  double bytes = 0;
  for (ValueId input = 0; input < program.input_count; ++input)
    bytes += static_cast<double>(program.values[input].bytes());
  for (const ValueId output : program.outputs)
    bytes += static_cast<double>(program.values[output].bytes());
  return seconds + bytes / speed.copy_bytes_per_second;
}

PlanOptions kept_on(Side side, PlanOptions options) {
  if (side == Side::host) {
    options.placement = Placement::cpu;
  } else if (options.placement != Placement::require_cuda) {
    options.placement = Placement::prefer_cuda;
  }
  return options;
}

class Planning {
 public:
  Planning(const Program& program, const PlanOptions& options, const Backends& backends,
           Counters& counters)
      : program_(program), options_(options), backends_(backends), counters_(counters) {}

  Plan make(const PlanConstraints& constraints) const {
    return without_large_host_values(within_the_card(constraints));
  }

 private:
  Plan within_the_card(PlanConstraints constraints) const {
    Plan plan = whole(options_, constraints);
    const Budget budget = device_budget(program_, plan, options_, *backends_.device, constraints);
    if (plan.memory.device.peak_bytes <= budget.for_whole) {
      return constraints.passes_through ? overlapped(std::move(plan), budget) : plan;
    }
    if (!std::exchange(constraints.short_of_memory, true)) plan = whole(options_, constraints);
    const std::size_t peak = plan.memory.device.peak_bytes;
    if (peak <= budget.for_whole) return plan;

    const Tiler tiler(Side::device, budget.for_tiles, budget.name, options_, backends_, counters_);
    const Regions regions = tiler.regions(program_, plan.actions);
    if (plan.estimate) {
      PlanOptions informed = options_;
      informed.least_device_seconds = tiler.seconds(regions);
      plan.estimate->device = std::max(plan.estimate->device, informed.least_device_seconds);
      if (plan.estimate->device >= plan.estimate->host) return whole(informed, constraints);
    }
    return with_actions(
        plan, tiler.actions(regions),
        format("whole, the plan needs {}, over {}", format_bytes(peak), budget.name));
  }

  Plan without_large_host_values(Plan plan) const {
    const std::size_t budget = options_.host_tile_bytes;
    if (plan.memory.host.arena_bytes <= budget) return plan;
    const Tiler tiler(Side::host, budget, {}, options_, backends_, counters_);
    return with_actions(plan, tiler.actions(tiler.regions(program_, plan.actions)),
                        plan.why_streamed);
  }

  Plan whole(const PlanOptions& options, const PlanConstraints& constraints) const {
    return completed(place(program_, options, backends_, constraints, counters_));
  }

  Plan completed(Plan plan) const {
    add_transfers(program_, plan);
    plan.ends_in_place = can_end_in_place(program_, plan);
    plan.replayed = can_replay(plan, options_);
    plan_memory(program_, plan);
    if (plan.replayed) find_dependencies(program_, plan);
    const bool streams = plan.tile_needs().room_bytes > 0;
    if (streams) plan.streamed_inputs = inputs_only_streamed(program_, plan);
    plan.real_time = options_.real_time;
    plan.frugal = streams || (options_.device_memory_limit > 0 && plan.uses(Side::device));
    return plan;
  }

  Plan with_actions(const Plan& old, std::vector<Action> actions, std::string why_streamed) const {
    Plan plan;
    plan.actions = std::move(actions);
    plan.input_sides = old.input_sides;
    plan.estimate = old.estimate;
    plan.why_streamed = std::move(why_streamed);
    return completed(std::move(plan));
  }

  // Tiles can pay even when everything fits, because one tile is computed while others are being
  // copied.
  Plan overlapped(Plan plan, const Budget& budget) const {
    constexpr double kLeastGain = 0.85;
    if (plan.uses(Side::host) || !program_.variables.empty()) return plan;
    PlanOptions trial = options_;
    // a trial that falls back is discarded, so it must not throw
    trial.placement = Placement::prefer_cuda;
    const Tiler tiler(Side::device, budget.for_tiles, budget.name, trial, backends_, counters_);
    const Regions regions = tiler.regions(program_, plan.actions);
    if (!std::ranges::all_of(regions.ranges(), &Regions::Range::in_tiles) ||
        regions.seconds() >
            kLeastGain * seconds_without_overlap(program_, backends_.device->speed())) {
      return plan;
    }
    Plan tiled = with_actions(plan, tiler.actions(regions), "copies and kernels overlap");
    return tiled.fallbacks() == 0 ? tiled : plan;
  }

  const Program& program_;
  const PlanOptions& options_;
  const Backends& backends_;
  Counters& counters_;
};

}  // namespace

Plan make_plan(const Program& program, const PlanOptions& options, const Backends& backends,
               const PlanConstraints& constraints, Counters& counters) {
  return with_parallel_setup(backends.host->threads(), [&](SetupQueue& setup) {
    PlanOptions deferring = options;
    deferring.kernels.setup = &setup;
    Plan plan = Planning(program, deferring, backends, counters).make(constraints);
    plan.precomputations = place_precomputations(program, plan);
    for (std::size_t i = 0; i < plan.precomputations.size(); ++i) {
      PlannedPrecomputation& planned = plan.precomputations[i];
      const PlanOptions own = kept_on(planned.side, deferring);
      planned.plan = std::make_shared<const Plan>(
          Planning(*program.precomputations[i]->program, own, backends, counters)
              .make({.input_sides = {}, .short_of_memory = constraints.short_of_memory}));
    }
    count_precomputations(program, plan);
    return plan;
  });
}

}  // namespace muricea
