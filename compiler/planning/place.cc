#include "muricea/compiler/planning/place.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "muricea/compiler/planning/estimate.h"
#include "muricea/compiler/planning/prepare.h"
#include "muricea/core/base/out_of_memory.h"
#include "muricea/core/base/text.h"

namespace muricea {
namespace {

// The side that the program as a whole is meant for, and why.
struct Intent {
  Side side;
  std::string reason;
};

Intent intent(Placement placement, const std::optional<BySide<double>>& estimate) {
  if (estimate) {
    return {estimate->device < estimate->host ? Side::device : Side::host, "estimated quicker"};
  }
  if (placement == Placement::cpu) return {Side::host, "placement is cpu"};
  return {Side::device, placement == Placement::prefer_cuda ? "placement is prefer_cuda"
                                                            : "placement is require_cuda"};
}

// Why an instruction has no kernel on the accelerator.
struct Refusal {
  std::string reason;
  bool failed = false;
};

std::optional<Refusal> try_accelerator(Compute& compute, const Program& program,
                                       const Preparer& preparer, const Backends& backends,
                                       const PlanConstraints& constraints) {
  if (constraints.device_failure) return Refusal{*constraints.device_failure};
  if (const auto found = constraints.failed_instructions.find(compute.instruction);
      found != constraints.failed_instructions.end()) {
    return Refusal{found->second};
  }
  if (auto unusable = backends.device->start()) return Refusal{std::move(*unusable)};
  if (auto refusal =
          offer_of(*backends.device, program.instructions[compute.instruction]).refusal) {
    return Refusal{std::move(*refusal)};
  }
  const auto next_failed = constraints.failed_instructions.upper_bound(compute.instruction);
  const std::size_t end = next_failed == constraints.failed_instructions.end()
                              ? program.instructions.size()
                              : next_failed->first;
  try {
    preparer.prepare(compute, end);
    return std::nullopt;
  } catch (const HeapExhausted&) {
    throw;
  } catch (const DeviceError& error) {
    return Refusal{error.what(), true};
  } catch (const MemoryError& error) {
    return Refusal{error.what(), true};
  }
}

}  // namespace

void check_fallback(const PlanOptions& options, const Instruction& instruction,
                    const Backends& backends, const std::string& reason) {
  if (options.placement != Placement::require_cuda) return;
  fail<DeviceError>("require_cuda: {} cannot run on {}: {}", instruction.label,
                    backends.device->device(), reason);
}

Plan place(const Program& program, const PlanOptions& options, const Backends& backends,
           const PlanConstraints& constraints, Counters& counters) {
  Plan plan;
  plan.input_sides = constraints.input_sides;
  if (options.placement == Placement::automatic) {
    plan.estimate = estimate_seconds(program, backends, plan.input_sides, options.expected_runs);
    plan.estimate->device = std::max(plan.estimate->device, options.least_device_seconds);
  }
  const Intent meant = intent(options.placement, plan.estimate);
  KernelPolicy policy = options.kernels;
  policy.spare_memory = constraints.short_of_memory;
  policy.may_be_recorded =
      options.replay && options.device_memory_limit == 0 && !constraints.short_of_memory;
  const Preparer preparer(program, backends, policy, counters);
  for (std::size_t i = 0; i < program.instructions.size();) {
    const Instruction& instruction = program.instructions[i];
    Compute compute{.instruction = i, .side = Side::host, .kernel = {}, .reason = meant.reason};
    if (std::holds_alternative<Inspection>(instruction.operation)) {
      compute.reason = Inspection::kReason;
    } else if (std::holds_alternative<CustomCall>(instruction.operation) &&
               has_effects(instruction)) {
      compute.reason = "its effects are on the host";
    } else if (meant.side == Side::device) {
      compute.side = Side::device;
      if (const auto refusal = try_accelerator(compute, program, preparer, backends, constraints)) {
        check_fallback(options, instruction, backends, refusal->reason);
        if (refusal->failed) backends.device->report_failure(refusal->reason);
        compute.side = Side::host;
        compute.bodies.clear();
        compute.reason = "fallback: " + refusal->reason;
        compute.fell_back = true;
      }
    }
    // After a fallback, later instructions may still run on the accelerator, so they must not be
    // merged into this one.
    const bool all_on_host = meant.side == Side::host || constraints.device_failure ||
                             (compute.fell_back && backends.device->start());
    if (!compute.kernel)
      preparer.prepare(compute, all_on_host ? program.instructions.size() : i + 1);
    i += compute.count;
    plan.actions.emplace_back(std::move(compute));
  }
  return plan;
}

}  // namespace muricea
