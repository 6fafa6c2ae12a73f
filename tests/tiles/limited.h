// Running under a memory limit, on the host or on either accelerator.
#pragma once

#include <memory>
#include <vector>

#include "muricea/api/machine_state.h"
#include "muricea/backends/cuda/backend.h"
#include "muricea/tests/support/fake_gpu.h"
#include "muricea/tests/support/fixtures.h"
#include "muricea/tests/support/metered.h"

namespace muricea::test {

/// A fresh account on the target's accelerator.
inline std::shared_ptr<Metered> metered(Target target) {
  if (target == Target::cuda) return std::make_shared<Metered>(cuda::backend(0));
  const auto fake = std::make_shared<FakeGpu>();
  fake->needs_no_scratch = true;
  return std::make_shared<Metered>(fake);
}

inline std::shared_ptr<const Plan> plan_of(const Machine& machine) {
  return MachineState::of(machine).variants.latest()->plan();
}

/// An accelerator is limited by all values together, and the host by the largest inner one.
inline std::size_t limiting_bytes(Target target, const Graph& graph) {
  const Machine machine(graph, {.placement = Placement::cpu});
  const Program& program = *MachineState::of(machine).lowered.program;
  std::size_t bytes = 0;
  if (target != Target::cpu) {
    for (const Value& value : program.values) bytes += value.bytes();
    return bytes;
  }
  for (const auto& [value, offset] : plan_of(machine)->memory.host.intermediates)
    bytes = std::max(bytes, program.values[value].bytes());
  return bytes;
}

/// On the CPU the limit is that of its tiles.
class Limited {
 public:
  Limited(Target target, const Graph& graph, std::size_t limit,
          Placement placement = Placement::prefer_cuda)
      : limit_(limit),
        gpu_(metered(target)),
        machine(MachineState::make(
            graph,
            {.placement = target == Target::cpu ? Placement::cpu : placement,
             .device_memory_limit = limit},
            {.backends = {.host = {}, .device = gpu_},
             .host_tile_bytes = target == Target::cpu && limit > 0 ? limit : kHostTileBytes})) {}

  /// Copies of the results on the host. It expects the promised peak to hold.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const {
    std::vector<Tensor> results = machine.run(inputs);
    for (Tensor& result : results) result = copy_to(result, Device::cpu());
    EXPECT_LE(gpu_->most_bytes(), peak_bytes()) << machine.explain();
    EXPECT_TRUE(limit_ == 0 || peak_bytes() <= limit_) << limit_ << '\n' << machine.explain();
    return results;
  }

  std::size_t peak_bytes() const { return plan_of(machine)->memory.device.peak_bytes; }
  std::int64_t tiles() const { return plan_of(machine)->tile_needs().tiles; }

 private:
  std::size_t limit_;
  std::shared_ptr<Metered> gpu_;

 public:
  Machine machine;
};

}  // namespace muricea::test
