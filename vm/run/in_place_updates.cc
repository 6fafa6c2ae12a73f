#include "muricea/vm/run/in_place_updates.h"

#include <algorithm>
#include <unordered_map>

#include "muricea/core/base/error.h"
#include "muricea/core/base/text.h"
#include "muricea/vm/ir/overwrite.h"

namespace muricea {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): once for each level of nested loops
bool calls_users_code(const Instruction& instruction) {
  const Operation& operation = instruction.operation;
  if (const auto* loop = std::get_if<Loop>(&operation))
    return std::ranges::any_of(loop->body().instructions, calls_users_code);
  return std::holds_alternative<CustomCall>(operation) ||
         std::holds_alternative<Inspection>(operation);
}

}  // namespace

InPlaceUpdates::InPlaceUpdates(const Program& program, const Plan& plan)
    : program_(program), is_written_(program.updated.size()) {
  const auto updates = std::span(program.outputs).subspan(program.result_count());
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || !compute->work_in(program).in_place) continue;
    const Instruction& instruction = compute->work_in(program);
    const auto update = std::ranges::find(updates, instruction.outputs[0]) - updates.begin();
    writes_.push_back({compute, static_cast<std::size_t>(update),
                       program.values[instruction.inputs[0]].variable.value()});
    has_unguarded_patches_ |= instruction.inputs.size() <= kGuardInput;
  }
  has_patches_ = !writes_.empty();
  calls_users_code_ = has_patches_ && std::ranges::any_of(program.instructions, calls_users_code);
  if (plan.ends_in_place) {
    std::unordered_map<const VariableState*, std::size_t> numbers;
    for (std::size_t i = 0; i < program.variables.size(); ++i)
      numbers[program.variables[i].get()] = i;
    writes_.reserve(program.overwritable.size());
    for (const std::size_t update : program.overwritable) {
      writes_.push_back({&std::get<Compute>(plan.actions.back()), update,
                         numbers.at(program.updated[update].get())});
    }
  }
  for (const Write& write : writes_) is_written_[write.update] = true;
}

// Patches keep readers out while a user's code runs. That code may read a Variable itself, and
// would then wait for its own run.
bool InPlaceUpdates::claim(const VariableGroup& updated) const {
  if (calls_users_code_) return false;
  updated.exclude_readers();
  const bool is_alone = std::ranges::all_of(writes_, [this](const Write& write) {
    return program_.updated[write.update]->has_no_other_reader();
  });
  if (!is_alone) updated.admit_readers();
  return is_alone;
}

void InPlaceUpdates::undo(const Write& write, const Frame& frame,
                          std::vector<std::byte*>& addresses) const {
  Operands operands = frame.operands(*write.compute, nullptr, addresses);
  // The guard's memory may have been reused by now.
  operands.inputs = operands.inputs.first(kGuardInput);
  addresses[2] = addresses[kUndoInput];
  try {
    write.compute->kernel->run(operands);
  } catch (const Error& error) {
    fail<DeviceError>("a run has failed, and {} could not be restored: {}",
                      program_.updated[write.update]->description(), error.what());
  }
}

}  // namespace muricea
