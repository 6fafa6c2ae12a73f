#include "muricea/compiler/planning/reuse_operands.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "muricea/vm/ir/lifetimes.h"

namespace muricea {
namespace {

constexpr std::size_t kLeastSavedBytes = std::size_t{32} << 20;

std::optional<Reuse> find_reuse(const Program& program, const Instruction& instruction,
                                const std::function<bool(ValueId)>& is_dead) {
  const auto* fused = std::get_if<Fused>(&instruction.operation);
  if (fused == nullptr || fused->reduces() || fused->shifts()) return std::nullopt;
  for (const Store& store : fused->stores) {
    const ValueId result = instruction.outputs[store.output];
    if (std::ranges::count(program.outputs, result) > 0) continue;
    if (program.values[result].type.shape.count() != fused->space.count()) continue;
    for (const ValueId operand : instruction.inputs) {
      const auto is_operand = [operand](ValueId id) { return id == operand; };
      if (is_dead(operand) && program.values[operand].bytes() == program.values[result].bytes() &&
          loads_where_it_stores(program, instruction, store, is_operand)) {
        return Reuse{operand, result};
      }
    }
  }
  return std::nullopt;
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
