#include "muricea/compiler/planning/dependencies.h"

#include <bitset>
#include <map>
#include <set>
#include <unordered_map>

namespace muricea {
namespace {

using Actions = std::set<std::size_t, std::greater<>>;

// For each range of the arena, the actions that have used it since it was last claimed.
class ArenaUsers {
 public:
  /// Gives the range to `action`, and adds the range's previous users to `earlier`.
  void claim(std::size_t begin, std::size_t bytes, std::size_t action, Actions& earlier) {
    if (bytes == 0) return;
    const std::size_t end = begin + bytes;
    split_at(begin);
    split_at(end);
    for (auto range = ranges_.find(begin); range->first < end; range = ranges_.erase(range)) {
      earlier.insert(range->second.begin(), range->second.end());
    }
    ranges_[begin] = {action};
  }

  void read(std::size_t begin, std::size_t action) { ranges_.at(begin).push_back(action); }

 private:
  void split_at(std::size_t offset) {
    ranges_.try_emplace(offset, std::prev(ranges_.upper_bound(offset))->second);
  }

  /// The ranges, keyed by their start. Each one extends to the start of the next.
  std::map<std::size_t, std::vector<std::size_t>> ranges_ = {{0, {}}};
};

// Bit d is set if an action waits, directly or indirectly, for the action d places before it.
using RecentAncestors = std::bitset<256>;

// Drops dependencies that others already imply, since a graph with fewer edges launches faster.
std::vector<std::size_t> direct_only(std::size_t action, const Actions& earlier,
                                     std::vector<RecentAncestors>& ancestors) {
  RecentAncestors& own = ancestors.emplace_back().set(0);
  std::vector<std::size_t> direct;
  for (const std::size_t other : earlier) {
    const std::size_t distance = action - other;
    if (distance < own.size() && own[distance]) continue;
    direct.push_back(other);
    own |= ancestors[other] << distance;
  }
  return direct;
}

}  // namespace

void find_dependencies(const Program& program, Plan& plan) {
  const auto& intermediates = plan.memory.device.intermediates;
  const std::unordered_map<ValueId, std::size_t> offsets(intermediates.begin(),
                                                         intermediates.end());
  std::unordered_map<ValueId, std::size_t> writers;
  std::unordered_map<ValueId, std::vector<std::size_t>> readers;
  ArenaUsers arena;
  std::vector<RecentAncestors> ancestors;
  for (std::size_t i = 0; i < plan.revocable_actions().size(); ++i) {
    auto& compute = std::get<Compute>(plan.actions[i]);
    const Instruction& instruction = compute.work_in(program);
    Actions earlier;
    if (instruction.in_place) {
      const std::vector<std::size_t>& of_the_old_value = readers[instruction.inputs[0]];
      earlier.insert(of_the_old_value.begin(), of_the_old_value.end());
    }
    for (const ValueId input : instruction.inputs) {
      if (program.values[input].variable) readers[input].push_back(i);
      if (writers.contains(input)) earlier.insert(writers[input]);
      if (offsets.contains(input)) arena.read(offsets.at(input), i);
    }
    for (const ValueId output : instruction.outputs) {
      writers[output] = i;
      if (!offsets.contains(output)) continue;
      arena.claim(offsets.at(output), program.values[output].bytes(), i, earlier);
    }
    arena.claim(compute.scratch_offset, compute.kernel->scratch_bytes(), i, earlier);
    earlier.erase(i);  // a result may have the memory of an operand
    compute.after = direct_only(i, earlier, ancestors);
  }
}

}  // namespace muricea
