#include "muricea/compiler/lowering/temporal_blocking.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "muricea/core/base/text.h"
#include "muricea/vm/ir/stencil_schedule.h"

namespace muricea {
namespace {

// With each extra step the halo grows, and the histories take more of a GPU's registers. Beyond
// these limits, that costs more than the saved memory traffic.
constexpr int kMostStepsInAPass = 8;
constexpr std::size_t kLongestKernel = 320;
constexpr int kMostHistoryValues = 18;
constexpr int kWidestLaneReach = 16;
constexpr int kWidestMiddleReach = 6;
// In a larger space, a halo that is longer than its axis costs more than the launches saved.
constexpr std::int64_t kLaunchBoundSpace = 1 << 16;

// For each step that loads a state, the step that computes that state's next value.
using Feedback = std::vector<std::optional<int>>;

// Returns nothing unless every state is read only by plain loads, at the same point where its next
// value is stored.
std::optional<Feedback> feedback_of(const Loop& loop) {
  const Program& body = loop.body();
  if (body.instructions.size() != 1 || loop.slices > 0 || body.outputs.size() > loop.states) {
    return std::nullopt;
  }
  const Instruction& instruction = body.instructions[0];
  const auto* fused = std::get_if<Fused>(&instruction.operation);
  if (fused == nullptr || fused->reduces() || instruction.checks_indices) return std::nullopt;

  Feedback feedback(fused->steps.size());
  for (std::size_t i = 0; i < feedback.size(); ++i) {
    const Step& step = fused->steps[i];
    if (step.input() == nullptr || instruction.inputs[*step.input()] >= loop.states) continue;
    const ValueId next = body.outputs[instruction.inputs[*step.input()]];
    const auto store = std::ranges::find(
        fused->stores, next, [&](const Store& each) { return instruction.outputs[each.output]; });
    if (!step.is<step::Load>() || store == fused->stores.end() || store->map != step.map) {
      return std::nullopt;
    }
    feedback[i] = store->step;
  }
  if (std::ranges::none_of(feedback, &std::optional<int>::has_value)) return std::nullopt;
  return feedback;
}

// Repeats the kernel `copies` times. Steps that do not depend on the states are shared by all
// copies.
Fused chained(const Fused& one, const Feedback& feedback, int copies) {
  Fused all = one;
  std::vector<int> latest(one.steps.size());
  std::vector<bool> changes(one.steps.size());
  for (int i = 0; i < std::ssize(latest); ++i) {
    latest[i] = i;
    changes[i] = feedback[i] || std::ranges::any_of(one.steps[i].arguments,
                                                    [&](int k) -> bool { return changes[k]; });
  }
  for (int copy = 1; copy < copies; ++copy) {
    const std::vector<int> before = latest;
    for (std::size_t i = 0; i < latest.size(); ++i) {
      if (const std::optional<int> stored = feedback[i]) {
        latest[i] = before[*stored];
      } else if (changes[i]) {
        latest[i] = static_cast<int>(all.steps.size());
        Step& step = all.steps.emplace_back(one.steps[i]);
        for (int& argument : step.arguments) argument = latest[argument];
      }
    }
  }
  for (Store& store : all.stores) store.step = latest[store.step];
  // A state that no step reads is computed only in the last copy.
  return without_dead_steps(std::move(all));
}

bool pays(const Fused& fused) {
  if (fused.steps.size() > kLongestKernel) return false;
  if (!fused.shifts()) return true;
  const Fused arranged = with_roles(fused, stream_role);
  const StencilSchedule schedule(arranged);
  for (int role = 0; role < kRoles && fused.space.count() > kLaunchBoundSpace; ++role) {
    if (schedule.reach[role].span() > arranged.space[role - kRoles]) return false;
  }
  return schedule.history_bytes <= kMostHistoryValues * fused.widest_value() &&
         schedule.reach[lane_role].span() <= kWidestLaneReach &&
         schedule.reach[middle_role].span() <= kWidestMiddleReach;
}

}  // namespace

void apply_temporal_blocking(Loop& loop, int most) {
  const std::optional<Feedback> feedback = feedback_of(loop);
  if (!feedback) return;
  const std::shared_ptr<const Program> single = loop.unrollings[0].body;
  const Fused& one = std::get<Fused>(single->instructions[0].operation);

  const std::int64_t limit = std::min<std::int64_t>(
      {kMostStepsInAPass, most > 0 ? most : kMostStepsInAPass, loop.count.value_or(INT64_MAX)});
  int steps = 1;
  while (steps < limit && pays(chained(one, *feedback, steps + 1))) ++steps;
  if (steps == 1) return;

  const auto unrolling_of = [&](int copies) {
    if (copies == 1) return Loop::Unrolling{1, single};
    auto body = std::make_shared<Program>(*single);
    Instruction& instruction = body->instructions[0];
    instruction.operation = chained(one, *feedback, copies);
    instruction.label = format("{} x ({})", copies, instruction.label);
    instruction.work = measure(*body, instruction);
    return Loop::Unrolling{copies, body};
  };
  loop.unrollings = {unrolling_of(steps)};
  const int rest = loop.count ? static_cast<int>(*loop.count % steps) : 1;
  if (rest > 0) loop.unrollings.push_back(unrolling_of(rest));
}

}  // namespace muricea
