#include "muricea/backends/cpu/interpreter/reuse_registers.h"

#include <map>
#include <vector>

namespace muricea::cpu {

void reuse_registers(BlockProgram& program) {
  std::vector<BlockCall*> calls;
  std::vector<std::size_t> last_use(program.register_count);
  std::vector<std::size_t> defined_at(program.register_count);
  const auto append = [&](std::vector<BlockCall>& list, bool repeats) {
    const std::size_t begin = calls.size();
    for (BlockCall& call : list) {
      for_each_register(call, /*written=*/false, [&](int argument) {
        // A value that a repeated list takes from outside must stay live through the whole list.
        const bool outlasts = repeats && defined_at[argument] < begin;
        last_use[argument] = outlasts ? begin + list.size() - 1 : calls.size();
      });
      for_each_register(call, /*written=*/true,
                        [&](int result) { last_use[result] = defined_at[result] = calls.size(); });
      calls.push_back(&call);
    }
  };
  for (BlockProgram::Pass& pass : program.passes) {
    append(pass.before, false);
    append(pass.sweep, true);
  }
  append(program.last, false);

  std::vector<int> renamed(program.register_count);
  std::multimap<std::size_t, int> dying;
  std::vector<int> free;
  program.register_count = 0;
  for (BlockProgram::Constant& constant : program.constants) {
    constant.target = renamed[constant.target] = program.register_count++;
  }
  const auto rename = [&renamed](int& argument) { argument = renamed[argument]; };
  for (BlockCall& call : program.setup) {
    for_each_register(call, /*written=*/false, rename);
    call.result = renamed[call.result] = program.register_count++;
  }
  for (std::size_t now = 0; now < calls.size(); ++now) {
    for_each_register(*calls[now], /*written=*/false, rename);
    for_each_register(*calls[now], /*written=*/true, [&](int& result) {
      if (free.empty()) free.push_back(program.register_count++);
      dying.emplace(last_use[result], free.back());
      result = renamed[result] = free.back();
      free.pop_back();
    });
    while (dying.contains(now)) free.push_back(dying.extract(now).mapped());
  }
}

}  // namespace muricea::cpu
