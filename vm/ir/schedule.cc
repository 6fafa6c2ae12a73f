#include "muricea/vm/ir/schedule.h"

#include <algorithm>

namespace muricea {
namespace {

// For each step, the number of passes that must finish before its value is known.
std::vector<int> depths(const Fused& fused) {
  std::vector<int> depth;
  for (const Step& step : fused.steps) {
    int deepest = 0;
    for (const int argument : step.arguments) deepest = std::max(deepest, depth[argument]);
    depth.push_back(step.is<step::Reduce>() ? deepest + 1 : deepest);
  }
  return depth;
}

// The per-element steps that the pass's reductions and stores need, except those already `at_hand`.
std::vector<int> needed_steps(const Fused& fused, const Pass& pass,
                              const std::vector<bool>& at_hand) {
  std::vector<bool> needed(fused.steps.size());
  for (const int reduction : pass.reductions) needed[fused.steps[reduction].arguments[0]] = true;
  for (const int store : pass.stores) needed[fused.stores[store].step] = true;
  std::vector<int> steps;
  for (int i = static_cast<int>(needed.size()) - 1; i >= 0; --i) {
    if (!needed[i] || at_hand[i]) continue;
    steps.push_back(i);
    for (const int argument : fused.steps[i].arguments) needed[argument] = true;
  }
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace

std::vector<bool> per_element_steps(const Fused& fused) {
  std::vector<bool> per_element;
  for (const Step& step : fused.steps) {
    const auto varies = [&per_element](int argument) -> bool { return per_element[argument]; };
    per_element.push_back(
        !step.is<step::Reduce>() &&
        (fused.varies_along_row(step.map) || std::ranges::any_of(step.arguments, varies)));
  }
  return per_element;
}

std::vector<bool> steps_that_vary(const Fused& fused, int axis) {
  std::vector<bool> vary;
  vary.reserve(fused.steps.size());
  for (const Step& step : fused.steps) {
    const auto varies = [&vary](int argument) -> bool { return vary[argument]; };
    vary.push_back(step.map.strides[axis] != 0 || step.is<step::Result>() ||
                   std::ranges::any_of(step.arguments, varies));
  }
  return vary;
}

int pass_count(const Fused& fused) {
  const std::vector<int> depth = depths(fused);
  int count = std::ranges::max(depth);
  for (const Store& store : fused.stores) {
    if (fused.varies_along_row(store.map)) count = std::max(count, depth[store.step] + 1);
  }
  return count;
}

Schedule make_schedule(const Fused& fused, bool resident) {
  const std::vector<int> depth = depths(fused);
  const int passes = pass_count(fused);
  Schedule schedule{per_element_steps(fused), std::vector<Pass>(passes), {}, {}};

  for (int i = 0; i < std::ssize(fused.steps); ++i) {
    if (fused.steps[i].is<step::Reduce>()) {
      schedule.passes[depth[i] - 1].reductions.push_back(i);
    } else if (!schedule.per_element[i]) {
      (depth[i] < passes ? schedule.passes[depth[i]].row_steps : schedule.last_row_steps)
          .push_back(i);
    }
  }
  for (int i = 0; i < std::ssize(fused.stores); ++i) {
    const Store& store = fused.stores[i];
    (fused.varies_along_row(store.map) ? schedule.passes[depth[store.step]].stores
                                       : schedule.row_stores)
        .push_back(i);
  }

  std::vector<bool> at_hand = schedule.per_element;
  at_hand.flip();
  for (Pass& pass : schedule.passes) {
    pass.element_steps = needed_steps(fused, pass, at_hand);
    for (const int step : pass.element_steps) at_hand[step] = resident;
  }
  return schedule;
}

}  // namespace muricea
