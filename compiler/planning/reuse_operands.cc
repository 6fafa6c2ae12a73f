#include "muricea/compiler/planning/reuse_operands.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace muricea {
namespace {

constexpr std::size_t kLeastSavedBytes = std::size_t{32} << 20;

// Whether each element of the operand is read only by the point that overwrites it.
bool lines_up(const Program& program, const Instruction& instruction, const Store& store,
              ValueId operand) {
  const auto& fused = std::get<Fused>(instruction.operation);
  const Value& result = program.values[instruction.outputs[store.output]];
  const auto is_elsewhere = [&](const Step& step) {
    return step.input() != nullptr && instruction.inputs[*step.input()] == operand &&
           (!step.is<step::Load>() || step.map != store.map);
  };
  return program.values[operand].bytes() == result.bytes() &&
         program.values[operand].type.shape.count() == fused.space.count() &&
         result.type.shape.count() == fused.space.count() &&
         std::ranges::none_of(fused.steps, is_elsewhere);
}

std::optional<Reuse> find_reuse(const Program& program, const Instruction& instruction,
                                const std::function<bool(ValueId)>& is_dead) {
  const auto* fused = std::get_if<Fused>(&instruction.operation);
  if (fused == nullptr || fused->reduces() || fused->shifts()) return std::nullopt;
  for (const Store& store : fused->stores) {
    const ValueId result = instruction.outputs[store.output];
    if (std::ranges::count(program.outputs, result) > 0) continue;
    for (const ValueId operand : instruction.inputs) {
      if (is_dead(operand) && lines_up(program, instruction, store, operand))
        return Reuse{operand, result};
    }
  }
  return std::nullopt;
}

// The instructions between which a value is in the arena, and how many read it.
struct Lifetime {
  std::size_t first = 0;
  std::size_t last = 0;
  int readers = 0;
  bool is_intermediate = false;
};

std::vector<Lifetime> lifetimes_in(const Program& program) {
  std::vector<Lifetime> lifetimes(program.values.size());
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    for (const ValueId id : program.instructions[i].outputs) lifetimes[id] = {i, i, 0, true};
    for (const ValueId id : program.instructions[i].inputs) {
      lifetimes[id].last = i;
      ++lifetimes[id].readers;
    }
  }
  for (const ValueId id : program.outputs) lifetimes[id].is_intermediate = false;
  return lifetimes;
}

// For each instruction, the bytes of the intermediate values that exist while it runs. They are
// doubles, which no size overflows.
std::vector<double> live_bytes(const Program& program, const std::vector<Lifetime>& lifetimes) {
  std::vector<double> changes(program.instructions.size() + 1);
  for (ValueId id = 0; id < lifetimes.size(); ++id) {
    if (!lifetimes[id].is_intermediate) continue;
    const auto bytes = static_cast<double>(program.values[id].bytes());
    changes[lifetimes[id].first] += bytes;
    changes[lifetimes[id].last + 1] -= bytes;
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  changes.pop_back();
  return changes;
}

}  // namespace

void allow_reusing_operands(Program& program) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(program);
  std::vector<double> live = live_bytes(program, lifetimes);
  while (!live.empty()) {
    const auto peak = static_cast<std::size_t>(std::ranges::max_element(live) - live.begin());
    Instruction& instruction = program.instructions[peak];
    // A value with a single reader may never be stored, if that becomes a matmul's epilogue.
    const std::optional<Reuse> reuse = find_reuse(program, instruction, [&](ValueId id) {
      const Lifetime& lifetime = lifetimes[id];
      return lifetime.is_intermediate && lifetime.last == peak && lifetime.readers > 1 &&
             program.values[id].bytes() >= kLeastSavedBytes;
    });
    if (!reuse || std::exchange(std::get<Fused>(instruction.operation).may_alias, true)) return;
    live[peak] -= static_cast<double>(program.values[reuse->operand].bytes());
  }
}

std::optional<Reuse> reusable_operand(const Program& program, const Instruction& instruction,
                                      const std::function<bool(ValueId)>& is_dead) {
  const auto* fused = std::get_if<Fused>(&instruction.operation);
  return fused != nullptr && fused->may_alias ? find_reuse(program, instruction, is_dead)
                                              : std::nullopt;
}

}  // namespace muricea
