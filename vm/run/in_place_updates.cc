#include "muricea/vm/run/in_place_updates.h"

#include <algorithm>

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

InPlaceUpdates::InPlaceUpdates(const Program& program, const Plan& plan) : program_(program) {
  const auto updates = std::span(program.outputs).subspan(program.result_count());
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || !compute->work_in(program).in_place) continue;
    const Instruction& instruction = compute->work_in(program);
    const auto update = std::ranges::find(updates, instruction.outputs[0]) - updates.begin();
    writes_.push_back({compute, static_cast<std::size_t>(update),
                       program.values[instruction.inputs[0]].variable.value()});
  }
  calls_users_code_ =
      !writes_.empty() && std::ranges::any_of(program.instructions, calls_users_code);
}

bool InPlaceUpdates::contains(std::size_t update) const {
  return std::ranges::find(writes_, update, &Write::update) != writes_.end();
}

// A user's code may read a Variable itself, and would then wait for its own run.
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
  const Operands operands = frame.operands(*write.compute, nullptr, addresses);
  addresses[2] = addresses[kUndoInput];
  try {
    write.compute->kernel->run(operands);
  } catch (const Error& error) {
    fail<DeviceError>("a run has failed, and {} could not be restored: {}",
                      program_.updated[write.update]->description(), error.what());
  }
}

}  // namespace muricea
