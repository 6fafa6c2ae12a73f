#include "muricea/backends/cpu/loop_stages.h"

#include <algorithm>

namespace muricea::cpu {
namespace {

// The values that are the same in all steps, differ between points, and are read by a step.
std::vector<bool> invariants_to_keep(const FusedLoop& loop) {
  const std::vector<Step>& steps = loop.step.steps;
  std::vector<bool> varies(steps.size());
  std::vector<bool> kept(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    varies[i] = steps[i].map.varies(0);
    for (const int argument : steps[i].arguments) {
      varies[i] = varies[i] || varies[argument];
      if (loop.repeats[i] && !loop.repeats[argument] && varies[argument]) kept[argument] = true;
    }
  }
  return kept;
}

// Shared values of one size lie side by side, so that a step has few addresses to find.
LoopStages::Place add_place(std::vector<LoopStages::Buffer>& buffers, std::size_t element_bytes,
                            bool is_shared, bool is_carried) {
  auto buffer = std::ranges::find_if(buffers, [&](const LoopStages::Buffer& each) {
    return is_shared && each.shared_values > 0 && each.element_bytes == element_bytes;
  });
  if (buffer == buffers.end()) buffer = buffers.insert(buffer, {element_bytes, 0, is_carried});
  return {static_cast<std::size_t>(buffer - buffers.begin()),
          is_shared ? buffer->shared_values++ : 0};
}

}  // namespace

LoopStages loop_stages(const Loop& loop) {
  const Fused& whole = loop.fused->step;
  LoopStages stages{.buffers = {},
                    .inputs = static_cast<int>(loop.body().input_count),
                    .outputs = static_cast<int>(loop.body().outputs.size()),
                    .condition = {},
                    .enter = whole,
                    .step = whole,
                    .leave = {whole.space, whole.kept}};
  stages.enter.stores.clear();

  // Makes the first kernel write a value to a new buffer, and the second read it from there.
  const auto through_buffer = [&](int index, bool is_shared, bool is_carried) {
    const DType dtype = whole.steps[index].dtype;
    const auto [buffer, element] = add_place(stages.buffers, size_of(dtype), is_shared, is_carried);
    const auto number = static_cast<int>(buffer);
    const IndexMap map = is_shared ? IndexMap{.offset = element} : IndexMap::dense(whole.space);
    stages.step.steps[index] = {step::Load{stages.inputs + number}, dtype, {}, map};
    return stages.enter.stores.emplace_back(Store{index, stages.outputs + number, map});
  };
  for (const auto& [load, number] : loop.fused->carried) {
    const Store& last = whole.stores[number];
    const Store first = through_buffer(load, !last.map.varies(0), /*is_carried=*/true);
    if (last.output == loop.condition)
      stages.condition = {static_cast<std::size_t>(first.output - stages.outputs),
                          first.map.offset};
    stages.step.stores[number] = {last.step, first.output, first.map};
    stages.leave.stores.push_back(
        {stages.leave.add(stages.step.steps[load]), last.output, last.map});
  }
  const std::vector<bool> kept = invariants_to_keep(*loop.fused);
  for (int i = 0; i < std::ssize(kept); ++i) {
    if (kept[i]) through_buffer(i, /*is_shared=*/false, /*is_carried=*/false);
  }
  return stages;
}

}  // namespace muricea::cpu
