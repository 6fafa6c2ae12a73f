#include "muricea/compiler/planning/plan_memory.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "muricea/compiler/planning/reuse_operands.h"
#include "muricea/vm/index_faults.h"
#include "muricea/vm/ir/overwrite.h"
#include "muricea/vm/ir/precomputation.h"

namespace muricea {
namespace {

// An instruction that moves no more bytes than this leaves enough of a GPU free for others to run
// beside it.
constexpr std::size_t kSmallWorkBytes = std::size_t{8} << 20;
constexpr std::size_t kIdleActions = 16;

// Hands out ranges of an arena that grows only when no gap fits.
class Arena {
 public:
  std::size_t size() const { return size_; }

  std::size_t take(std::size_t bytes) {
    if (bytes == 0) return 0;
    bytes = round_up(bytes, kArenaAlignment);
    std::size_t offset = size_;
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [gap_bytes, gap_offset] = *fit;
      remove_gap(gap_offset);
      if (gap_bytes > bytes) add_gap(gap_offset + bytes, gap_bytes - bytes);
      offset = gap_offset;
    } else {
      offset = absorb_gap_ending_at(size_);
    }
    size_ = std::max(size_, add_bytes(offset, bytes));
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    if (bytes == 0) return;
    std::size_t end = offset + round_up(bytes, kArenaAlignment);
    if (gaps_.contains(end)) end += remove_gap(end);
    offset = absorb_gap_ending_at(offset);
    add_gap(offset, end - offset);
  }

