#include "muricea/compiler/scheduling/overwritable.h"

#include <algorithm>
#include <unordered_map>

namespace muricea {
namespace {

// A Position may be the first to find a bad index, whereas the guard has checked those of a gather
// (compiler/passes/guard_updates.h).
bool can_run_after_the_checks(const Fused& fused) {
  return !fused.reduces() && !fused.shifts() &&
         std::ranges::none_of(fused.steps, &Step::is<step::Position>);
}

}  // namespace

std::vector<std::size_t> allow_overwriting(Program& program, std::span<const std::size_t> updates) {
  std::unordered_map<ValueId, std::size_t> numbers;
  for (std::size_t i = 0; i < program.updated.size(); ++i)
    numbers[program.outputs[program.result_count() + i]] = i;

  std::vector<std::size_t> chosen;
  // For each Variable, how many of the chosen instructions read it.
  std::unordered_map<const VariableState*, int> readers;
  for (const std::size_t i : updates) {
    Instruction& instruction = program.instructions[i];
    auto& fused = std::get<Fused>(instruction.operation);
    if (!can_run_after_the_checks(fused)) continue;
    for (const Store& store : fused.stores) {
      const std::size_t update = numbers.at(instruction.outputs[store.output]);
      const auto is_updated = [&](ValueId id) {
        const auto number = program.values[id].variable;
        return number && program.variables[*number] == program.updated[update];
      };
      if (!loads_where_it_stores(program, instruction, store, is_updated)) continue;
      program.overwritable.push_back(update);
      fused.may_alias = true;
    }
    if (!fused.may_alias) continue;
    chosen.push_back(i);
    for (const ValueId input : instruction.inputs) {
      if (const auto number = program.values[input].variable)
        ++readers[program.variables[*number].get()];
    }
  }
  std::erase_if(program.overwritable,
                [&](std::size_t update) { return readers[program.updated[update].get()] > 1; });
  return chosen;
}

}  // namespace muricea
