#include "muricea/compiler/planning/place_precomputations.h"

#include <unordered_map>

#include "muricea/vm/ir/precomputation.h"

namespace muricea {

std::vector<PlannedPrecomputation> place_precomputations(const Program& program, const Plan& plan) {
  std::vector<PlannedPrecomputation> placed(program.precomputations.size());
  if (placed.empty()) return placed;
  std::unordered_map<const VariableState*, std::size_t> owners;
  for (std::size_t i = 0; i < placed.size(); ++i) {
    for (const auto& each : program.precomputations[i]->placeholders) owners[each.get()] = i;
  }
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || compute->side == Side::host) continue;
    for (const ValueId input : compute->work_in(program).inputs) {
      const std::optional<std::size_t> variable = program.values[input].variable;
      const auto owner = variable ? owners.find(program.variables[*variable].get()) : owners.end();
      if (owner != owners.end())
        placed[owner->second] = {.side = Side::device, .reader = compute->instruction};
    }
  }
  return placed;
}

}  // namespace muricea
