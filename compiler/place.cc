#include "muricea/compiler/place.h"

#include <optional>
#include <string>
#include <utility>

#include "muricea/compiler/estimate.h"
#include "muricea/core/error.h"
#include "muricea/core/text.h"

namespace muricea {
namespace {

// Which side the program as a whole is meant for.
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

// A kernel on the accelerator, or the reason why there is none.
struct Attempt {
  std::unique_ptr<Kernel> kernel = {};
  std::string refusal = {};
  bool failed = false;
};

Attempt try_accelerator(const Program& program, std::size_t index, Accelerator& accelerator,
                        const Experience& experience, Counters& counters) {
  if (experience.device_failure) return {.refusal = *experience.device_failure};
  if (const auto found = experience.failed_instructions.find(index);
      found != experience.failed_instructions.end()) {
    return {.refusal = found->second};
  }
  if (auto unusable = accelerator.start()) return {.refusal = std::move(*unusable)};
  const Instruction& instruction = program.instructions[index];
  if (auto refusal = accelerator.offer(instruction).refusal)
    return {.refusal = std::move(*refusal)};
  try {
    return {.kernel = accelerator.prepare(instruction.operation, counters)};
  } catch (const DeviceError& error) {
    return {.refusal = error.what(), .failed = true};
  } catch (const MemoryError& error) {
    return {.refusal = error.what(), .failed = true};
  }
}

}  // namespace

Plan place(const Program& program, const PlanOptions& options, const Backends& backends,
           const Experience& experience, Counters& counters) {
  Plan plan;
  plan.input_sides = experience.input_sides;
  if (options.placement == Placement::automatic) {
    plan.estimate = estimate_seconds(program, backends, plan.input_sides, options.expected_runs);
  }
  const Intent meant = intent(options.placement, plan.estimate);
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    Compute compute{.instruction = i, .side = Side::host, .kernel = {}, .reason = meant.reason};
    if (std::holds_alternative<Inspection>(instruction.operation)) {
      compute.reason = "values are inspected on the host";
    } else if (meant.side == Side::device) {
      Attempt attempt = try_accelerator(program, i, *backends.device, experience, counters);
      if (attempt.kernel) {
        compute.side = Side::device;
        compute.kernel = std::move(attempt.kernel);
      } else if (options.placement == Placement::require_cuda) {
        fail<DeviceError>("require_cuda: {} cannot run on {}: {}", instruction.label,
                          backends.device->device(), attempt.refusal);
      } else {
        if (attempt.failed) backends.device->report_failure(attempt.refusal);
        compute.reason = "fallback: " + attempt.refusal;
        compute.fell_back = true;
      }
    }
    if (!compute.kernel) compute.kernel = backends.host->prepare(instruction.operation, counters);
    plan.actions.emplace_back(std::move(compute));
  }
  return plan;
}

}  // namespace muricea
