#include "muricea/compiler/planning/in_tiles.h"

#include <algorithm>
#include <utility>

#include "muricea/compiler/planning/fit_tiles.h"
#include "muricea/compiler/planning/prepare.h"
#include "muricea/core/base/out_of_memory.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/out_of_core/tiled_kernel.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops, and to split a region
namespace muricea {
namespace {

Instruction as_one_instruction(const out_of_core::Region& region, const TiledWork& work) {
  Instruction whole{Pieces{}, work.inputs, work.outputs, "tiles", {}, work.checks_indices};
  whole.work.bytes = operand_bytes(region.program, whole);
  return whole;
}

}  // namespace

Tiler::Tiler(Side side, std::size_t budget, std::string shortage, const PlanOptions& options,
             const Backends& backends, Counters& counters)
    : side_(side),
      budget_(budget),
      shortage_(std::move(shortage)),
      options_(options),
      backends_(backends),
      counters_(counters) {}

std::vector<Action> Tiler::actions(const Regions& regions) const {
  std::vector<Action> all;
  for (std::span ranges = regions.ranges(); !ranges.empty();) {
    const auto [first, end, in_tiles] = ranges.front();
    const Regions::Source& source = regions.source(first);
    // Instructions that the host has merged stay merged, unless one of them is tiled.
    const std::size_t merged = side_ == Side::host && source.can_tile ? source.compute->count : 0;
    const bool stays_merged = merged > 1 && source.instruction == source.compute->instruction &&
                              merged <= ranges.size() &&
                              std::ranges::none_of(ranges.first(merged), &Regions::Range::in_tiles);
    if (in_tiles) {
      add_in_tiles(regions, first, end, all);
    } else {
      all.emplace_back(stays_merged ? *source.compute : untiled(regions, first, too_small()));
    }
    ranges = ranges.subspan(stays_merged ? merged : 1);
  }
  return all;
}

double Tiler::seconds(const Regions& regions) const {
  double total = regions.seconds();
  for (const Regions::Range& range : regions.ranges()) {
    if (range.in_tiles) continue;
    const Instruction& instruction = regions.job(range.first).instruction;
    const auto* loop = std::get_if<Loop>(&instruction.operation);
    if (loop == nullptr) {
      total += backends_.host->offer(instruction).seconds;
      continue;
    }
    const auto bodies = bodies_of(*regions.source(range.first).compute, *loop);
    for (std::size_t i = 0; i < loop->unrollings.size(); ++i) {
      total += static_cast<double>(loop->passes(i, loop->expected_count())) *
               seconds(this->regions(*loop->unrollings[i].body, bodies[i]->actions));
    }
  }
  return total;
}

std::string Tiler::too_small() const { return "it has no tile that fits " + shortage_; }

void Tiler::add_in_tiles(const Regions& regions, std::size_t first, std::size_t end,
                         std::vector<Action>& actions) const {
  const out_of_core::Region region = regions.region(first, end);
  std::shared_ptr<const TiledWork> work;
  std::optional<std::string> failure;
  try {
    work = fit_tiles(region, {side_, budget_, options_.kernels}, backends_, counters_);
  } catch (const DeviceError& error) {
    failure = error.what();
  } catch (const HeapExhausted&) {
    throw;
  } catch (const MemoryError& error) {
    failure = error.what();
  }

  if (work) {
    const Regions::Source& source = regions.source(first);
    actions.emplace_back(
        Compute{.instruction = source.instruction,
                .side = Side::host,
                .kernel = tiled_kernel(work, backends_),
                .reason = source.compute->reason,
                .fell_back = source.compute->fell_back,
                .merged = std::make_shared<const Instruction>(as_one_instruction(region, *work)),
                .count = regions.source(end - 1).instruction + 1 - source.instruction,
                .tiled = work});
  } else if (side_ == Side::device && end - first > 1) {
    for (std::size_t job = first; job < end; ++job) add_in_tiles(regions, job, job + 1, actions);
  } else {
    for (std::size_t job = first; job < end; ++job) {
      actions.emplace_back(untiled(regions, job, failure.value_or(too_small())));
    }
    if (failure && side_ == Side::device) backends_.device->report_failure(*failure);
  }
}

Compute Tiler::untiled(const Regions& regions, std::size_t job, const std::string& reason) const {
  const Regions::Source& source = regions.source(job);
  const Instruction& instruction = regions.job(job).instruction;
  if (const auto* loop = std::get_if<Loop>(&instruction.operation);
      loop != nullptr && source.compute->computes_on() == side_) {
    // On the host, a fused loop already works in blocks.
    const bool is_blocked = side_ == Side::host && source.compute->bodies.empty();
    return is_blocked ? *source.compute : with_tiled_bodies(*source.compute, *loop);
  }
  if (!source.can_tile) return *source.compute;

  // A write in place belongs where its array is, which out of core is the host.
  const bool falls_back = side_ == Side::device && !instruction.in_place;
  if (falls_back) check_fallback(options_, instruction, backends_, reason);
  Compute compute{.instruction = source.instruction,
                  .side = Side::host,
                  .kernel = {},
                  .reason = falls_back ? "fallback: " + reason : source.compute->reason,
                  .fell_back = falls_back || source.compute->fell_back};
  if (regions.job(job).is_piece) compute.merged = std::make_shared<const Instruction>(instruction);
  prepare_alone(compute, instruction.operation, backends_, {}, counters_);
  return compute;
}

// A fused loop has had no need of plans for its bodies so far.
std::vector<std::shared_ptr<const Plan>> Tiler::bodies_of(const Compute& compute,
                                                          const Loop& loop) const {
  return compute.bodies.empty()
             ? plan_bodies(loop, compute.side, backends_, options_.kernels, counters_)
             : compute.bodies;
}

// With tiled bodies the loop itself runs on the host, and its states stay there between passes.
Compute Tiler::with_tiled_bodies(Compute compute, const Loop& loop) const {
  compute.bodies = bodies_of(compute, loop);
  for (std::size_t i = 0; i < loop.unrollings.size(); ++i) {
    const Program& body = *loop.unrollings[i].body;
    compute.bodies[i] =
        plan_body(body, Side::host, actions(regions(body, compute.bodies[i]->actions)));
    if (compute.bodies[i]->fallbacks() == 0 || compute.fell_back) continue;
    compute.fell_back = true;
    compute.reason = "fallback: of work in its body";
  }
  compute.side = Side::host;
  prepare_loop(compute, loop, backends_, {}, counters_);
  return compute;
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
