#include "muricea/vm/ir/lifetimes.h"

#include <numeric>

namespace muricea {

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

}  // namespace muricea
