#include "muricea/compiler/lowering/forward_states.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace muricea {
namespace {

// Returns the value of which the store writes an exact copy, if it does.
std::optional<ValueId> copied_by(const Program& body, const Instruction& instruction,
                                 const Store& store) {
  const auto& fused = std::get<Fused>(instruction.operation);
  const Step& cast = fused.steps[store.step];
  if (!cast.is<step::Cast>()) return std::nullopt;
  const Step& load = fused.steps[cast.arguments[0]];
  if (!load.is<step::Load>() || load.map != store.map) return std::nullopt;
  const ValueId source = instruction.inputs[*load.input()];
  const TensorType& type = body.values[source].type;
  const bool is_alike = type == body.values[instruction.outputs[store.output]].type &&
                        visits_each_once(fused.space, store.map, type.shape.count());
  return is_alike ? std::optional(source) : std::nullopt;
}

// Maps each state whose next value is a copy of another state to that one. No state is in two
// pairs.
std::map<ValueId, ValueId> forwarded_states(const Loop& loop) {
  const Program& body = loop.body();
  std::map<ValueId, ValueId> sources;
  std::vector<bool> is_paired(loop.states);
  for (const Instruction& instruction : body.instructions) {
    const auto* fused = std::get_if<Fused>(&instruction.operation);
    if (fused == nullptr) continue;
    for (const Store& store : fused->stores) {
      const auto state =
          static_cast<ValueId>(std::ranges::find(body.outputs, instruction.outputs[store.output]) -
                               body.outputs.begin());
      const std::optional<ValueId> source = copied_by(body, instruction, store);
      if (state >= loop.states || !source || *source >= loop.states || *source == state ||
          is_paired[state] || is_paired[*source]) {
        continue;
      }
      sources[state] = *source;
      is_paired[state] = is_paired[*source] = true;
    }
  }
  return sources;
}

// Removes the store of that output from a fused instruction, and whatever only it needed.
void remove_output(Instruction& instruction, ValueId value) {
  const auto place = std::ranges::find(instruction.outputs, value);
  if (place == instruction.outputs.end()) return;
  const auto number = place - instruction.outputs.begin();
  instruction.outputs.erase(place);
  auto& fused = std::get<Fused>(instruction.operation);
  std::erase_if(fused.stores, [number](const Store& store) { return store.output == number; });
  for (Store& store : fused.stores) store.output -= store.output > number ? 1 : 0;
  if (!fused.stores.empty()) fused = without_dead_steps(std::move(fused));
}

// Appends one step of the loop. `states` are the values that hold the states before it, and then
// those that hold them after it.
void append_step(Program& twice, const Program& body, const std::map<ValueId, ValueId>& sources,
                 std::vector<ValueId>& states) {
  std::vector<ValueId> renamed(body.values.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  std::ranges::copy(states, renamed.begin());
  for (const auto& [state, source] : sources) renamed[body.outputs[state]] = states[source];
  for (Instruction instruction : body.instructions) {
    const bool had_outputs = !instruction.outputs.empty();
    for (const auto& [state, source] : sources) remove_output(instruction, body.outputs[state]);
    if (had_outputs && instruction.outputs.empty()) continue;
    for (ValueId& input : instruction.inputs) input = renamed[input];
    for (ValueId& output : instruction.outputs) {
      twice.values.push_back(body.values[output]);
      output = renamed[output] = twice.values.size() - 1;
    }
    instruction.work = measure(twice, instruction);
    twice.instructions.push_back(std::move(instruction));
  }
  for (std::size_t i = 0; i < states.size(); ++i) states[i] = renamed[body.outputs[i]];
}

}  // namespace

void forward_states(Loop& loop) {
  const std::shared_ptr<const Program> body = loop.unrollings[0].body;
  const auto is_empty = [&](ValueId value) { return body->values[value].bytes() == 0; };
  if (loop.unrollings[0].steps > 1 || loop.slices > 0 || body->outputs.size() > loop.states ||
      loop.count.value_or(2) < 2 || std::ranges::any_of(body->outputs, is_empty)) {
    return;
  }
  const std::map<ValueId, ValueId> sources = forwarded_states(loop);
  if (sources.empty()) return;

  auto twice = std::make_shared<Program>(*body);
  twice->instructions.clear();
  // The values that one step computes are replaced, and an empty value needs no writer.
  for (const Instruction& instruction : body->instructions) {
    for (const ValueId output : instruction.outputs) twice->values[output].type.shape = {0};
  }
  std::iota(twice->outputs.begin(), twice->outputs.end(), 0);
  for (int step = 0; step < 2; ++step) append_step(*twice, *body, sources, twice->outputs);

  loop.unrollings = {{2, twice}};
  if (loop.count.value_or(1) % 2 == 1) loop.unrollings.push_back({1, body});
}

}  // namespace muricea
