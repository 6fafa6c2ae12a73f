#include "muricea/vm/plan.h"

#include <algorithm>

namespace muricea {

bool Plan::uses(Side side) const {
  return std::ranges::any_of(actions, [side](const Action& action) {
    const auto* compute = std::get_if<Compute>(&action);
    return compute != nullptr && (compute->side == side || compute->computes_on() == side);
  });
}

// NOLINTNEXTLINE(misc-no-recursion): a precomputation has none of its own
std::size_t Plan::fallbacks() const {
  std::set<std::size_t> instructions;
  for (const Action& action : actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || !compute->fell_back) continue;
    for (std::size_t i = 0; i < compute->count; ++i) instructions.insert(compute->instruction + i);
  }
  std::size_t count = instructions.size();
  for (const PlannedPrecomputation& each : precomputations) count += each.plan->fallbacks();
  return count;
}

TileNeeds Plan::tile_needs() const {
  TileNeeds needs;
  for (const Action& action : actions) {
    if (const auto* compute = std::get_if<Compute>(&action))
      needs.add(compute->kernel->tile_needs());
  }
  return needs;
}

double Plan::part_count() const {
  double total = 0;
  for (const Action& action : actions) {
    if (const auto* compute = std::get_if<Compute>(&action)) total += compute->kernel->part_count();
  }
  return total;
}

}  // namespace muricea