 private:
  void add_gap(std::size_t offset, std::size_t bytes) {
    gaps_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::size_t remove_gap(std::size_t offset) {
    const std::size_t bytes = gaps_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  // Removes the gap that ends at `end`. Returns where it began, or `end` if there is none.
  std::size_t absorb_gap_ending_at(std::size_t end) {
    const auto after = gaps_.lower_bound(end);
    if (after == gaps_.begin()) return end;
    const auto [offset, bytes] = *std::prev(after);
    if (offset + bytes != end) return end;
    remove_gap(offset);
    return offset;
  }

  std::size_t size_ = 0;
  std::map<std::size_t, std::size_t> gaps_;                ///< offset → bytes
  std::set<std::pair<std::size_t, std::size_t>> by_size_;  ///< bytes, offset
};

// The values that an action reads or writes on one side.
std::vector<ValueId> touched(const Program& program, const Action& action, Side side) {
  if (const auto* transfer = std::get_if<Transfer>(&action)) return {transfer->value};
  const auto& compute = std::get<Compute>(action);
  if (compute.side != side) return {};
  const Instruction& instruction = compute.work_in(program);
  std::vector<ValueId> values = instruction.inputs;
  values.insert(values.end(), instruction.outputs.begin(), instruction.outputs.end());
  return values;
}

SideMemory plan_side(const Program& program, Plan& plan, Side side) {
  SideMemory memory;
  std::unordered_map<ValueId, std::size_t> last_use;
  for (std::size_t i = 0; i < plan.actions.size(); ++i) {
    for (const ValueId id : touched(program, plan.actions[i], side)) last_use[id] = i;
  }
  std::unordered_set<ValueId> placed;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    if (plan.output_sides[i] != side) continue;
    placed.insert(program.outputs[i]);
    memory.peak_bytes += program.values[program.outputs[i]].bytes();
  }
  // What is written in place takes no memory of its own. What would undo it is kept to the end.
  for (const Action& action : plan.actions) {
    const auto* compute = std::get_if<Compute>(&action);
    if (compute == nullptr || compute->side != side || !compute->work_in(program).in_place)
      continue;
    const Instruction& instruction = compute->work_in(program);
    const ValueId output = instruction.outputs[0];
    if (!placed.insert(output).second) memory.peak_bytes -= program.values[output].bytes();
    if (instruction.inputs.size() <= kUndoInput) continue;
    last_use[instruction.inputs[1]] = last_use[instruction.inputs[kUndoInput]] =
        plan.actions.size();
  }
  if (plan.ends_in_place && std::get<Compute>(plan.actions.back()).side == side) {
    for (const std::size_t update : program.overwritable)
      memory.peak_bytes -= program.values[program.outputs[program.result_count() + update]].bytes();
  }

  Arena arena;
  std::unordered_map<ValueId, std::size_t> living;
  // Ranges that are no longer needed, keyed by the first action that may reuse them.
  std::multimap<std::size_t, std::pair<std::size_t, std::size_t>> idle;
  for (std::size_t i = 0; i < plan.actions.size(); ++i) {
    while (const auto range = idle.extract(i)) {
      arena.give_back(range.mapped().first, range.mapped().second);
    }
    auto* compute = std::get_if<Compute>(&plan.actions[i]);
    const bool is_here = compute != nullptr && compute->side == side;
    const auto is_dead = [&](ValueId id) { return living.contains(id) && last_use[id] == i; };
    if (const auto reuse = is_here ? reusable_operand(program, compute->work_in(program), is_dead)
                                   : std::nullopt) {
      placed.insert(reuse->result);
      living[reuse->result] = living.extract(reuse->operand).mapped();
      memory.intermediates.emplace_back(reuse->result, living[reuse->result]);
    }
    const std::vector<ValueId> values = touched(program, plan.actions[i], side);
    for (const ValueId id : values) {
      const Value& value = program.values[id];
      if (value.bytes() == 0 || !placed.insert(id).second) continue;
      if (program.is_given(id)) {
        (value.constant   ? memory.constants
         : value.variable ? memory.variables
                          : memory.inputs)
            .push_back(id);
        memory.peak_bytes += value.bytes();
      } else {
        living[id] = arena.take(value.bytes());
        memory.intermediates.emplace_back(id, living[id]);
      }
    }
    std::size_t free_from = i + 1;
    if (is_here) {
      const bool small = compute->work_in(program).work.bytes <= kSmallWorkBytes;
      if (plan.replayed && small) free_from += kIdleActions;
      compute->scratch_offset = arena.take(compute->kernel->scratch_bytes());
      idle.insert({free_from, {compute->scratch_offset, compute->kernel->scratch_bytes()}});
    }
    for (const ValueId id : values) {
      if (!is_dead(id)) continue;
      idle.insert({free_from, {living.extract(id).mapped(), program.values[id].bytes()}});
    }
  }
  memory.arena_bytes = arena.size();
  memory.peak_bytes += arena.size();
  return memory;
}

const VariableState* variable_of(const Program& program, ValueId id) {
  return program.variables[program.values[id].variable.value()].get();
}

}  // namespace

void plan_memory(const Program& program, Plan& plan) {
  for (const Side side : {Side::host, Side::device}) {
    plan.memory[side] = plan_side(program, plan, side);
  }
  // An out-of-core plan keeps nothing on the accelerator but its room, which includes the fault
  // record.
  SideMemory& device = plan.memory.device;
  if (const std::size_t room = plan.tile_needs().room_bytes; room > 0) {
    device.arena_bytes = device.peak_bytes = room;
  } else if (!program.index_checks.empty() && plan.uses(Side::device)) {
    device.peak_bytes += FaultRecords::peak_bytes();
  }
}

void count_precomputations(const Program& program, Plan& plan) {
  for (const Side side : {Side::host, Side::device}) {
    SideMemory& memory = plan.memory[side];
    std::unordered_set<const VariableState*> counted;
    for (const ValueId id : memory.variables) counted.insert(variable_of(program, id));
    for (std::size_t i = 0; i < plan.precomputations.size(); ++i) {
      const Precomputation& each = *program.precomputations[i];
      const Program& work = *each.program;
      const Plan& own = *plan.precomputations[i].plan;
      std::size_t bytes = own.memory[side].peak_bytes;
      for (const ValueId id : own.memory[side].variables) {
        if (!counted.insert(variable_of(work, id)).second) bytes -= work.values[id].bytes();
      }
      for (std::size_t result = 0; result < each.placeholders.size(); ++result) {
        if (own.output_sides[result] == side && counted.contains(each.placeholders[result].get()))
          bytes -= work.values[work.outputs[result]].bytes();
      }
      memory.peak_bytes += bytes;
    }
  }
}

}  // namespace muricea
