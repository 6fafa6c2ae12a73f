#include "muricea/compiler/prepare.h"

#include <utility>

#include "muricea/compiler/plan_memory.h"
#include "muricea/core/error.h"
#include "muricea/core/log.h"
#include "muricea/core/text.h"
#include "muricea/vm/loop_kernel.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

std::shared_ptr<const Plan> plan_body(const Program& body, Side side, const Backends& backends,
                                      Counters& counters) {
  auto plan = std::make_shared<Plan>();
  plan->input_sides.assign(body.input_count, side);
  plan->output_sides.assign(body.outputs.size(), side);
  const ProductMerger merger(body);
  for (std::size_t i = 0; i < body.instructions.size();) {
    Compute compute{.instruction = i, .side = side, .kernel = {}, .reason = "in the loop"};
    if (!prepare_merged(compute, merger, body.instructions.size(), backends[side], counters)) {
      prepare(compute, body, backends, counters);
    }
    i += compute.count;
    plan->actions.emplace_back(std::move(compute));
  }
  plan_memory(body, *plan);
  return plan;
}

}  // namespace

Offer offer_of(const Backend& backend, const Instruction& instruction) {
  const auto* loop = std::get_if<Loop>(&instruction.operation);
  if (loop == nullptr) return backend.offer(instruction);
  Offer total;
  const std::vector<std::int64_t> passes = loop->passes(loop->expected_count());
  for (std::size_t i = 0; i < passes.size(); ++i) {
    for (const Instruction& part : loop->strides[i].body->instructions) {
      const Offer offer = offer_of(backend, part);
      if (offer.refusal) return {.refusal = format("{} in it: {}", part.label, *offer.refusal)};
      total.seconds += offer.seconds * static_cast<double>(passes[i]);
    }
  }
  return total;
}

void prepare(Compute& compute, const Program& program, const Backends& backends,
             Counters& counters) {
  Backend& backend = backends[compute.side];
  const Operation& operation = program.instructions[compute.instruction].operation;
  const auto* loop = std::get_if<Loop>(&operation);
  if (loop == nullptr) {
    compute.kernel = backend.prepare(operation, counters);
    return;
  }
  std::vector<std::shared_ptr<const Plan>> bodies;
  bodies.reserve(loop->strides.size());
  for (const Loop::Stride& stride : loop->strides) {
    bodies.push_back(plan_body(*stride.body, compute.side, backends, counters));
  }
  compute.kernel =
      loop_kernel(*loop, bodies, loop->count ? nullptr : backend.prepare(loop->copies, counters),
                  compute.side, backends);
  compute.bodies = std::move(bodies);
}

bool prepare_merged(Compute& compute, const ProductMerger& merger, std::size_t end,
                    Backend& backend, Counters& counters) {
  std::optional<ProductMerger::Merged> merged = merger.merge(compute.instruction, end, backend);
  if (!merged) return false;
  try {
    compute.kernel = backend.prepare(merged->instruction.operation, counters);
  } catch (const DeviceError& error) {
    log_message(LogLevel::info,
                format("{} is not merged: {}", merged->instruction.label, error.what()));
    return false;
  }
  compute.merged = std::make_shared<const Instruction>(std::move(merged->instruction));
  compute.count = merged->count;
  return true;
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
