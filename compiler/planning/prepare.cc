#include "muricea/compiler/planning/prepare.h"

#include <utility>

#include "muricea/compiler/planning/plan_memory.h"
#include "muricea/core/base/error.h"
#include "muricea/core/base/log.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/loops/loop_kernel.h"

// NOLINTBEGIN(misc-no-recursion): once for each level of nested loops
namespace muricea {
namespace {

// The loop that runs the operation on this backend: itself, or the expansion of a composite that
// the backend does not claim.
const Loop* loop_for(const Backend& backend, const Operation& operation) {
  const auto* call = std::get_if<OpCall>(&operation);
  return call != nullptr && backend.claims(*call) ? nullptr : loop_in(operation);
}

}  // namespace

Offer offer_of(const Backend& backend, const Instruction& instruction) {
  const Loop* loop = loop_for(backend, instruction.operation);
  if (loop == nullptr || loop->fused) return backend.offer(instruction);
  Offer total;
  for (std::size_t i = 0; i < loop->unrollings.size(); ++i) {
    for (const Instruction& part : loop->unrollings[i].body->instructions) {
      const Offer offer = offer_of(backend, part);
      if (offer.refusal) return {.refusal = format("{} in it: {}", part.label, *offer.refusal)};
      total.seconds += offer.seconds * static_cast<double>(loop->passes(i, loop->expected_count()));
    }
  }
  return total;
}

Preparer::Preparer(const Program& program, const Backends& backends, const KernelPolicy& policy,
                   Counters& counters)
    : program_(program),
      backends_(backends),
      policy_(policy),
      counters_(counters),
      merger_(program) {}

void Preparer::prepare(Compute& compute, std::size_t end) const {
  if (prepare_merged(compute, end)) return;
  prepare_alone(compute, program_.instructions[compute.instruction].operation, backends_, policy_,
                counters_);
}

bool Preparer::prepare_merged(Compute& compute, std::size_t end) const {
  Backend& backend = backends_[compute.side];
  if (loop_for(backend, program_.instructions[compute.instruction].operation) != nullptr)
    return false;
  const auto takes_thin = [&](const ThinMatmul& thin) { return backend.takes_thin(thin, policy_); };
  const auto takes = [&](const MatmulChain& chain) { return backend.takes(chain, policy_); };
  auto merged = merger_.merge_thin(compute.instruction, end, takes_thin);
  if (!merged) merged = merger_.merge(compute.instruction, end, takes);
  if (!merged) return false;
  try {
    compute.kernel = backend.prepare(merged->instruction.operation, policy_, counters_);
  } catch (const DeviceError& error) {
    log_message(LogLevel::info,
                format("{} is not merged: {}", merged->instruction.label, error.what()));
    return false;
  }
  compute.merged = std::make_shared<const Instruction>(std::move(merged->instruction));
  compute.count = merged->count;
  return true;
}

void prepare_alone(Compute& compute, const Operation& operation, const Backends& backends,
                   const KernelPolicy& policy, Counters& counters) {
  Backend& backend = backends[compute.side];
  const Loop* loop = loop_for(backend, operation);
  if (loop == nullptr) {
    compute.kernel = backend.prepare(operation, policy, counters);
    return;
  }
  compute.bodies = loop->fused ? std::vector<std::shared_ptr<const Plan>>()
                               : plan_bodies(*loop, compute.side, backends, policy, counters);
  prepare_loop(compute, *loop, backends, policy, counters);
}

void prepare_loop(Compute& compute, const Loop& loop, const Backends& backends,
                  const KernelPolicy& policy, Counters& counters) {
  Backend& backend = backends[compute.side];
  const auto kernel_for = [&](const Pieces& pieces) {
    return pieces.pieces.empty() ? nullptr : backend.prepare(pieces, policy, counters);
  };
  LoopParts parts;
  parts.plans = compute.bodies;
  parts.clear = kernel_for(loop.clears);
  if (compute.bodies.empty()) {
    parts.whole = backend.prepare(loop, policy, counters);
  } else {
    parts.seed = kernel_for(loop.seeds);
    parts.copy = kernel_for(loop.copies);
    if (compute.side == Side::device) {
      const LoopSetup setup(*backends.device, policy, counters, parts.shared_bytes(Side::device));
      parts.gated = GatedLoop::make(loop, parts.plans[0], parts.copy, setup);
      parts.turns = Turns::make(loop, *parts.plans[0], setup);
    }
  }
  compute.kernel = loop_kernel(loop, std::move(parts), compute.side, backends);
}

std::vector<std::shared_ptr<const Plan>> plan_bodies(const Loop& loop, Side side,
                                                     const Backends& backends,
                                                     const KernelPolicy& policy,
                                                     Counters& counters) {
  std::vector<std::shared_ptr<const Plan>> bodies;
  bodies.reserve(loop.unrollings.size());
  for (const Loop::Unrolling& unrolling : loop.unrollings)
    bodies.push_back(plan_body(*unrolling.body, side, backends, policy, counters));
  return bodies;
}

std::shared_ptr<const Plan> plan_body(const Program& body, Side side, const Backends& backends,
                                      const KernelPolicy& policy, Counters& counters) {
  const Preparer preparer(body, backends, policy, counters);
  std::vector<Action> actions;
  for (std::size_t i = 0; i < body.instructions.size();) {
    Compute compute{.instruction = i, .side = side, .kernel = {}, .reason = "in the loop"};
    preparer.prepare(compute, body.instructions.size());
    i += compute.count;
    actions.emplace_back(std::move(compute));
  }
  return plan_body(body, side, std::move(actions));
}

std::shared_ptr<const Plan> plan_body(const Program& body, Side side, std::vector<Action> actions) {
  auto plan = std::make_shared<Plan>();
  plan->actions = std::move(actions);
  plan->input_sides.assign(body.input_count, side);
  plan->output_sides.assign(body.outputs.size(), side);
  plan_memory(body, *plan);
  return plan;
}

}  // namespace muricea
// NOLINTEND(misc-no-recursion)
